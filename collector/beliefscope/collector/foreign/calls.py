"""A call may be seen up to three times: as a model's wish, on a span of its own, and as a result in a later prompt."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call

Sighting: TypeAlias = Literal["asked", "ran", "told"]

_KEPT = 256


@dataclass(slots=True)
class _Seen:
    call: Call
    id: str | None
    sightings: set[Sighting] = field(default_factory=set)


class Calls:
    """The recent calls of a run, so that each counts once."""

    def __init__(self) -> None:
        self._recent: list[_Seen] = []
        self._ids: set[str] = set()

    def add(self, call: Call, sighting: Sighting, given_id: str | None, is_inner: bool) -> None:
        # Some models number their calls from zero in every turn.
        if call.id in self._ids:
            call.id = f"{call.id[:480]}#{len(self._ids)}"
        self._ids.add(call.id)
        if is_inner:  # no model asked for it, or is told of it
            return
        self._recent.append(_Seen(call, given_id, {sighting}))
        if len(self._recent) > 2 * _KEPT and self._recent[-_KEPT].call.step < call.step:
            del self._recent[:-_KEPT]

    def claim(self, sighting: Sighting, call_id: str | None, tool: str | None, arguments: Json = None) -> Call | None:
        """The call that this is another sighting of."""
        unseen = [each for each in self._recent if sighting not in each.sightings and tool in (None, each.call.tool)]
        found = next((each for each in reversed(unseen) if call_id and each.id == call_id), None)
        if found is None:
            # Ids may be missing or differ between sightings. What is left is the order among the latest calls.
            last_told = max((at for at, each in enumerate(self._recent) if sighting in each.sightings), default=-1)
            since = self._recent[last_told].call.step if last_told >= 0 else 0
            latest = self._recent[-1].call.step if self._recent and sighting == "ran" else since
            unseen = [each for each in unseen if each.call.step >= latest]
            found = next((each for each in unseen if each.call.arguments == arguments), next(iter(unseen), None))
        if found:
            found.sightings.add(sighting)
            found.id = found.id or call_id
        return found.call if found else None

    def awaited(self) -> list[Call]:
        """The calls of the latest step that have no result yet."""
        step = self._recent[-1].call.step if self._recent else 0
        return [each.call for each in self._recent if each.call.step == step and not each.call.answered]
