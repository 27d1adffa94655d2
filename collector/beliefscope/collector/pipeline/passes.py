"""What the pipeline's threads know of a stage of it."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Final, Protocol, TypeVar

from beliefscope.collector.pipeline.backlog import Backlog, Item
from beliefscope.collector.pipeline.news import Urgency
from beliefscope.collector.pipeline.residents import Resident

# Of spans that are read from the store at once, unless one conversation or trace has more.
BYTES_A_READ: Final = 4 * 2**20


@dataclass(eq=False)
class Pass:
    """The work on one item. One that `comes_again` is put back for `pause` seconds, and an `error` gives up on it."""

    item: Item
    futures: list[Future[Any]] = field(default_factory=list)
    residents: list[Resident] = field(default_factory=list)
    comes_again: bool = False
    pause: float = 0
    error: Exception | None = None


P = TypeVar("P", bound=Pass)


class Stage(Protocol[P]):
    def begin(self, items: list[Item]) -> list[P]:
        """Read what the analysis processes lack, and send them their jobs. Return a pass for each item."""

    def finish(self, passes: list[P]) -> None:
        """Store the results of the jobs."""

    def give_up(self, failed: P) -> None: ...


def within_one_read(backlog: Backlog, sizes: Sequence[tuple[P, int]]) -> list[P]:
    """Return the passes that fit, given the bytes that each has to read. The others come again, at their true size."""
    fitting, total = [], 0
    for each, size in sizes:
        news = each.item.news
        if size and total and total + size > BYTES_A_READ and news.urgency is not Urgency.ASKED:
            news.size, each.comes_again = size, True
        else:
            backlog.weigh(each.item, max(size, news.size))
            fitting.append(each)
            total += size
    return fitting
