"""OTLP over gRPC."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.rpc import code_pb2
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from beliefscope.collector.access.sender import Denied, Sender
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.errors import BadRequest, Busy
from beliefscope.collector.ingest.intake import RETRY_AFTER, SECONDS_TO_SEND, Intake
from beliefscope.collector.ingest.signals import LOGS, NOT_KEPT, TRACES, Signal
from beliefscope.collector.ingest.writer import Writer
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

# Each holds a thread. The other threads are there to refuse further calls at once.
_MAX_WAITING_CALLS = 112
_WORKERS = 128
# A request's size is known only once it is in memory, so few are read at a time.
_READ_AT_ONCE = 4
_SECONDS_FOR_A_TURN = 2
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # By default a second server could take the same port, and would get half of the spans.
    ("grpc.so_reuseport", 0),
    # Else each call that waits may have sent megabytes ahead.
    ("grpc.http2.bdp_probe", 0),
]
_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}
_SECONDS_TO_FINISH = 5

SenderOf = Callable[[Mapping[str, str]], Sender]


class GrpcListener:
    def __init__(self, host: str, port: int) -> None:
        """Raises RuntimeError if the port can't be had."""
        self._server = grpc.server(ThreadPoolExecutor(_WORKERS, "beliefscope-grpc"), options=_OPTIONS)
        self._reading = threading.Semaphore(_READ_AT_ONCE)
        self._is_ipv4_only = ":" not in host
        host = f"[{host}]" if ":" in host else host
        self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"

    def start(self, writer: Writer, sender_of: SenderOf) -> None:
        """`sender_of` is given a call's metadata, and may raise Denied or StoreUnavailable."""
        intake = Intake(writer, _MAX_WAITING_CALLS)
        for signal in (TRACES, LOGS):
            export: Callable[..., bytes] = partial(self._export, signal, writer, intake, sender_of)
            # To a sender it is the same as a unary call, but this one begins before its request is read.
            methods: dict[str, Any] = {"Export": grpc.stream_unary_rpc_method_handler(export)}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(signal.service, methods)])
        self._server.start()

    def stop(self) -> None:
        self._server.stop(_SECONDS_TO_FINISH).wait()

    def _export(
        self, signal: Signal, writer: Writer, intake: Intake, sender_of: SenderOf, bodies: Iterator[bytes], context: Any
    ) -> bytes:
        # gRPC takes 0.0.0.0 to mean IPv6 as well, which a firewall may not cover.
        if self._is_ipv4_only and context.peer().startswith("ipv6:"):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "This server is bound to IPv4 only.")
        try:
            sender = sender_of(dict(context.invocation_metadata()))
            with intake.place(), intake.room.share() as take:
                body = self._read(bodies, context, take)
                rejections = intake.hand_in(partial(signal.decode, body, False, sender)).result()
            return signal.reply(rejections).SerializeToString()
        except (BadRequest, Denied) as error:
            writer.count(refused_busy=isinstance(error, Busy))
            status, message = error.status, str(error)
        except StoreUnavailable:
            status, message = 503, NOT_KEPT
        if status == 503:
            context.set_trailing_metadata(_when_to_retry(message))
        context.set_code(_CODES.get(status, grpc.StatusCode.INVALID_ARGUMENT))
        context.set_details(message)
        return b""

    def _read(self, bodies: Iterator[bytes], context: Any, take: Callable[[int], bool]) -> bytes:
        if not self._reading.acquire(timeout=_SECONDS_FOR_A_TURN):
            raise Busy
        # Only cancelling ends a read. OTLP has senders try a cancelled call again.
        deadline = threading.Timer(SECONDS_TO_SEND, context.cancel)
        try:
            deadline.start()
            if not take(len(body := next(bodies))):
                raise Busy
            return body
        except (StopIteration, grpc.RpcError):
            raise BadRequest(400, "The request was cut short.") from None
        finally:
            deadline.cancel()
            self._reading.release()


def _when_to_retry(message: str) -> list[tuple[str, bytes]]:
    retry = RetryInfo(retry_delay={"seconds": RETRY_AFTER})
    status = Status(code=code_pb2.UNAVAILABLE, message=message)
    status.details.add().Pack(retry)
    # The first is the standard place, and the second is where OpenTelemetry's Python exporter looks.
    return [
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    ]
