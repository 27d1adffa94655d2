"""OTLP over gRPC."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc

from beliefscope.collector.access.sender import Denied, Sender
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.decoding import BadRequest
from beliefscope.collector.ingest.signals import LOGS, NOT_KEPT, TRACES, Signal
from beliefscope.collector.ingest.writer import Writer
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

# Each may hold a whole request in memory until it is on disk. Further calls wait unread.
_WORKERS = 16
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # By default a second server could take the same port, and would get half of the spans.
    ("grpc.so_reuseport", 0),
]
_SECONDS_TO_FINISH = 5

SenderOf = Callable[[Mapping[str, str]], Sender]


class GrpcListener:
    def __init__(self, host: str, port: int) -> None:
        """Raises RuntimeError if the port can't be had."""
        self._server = grpc.server(ThreadPoolExecutor(_WORKERS, "beliefscope-grpc"), options=_OPTIONS)
        self._is_ipv4_only = ":" not in host
        host = f"[{host}]" if ":" in host else host
        self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"

    def start(self, writer: Writer, sender_of: SenderOf) -> None:
        """`sender_of` is given a call's metadata, and may raise Denied or StoreUnavailable."""
        for signal in (TRACES, LOGS):
            export: Callable[..., bytes] = partial(self._export, signal, writer, sender_of)
            methods: dict[str, Any] = {"Export": grpc.unary_unary_rpc_method_handler(export)}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(signal.service, methods)])
        self._server.start()

    def stop(self) -> None:
        self._server.stop(_SECONDS_TO_FINISH).wait()

    def _export(self, signal: Signal, writer: Writer, sender_of: SenderOf, body: bytes, context: Any) -> bytes:
        # gRPC takes 0.0.0.0 to mean IPv6 as well, which a firewall may not cover.
        if self._is_ipv4_only and context.peer().startswith("ipv6:"):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "This server is bound to IPv4 only.")
        try:
            rows, rejections = signal.decode(body, False, sender_of(dict(context.invocation_metadata())))
            writer.count(rejected=len(rejections))
            if rows:
                writer.write(rows).result()
        except BadRequest as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except Denied as error:
            code = grpc.StatusCode.UNAUTHENTICATED if error.status == 401 else grpc.StatusCode.PERMISSION_DENIED
            context.abort(code, str(error))
        except StoreUnavailable:
            context.abort(grpc.StatusCode.UNAVAILABLE, NOT_KEPT)
        return signal.reply(rejections).SerializeToString()
