"""OTLP over HTTP."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.requests import ClientDisconnect

from beliefscope.collector.access.sender import ANYONE, Denied, Sender
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.ingest.decoding import TOO_LARGE, BadRequest, decompressed
from beliefscope.collector.ingest.signals import LOGS, NOT_KEPT, TRACES, Signal
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.store import SpanRow
from beliefscope.schemas.wire import MAX_REQUEST_BYTES

PROTOBUF, JSON = "application/x-protobuf", "application/json"

_MAX_WAITING_REQUESTS = 512
# Each may hold a whole decompressed request in memory until it is on disk.
_MAX_DECODED_REQUESTS = 16
_RETRY_AFTER = "2"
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
    # Not the shared pool, which slow queries can fill.
    decoders = ThreadPoolExecutor(2, "beliefscope-decode")
    decoding = asyncio.Semaphore(_MAX_DECODED_REQUESTS)
    waiting = 0

    async def store(request: Request, signal: Signal) -> Response:
        nonlocal waiting
        waiting += 1
        try:
            decode = await read_request(request, signal, sender_of(request))
            if waiting > _MAX_WAITING_REQUESTS:
                writer.count(refused_busy=1)
                raise BadRequest(503, "The collector is busy.")
            async with decoding:
                rows, rejections = await asyncio.wrap_future(decoders.submit(decode))
                writer.count(rejected=len(rejections))
                if rows:
                    await asyncio.wrap_future(writer.write(rows))
        except (BadRequest, Denied) as error:
            return otlp_error(request, error.status, str(error))
        except StoreUnavailable:
            return otlp_error(request, 503, NOT_KEPT)
        finally:
            waiting -= 1
        return _reply(request, signal.reply(rejections), 200)

    @router.post("/v1/traces", response_class=Response, summary="Store spans (OTLP/HTTP)")
    async def traces(request: Request) -> Response:
        """Protobuf or JSON, gzipped or not. 200 means that the spans are on disk, less any reported as rejected."""
        return await store(request, TRACES)

    @router.post("/v1/logs", response_class=Response, summary="Store GenAI events (OTLP/HTTP)")
    async def logs(request: Request) -> Response:
        """As for spans. Log records of any other kind are reported as rejected."""
        return await store(request, LOGS)

    return router


async def read_request(
    request: Request, signal: Signal = TRACES, sender: Sender = ANYONE
) -> Callable[[], tuple[list[SpanRow], list[str]]]:
    """What decodes its spans, off the event loop. Either may raise BadRequest."""
    body, media_type = await read_body(request), _media_type(request)
    if media_type not in (PROTOBUF, JSON):
        raise BadRequest(415, f"Content-Type must be {PROTOBUF} or {JSON}.")
    encoding = request.headers.get("content-encoding", "").strip().lower()
    return lambda: signal.decode(decompressed(body, encoding), media_type == JSON, sender)


def otlp_error(request: Request, status: int, message: str) -> Response:
    response = _reply(
        request, status_pb2.Status(code=_CODES.get(status, code_pb2.UNIMPLEMENTED), message=message), status
    )
    if status == 503:
        response.headers["Retry-After"] = _RETRY_AFTER
    return response


async def read_body(request: Request) -> bytes:
    """Raises BadRequest if it is over the limit."""
    try:
        return await _body(request)
    except ClientDisconnect:
        raise BadRequest(400, "The request was cut short.") from None


async def _body(request: Request) -> bytes:
    # A sender that is cut off while it writes never sees the 413, so a little too much is read and thrown away.
    body, size = bytearray(), 0
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > 4 * MAX_REQUEST_BYTES:
        raise BadRequest(413, TOO_LARGE)
    async for chunk in request.stream():
        size += len(chunk)
        if size <= MAX_REQUEST_BYTES:
            body += chunk
        elif size > 4 * MAX_REQUEST_BYTES:
            break
    if size > MAX_REQUEST_BYTES:
        raise BadRequest(413, TOO_LARGE)
    return bytes(body)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(request: Request, message: Message, status: int) -> Response:
    if _media_type(request) == JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, media_type=JSON)
    return Response(message.SerializeToString(), status, media_type=PROTOBUF)
