"""A call may be seen up to three times: as a model's wish, on a span of its own, and as a result in a later prompt."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, TypeAlias, get_args

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call

Sighting: TypeAlias = Literal["asked", "ran", "told"]

_SIGHTINGS: tuple[Sighting, ...] = get_args(Sighting)
_KEPT = 256


@dataclass(slots=True, eq=False)
class _Seen:
    call: Call
    id: str | None


class Calls:
    """The recent calls of a run, so that each counts once."""

    def __init__(self) -> None:
        self._recent: list[_Seen] = []
        self._ids: set[str] = set()
        # By sighting: the calls that have yet to have it, and the latest step with one that has had it.
        self._unseen: dict[Sighting, dict[_Seen, None]] = {sighting: {} for sighting in _SIGHTINGS}
        self._seen_in = dict.fromkeys(_SIGHTINGS, 0)

    def add(self, call: Call, sighting: Sighting, given_id: str | None, is_inner: bool) -> None:
        # Some models number their calls from zero in every turn.
        if call.id in self._ids:
            call.id = f"{call.id[:480]}#{len(self._ids)}"
        self._ids.add(call.id)
        if is_inner:  # no model asked for it, or is told of it
            return
        self._recent.append(seen := _Seen(call, given_id))
        self._seen_in[sighting] = call.step
        for other, unseen in self._unseen.items():
            if other != sighting:
                unseen[seen] = None
        if len(self._recent) > 2 * _KEPT and self._recent[-_KEPT].call.step < call.step:
            del self._recent[:-_KEPT]
            self._unseen = {key: {it: None for it in self._recent if it in old} for key, old in self._unseen.items()}

    def claim(self, sighting: Sighting, call_id: str | None, tool: str | None, arguments: Json = None) -> Call | None:
        """The call that this is another sighting of."""
        if not (unseen := self._unseen[sighting]):
            return None
        named = (each for each in reversed(unseen) if each.id == call_id and tool in (None, each.call.tool))
        found = next(named, None) if call_id else None
        if found is None:
            # Ids may be missing or differ between sightings. What is left is the order among the latest calls.
            latest = self._recent[-1].call.step if sighting == "ran" else self._seen_in[sighting]
            likely = [each for each in unseen if each.call.step >= latest and tool in (None, each.call.tool)]
            found = next((each for each in likely if each.call.arguments == arguments), next(iter(likely), None))
        if found is None:
            return None
        del unseen[found]
        self._seen_in[sighting], found.id = max(self._seen_in[sighting], found.call.step), found.id or call_id
        return found.call

    def awaited(self) -> list[Call]:
        """The calls of the latest step that have no result yet."""
        latest = takewhile(lambda each: each.call.step == self._recent[-1].call.step, reversed(self._recent))
        return [each.call for each in latest if not each.call.answered]


class Owners:
    """Which of a trace's runs, by its number, made each call. A hand-off repeats the calls of earlier runs.

    `came_late` says that a run made a call after a later one had taken it for its own.
    """

    def __init__(self) -> None:
        self.came_late = False
        self._first: dict[str | None, int] = {}
        self._asked: dict[str | None, int] = {}

    def add(self, call_id: str, run: int) -> None:
        self._first[call_id] = min(run, self._first.get(call_id, run))
        self.came_late |= self._asked.get(call_id, 0) > run

    def is_earlier(self, call_id: str | None, run: int) -> bool:
        """Whether a run before this one made the call."""
        if self._first.get(call_id, run) < run:
            return True
        if run:
            self._asked[call_id] = max(run, self._asked.get(call_id, 0))
        return False
