"""Splits a trace by agent. Spans arrive as they end, so a live agent's own span is still missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.tree import Place, Tree
from beliefscope.schemas.conventions.doings import Invocation, ModelCall


@dataclass(slots=True, eq=False)
class Episode:
    """What one agent did itself, in order. `span` is None where it has none, or none yet."""

    span: Activity | None
    doings: list[Activity] = field(default_factory=list)
    # Those of its doings. Of two values, the earlier counts.
    labels: dict[str, str] = field(default_factory=dict)
    first_call: Activity | None = None
    # Each says whether it is so of any model call.
    has_content: bool = False
    is_cut: bool = False
    _uses_tools: bool = False
    # How many of its doings have been made into steps, and those that were passed over as probably a tool's.
    taken: int = 0
    passed_over: set[Activity] = field(default_factory=set)

    @property
    def first(self) -> Activity:
        first = self.doings[0] if self.doings else self.span
        assert first
        return first

    @property
    def is_an_agents(self) -> bool:
        """A model that only writes text isn't an agent, and nor is a server that only runs tools."""
        return self.span is not None or (self.first_call is not None and self._uses_tools)

    def add(self, activity: Activity, place: Place) -> None:
        self.doings.append(activity)
        self.labels = place.labels | self.labels if place.labels else self.labels
        if isinstance(call := activity.doing, ModelCall):
            self.first_call, self.is_cut = self.first_call or activity, self.is_cut or activity.is_cut
            self.has_content = self.has_content or call.has_content
            self._uses_tools = self._uses_tools or call.is_an_agents
        else:
            self._uses_tools = True

    def remove(self, gone: set[Activity], places: dict[Activity, Place]) -> None:
        """Take out doings that were passed over."""
        doings, self.passed_over = [each for each in self.doings if each not in gone], self.passed_over - gone
        self.doings, self.labels, self.first_call, self.taken = [], {}, None, self.taken - len(gone)
        self.has_content = self.is_cut = self._uses_tools = False
        for each in doings:
            self.add(each, places[each])


class Episodes:
    def __init__(self) -> None:
        self._tree = Tree()
        self.places = self._tree.places
        self._busy: dict[Activity | None, Episode] = {}
        self._idle: dict[Activity | None, Episode] = {}
        self._holders: set[Activity | None] = set()
        self._has_recorded_agent = self._has_own_call = False

    def in_order(self) -> list[Episode]:
        """In order of starting. A span that only holds other agents, such as a workflow's, is no run of its own."""
        idle = (each for span, each in self._idle.items() if span not in self._busy and span not in self._holders)
        found = [each for each in (*self._busy.values(), *idle) if each.is_an_agents]
        return sorted(found, key=lambda each: (each.first.started, not each.doings, each.first.order))

    def add(self, activities: Sequence[Activity]) -> bool:
        """Return False if these change what earlier ones meant. New `Episodes` must then take them all."""
        for each in activities:
            self._has_recorded_agent |= bool(each.recorded_in) and isinstance(each.doing, Invocation)
            self._has_own_call |= not each.recorded_in and isinstance(each.doing, ModelCall)
        is_mixed = self._has_recorded_agent and self._has_own_call
        if is_mixed and self.places:
            return False
        kept = _agents_with_own_calls(activities) if is_mixed else set()
        ordered = sorted((_bare(it) if it.recorded_in and it not in kept else it for it in activities), key=_order)
        moved = self._tree.add(ordered)
        # What was passed over left no trace in the steps, so it can be taken as new.
        recast = (each for each, before in moved.items() if _role(before) != _role(self.places[each]))
        if (unrooted := self._busy.get(None)) and (again := unrooted.passed_over.intersection(recast)):
            unrooted.remove(again, self.places)
            moved = {each: before for each, before in moved.items() if each not in again}
            ordered = sorted([*ordered, *again], key=_order)
        if not all(self._stays(*each) for each in moved.items()):
            return False
        for each in ordered:
            place = self.places[each]
            if isinstance(each.doing, Invocation):
                self._idle[each] = Episode(each)
                self._holders.add(place.agent)
            elif each.doing:
                if not (episode := self._busy.get(place.agent)):
                    episode = self._busy[place.agent] = Episode(place.agent)
                elif each.order < episode.doings[-1].order:
                    return False
                episode.add(each, place)
        return True

    def _stays(self, moved: Activity, before: Place) -> bool:
        """Whether a span has the same part to play now that one above it has come."""
        place = self.places[moved]
        if isinstance(moved.doing, Invocation):
            self._holders.add(place.agent)
            return True
        if moved.doing and _role(place) != _role(before):
            return False
        episode = self._busy.get(place.agent) if moved.doing else None
        if episode and not place.labels.items() <= episode.labels.items():
            episode.labels = {}
            for each in reversed(episode.doings):
                episode.labels |= self.places[each].labels
        return True


def _role(place: Place) -> tuple[Activity | None, Activity | None, bool]:
    """Return what decides how a doing becomes part of a step."""
    return place.agent, place.tool, bool(place.agent or place.tool or place.is_rooted)


def _order(activity: Activity) -> tuple[int, int, str]:
    return activity.order


def _agents_with_own_calls(activities: Sequence[Activity]) -> set[Activity | None]:
    """An agent that the SDK has recorded stays one if it also calls a model itself."""
    (tree := Tree()).add(sorted(activities, key=_order))
    own = (tree.places[each] for each in activities if isinstance(each.doing, ModelCall) and not each.recorded_in)
    return {place.agent for place in own if place.tool is None}


def _bare(each: Activity) -> Activity:
    """What the SDK has recorded only gives structure."""
    return replace(each, doing=None, labels={name: label for name, label in each.labels.items() if name != "agent"})
