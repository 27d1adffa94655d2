"""What the server and an analysis process send each other."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from beliefscope.collector.engine import Plugin
from beliefscope.collector.pipeline.news import Urgency

T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)

# Work that yields wherever other work may come between.
Steps: TypeAlias = Generator[None, None, T]


class Lost(Exception):
    """The process no longer has what the job builds on."""


@dataclass(slots=True)
class Slot:
    """Where the jobs on one conversation or trace keep it."""

    plugins: Sequence[Plugin]
    state: Any = None


@dataclass(frozen=True, slots=True)
class Trial:
    """The rest of a job, which is done on a copy of the process, so that it leaves no trace."""

    work: Callable[[], Steps[Any]]


class Job(Protocol[R_co]):
    def run(self, slot: Slot) -> Steps[R_co | Trial]: ...


class Lane(NamedTuple):
    """A process shares its time among these."""

    project: str
    urgency: Urgency


class Request(NamedTuple):
    """The jobs of one slot run in the order of their requests."""

    ticket: int
    slot: int
    lane: Lane
    job: Job[Any]


class Cancel(NamedTuple):
    """Nobody waits for the job's trial any longer."""

    ticket: int


class Failure(NamedTuple):
    """In the place of a result."""

    is_lost: bool
    trace: str = ""


class Drop:
    """Frees its slot."""

    def run(self, slot: Slot) -> Steps[None]:
        slot.state = None
        yield
