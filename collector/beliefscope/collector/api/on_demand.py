"""An application that is built when it is first asked for."""

import asyncio
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send


class OnDemand:
    """`build` gives the application, and what empties its caches. It runs off the event loop."""

    def __init__(self, build: Callable[[], tuple[ASGIApp, Callable[[], None]]]) -> None:
        self._build, self._building = build, asyncio.Lock()
        self._built: tuple[ASGIApp, Callable[[], None]] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._building:
            built = self._built = self._built or await asyncio.to_thread(self._build)
        await built[0](scope, receive, send)

    def forget(self) -> None:
        if self._built:
            self._built[1]()
