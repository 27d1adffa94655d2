"""OTLP over HTTP."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.requests import ClientDisconnect

from beliefscope.collector.access.sender import ANYONE, Denied, Sender
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.decoding import TOO_LARGE, decompressed
from beliefscope.collector.ingest.errors import BadRequest, Busy
from beliefscope.collector.ingest.intake import RETRY_AFTER, SECONDS_TO_SEND, TOO_SLOW, Decode, Intake, Room
from beliefscope.collector.ingest.signals import LOGS, NOT_KEPT, TRACES, Signal
from beliefscope.collector.ingest.writer import Writer
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

PROTOBUF, JSON = "application/x-protobuf", "application/json"

_MAX_WAITING_REQUESTS = 512
_MOST_READ = 4 * MAX_REQUEST_BYTES
# Apart from ingest's, so that a guard's check gets through an overload.
_OTHER_BODIES = Room()
_CODES = {
    400: code_pb2.INVALID_ARGUMENT,
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.INVALID_ARGUMENT,
    503: code_pb2.UNAVAILABLE,
}


def ingest_router(writer: Writer, sender_of: Callable[[Request], Sender]) -> APIRouter:
    """`sender_of` is called on the event loop, and may raise Denied."""
    router = APIRouter(tags=["ingest"])
    intake = Intake(writer, _MAX_WAITING_REQUESTS)

    async def store(request: Request, signal: Signal) -> Response:
        try:
            sender = sender_of(request)
            with intake.room.share() as take:
                decode = _decoder(request, await _body(request, take), signal, sender)
                with intake.place():
                    rejections = await asyncio.wrap_future(intake.hand_in(decode))
        except (BadRequest, Denied) as error:
            writer.count(refused_busy=isinstance(error, Busy))
            return otlp_error(request, error.status, str(error))
        except StoreUnavailable:
            return otlp_error(request, 503, NOT_KEPT)
        return _reply(request, signal.reply(rejections), 200)

    @router.post("/v1/traces", response_class=Response, summary="Store spans (OTLP/HTTP)")
    async def traces(request: Request) -> Response:
        """Protobuf or JSON; plain, gzip or zstd. 200 means that the spans are on disk, less the rejected ones."""
        return await store(request, TRACES)

    @router.post("/v1/logs", response_class=Response, summary="Store GenAI events (OTLP/HTTP)")
    async def logs(request: Request) -> Response:
        """As for spans. Log records of any other kind are reported as rejected."""
        return await store(request, LOGS)

    return router


async def read_request(request: Request, signal: Signal = TRACES, sender: Sender = ANYONE) -> Decode:
    """What decodes its spans, off the event loop. Either may raise BadRequest."""
    return _decoder(request, await read_body(request), signal, sender)


def otlp_error(request: Request, status: int, message: str) -> Response:
    response = _reply(
        request, status_pb2.Status(code=_CODES.get(status, code_pb2.UNIMPLEMENTED), message=message), status
    )
    if status == 503:
        response.headers["Retry-After"] = str(RETRY_AFTER)
    return response


async def read_body(request: Request) -> bytes:
    """For routes other than ingest's. Raises BadRequest if it is too large or too slow, or if there is no room."""
    with _OTHER_BODIES.share() as take:
        return await _body(request, take)


async def _body(request: Request, take: Callable[[int], bool]) -> bytes:
    # A sender that is cut off while it writes never sees the answer, so a refused body is read and thrown away.
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > _MOST_READ:
        raise BadRequest(413, TOO_LARGE)
    chunks, size, is_kept = list[bytes](), 0, True
    try:
        async with asyncio.timeout(SECONDS_TO_SEND):
            async for chunk in request.stream():
                size += len(chunk)
                if is_kept := is_kept and size <= MAX_REQUEST_BYTES and take(len(chunk)):
                    chunks.append(chunk)
                elif size > _MOST_READ:
                    break
                else:
                    chunks.clear()
        if not is_kept:
            raise BadRequest(413, TOO_LARGE) if size > MAX_REQUEST_BYTES else Busy()
        return b"".join(chunks)
    except ClientDisconnect:
        raise BadRequest(400, "The request was cut short.") from None
    except TimeoutError:
        raise Busy(TOO_SLOW) from None
    finally:
        chunks.clear()  # an error's frames may outlive the request


def _decoder(request: Request, body: bytes, signal: Signal, sender: Sender) -> Decode:
    if (media_type := _media_type(request)) not in (PROTOBUF, JSON):
        raise BadRequest(415, f"Content-Type must be {PROTOBUF} or {JSON}.")
    encoding = request.headers.get("content-encoding", "").strip().lower()
    return lambda: signal.decode(decompressed(body, encoding), media_type == JSON, sender)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(request: Request, message: Message, status: int) -> Response:
    if _media_type(request) == JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, media_type=JSON)
    return Response(message.SerializeToString(), status, media_type=PROTOBUF)
