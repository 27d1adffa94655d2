"""Sends a backup as it is made."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from beliefscope.collector.store import Store
from beliefscope.collector.store.copying import Copying
from beliefscope.collector.upkeep.backup_file import BrokenOff, backup_of

# A reader that has stalled keeps replaced parts on disk, and the next backup out.
_SECONDS_TO_READ = 300
_HEADERS = [
    (b"content-type", b"application/zip"),
    (b"content-disposition", b'attachment; filename="beliefscope-backup.zip"'),
    (b"cache-control", b"no-store"),
]

_logger = logging.getLogger("beliefscope")


class Download(Response):
    """It works on a thread of its own, and only one has the `turn` at a time."""

    def __init__(self, store: Store, turn: threading.Lock) -> None:
        super().__init__()
        self._store, self._turn = store, turn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._turn.acquire(blocking=False):
            return await JSONResponse({"detail": "Another backup is under way."}, 409)(scope, receive, send)
        thread, gone = ThreadPoolExecutor(1, "beliefscope-backup"), asyncio.create_task(_disconnection(receive))
        try:
            with suppress(TimeoutError):
                await self._stream(thread, gone, send)
        except BrokenOff as reason:
            # The answer is left without its end, so that any HTTP client takes it for a failure.
            _logger.warning("A backup was broken off, because %s.", reason)
        finally:
            gone.cancel()
            thread.submit(self._turn.release)
            thread.shutdown(wait=False)
        return None

    async def _stream(self, thread: ThreadPoolExecutor, gone: asyncio.Task[None], send: Send) -> None:
        chunks = backup_of(await asyncio.wrap_future(thread.submit(Copying, self._store.sql)))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            while not gone.done():
                chunk = await asyncio.wrap_future(thread.submit(lambda: next(chunks, None)))
                async with asyncio.timeout(_SECONDS_TO_READ):
                    await send({"type": "http.response.body", "body": chunk or b"", "more_body": chunk is not None})
                if chunk is None:
                    return
        finally:
            thread.submit(chunks.close)


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
