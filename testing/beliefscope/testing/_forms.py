"""Gives an answer as the tool would have: returned, awaited or streamed."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from beliefscope.sdk._tool_guard import _is_under_asyncio


@dataclass(frozen=True, slots=True)
class Answer:
    value: Any = None
    error: BaseException | None = None
    pause: float = 0

    def given(self) -> Any:
        if self.error:
            raise self.error
        return self.value

    def items(self) -> list[Any]:
        """Streamed text was recorded as one piece."""
        value = self.given()
        return value if isinstance(value, list) else [] if value is None else [value]


def in_form_of(function: Callable[..., Any], find: Callable[[], Answer]) -> Any:
    """The answer is looked for only when the tool's body would have begun."""
    forms = (function, type(function).__call__, inspect.unwrap(function))
    if any(map(inspect.isasyncgenfunction, forms[:2])):
        return _streamed_async(find)
    if any(map(inspect.isgeneratorfunction, forms[:2])):
        return _streamed(find)
    if any(map(inspect.iscoroutinefunction, forms)):
        return _awaited(find)
    answer = find()
    if answer.pause:
        time.sleep(answer.pause)
    return answer.given()


async def _awaited(find: Callable[[], Answer]) -> Any:
    answer = find()
    if _is_under_asyncio():
        await asyncio.sleep(answer.pause)
    return answer.given()


def _streamed(find: Callable[[], Answer]) -> Iterator[Any]:
    yield from find().items()


async def _streamed_async(find: Callable[[], Answer]) -> AsyncIterator[Any]:
    for item in find().items():
        yield item
