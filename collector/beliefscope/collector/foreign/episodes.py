"""Splits a trace by agent. Spans arrive as they end, so a live agent's own span is still missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from beliefscope.collector.foreign.activity import Activity
from beliefscope.schemas.conventions.doings import Invocation, MemoryUse, ModelCall, Retrieval, ToolRun


@dataclass(frozen=True, slots=True)
class Place:
    """Where a span stands: the agent's span and the tool's span above it, and whether all above it have arrived."""

    agent: Activity | None = None
    tool: Activity | None = None
    is_rooted: bool = False
    # The outermost span above it, or itself.
    top: Activity | None = None
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Episode:
    """What one agent did itself, in order. `span` is None where it has none, or none yet."""

    span: Activity | None
    place: Place
    doings: list[tuple[Activity, Place]] = field(default_factory=list)

    @property
    def started(self) -> int:
        return self.doings[0][0].started if self.doings else self.span.started if self.span else 0

    @property
    def model_calls(self) -> Iterator[ModelCall]:
        return (each.doing for each, _ in self.doings if isinstance(each.doing, ModelCall))

    @property
    def is_an_agents(self) -> bool:
        """A model that only writes text isn't an agent, and nor is a server that only runs tools."""
        calls = list(self.model_calls)
        acts = any(isinstance(each.doing, ToolRun | Retrieval | MemoryUse) for each, _ in self.doings)
        asks = any(call.is_an_agents for call in calls)
        return self.span is not None or (bool(calls) and (acts or asks))


def episodes_of(activities: Sequence[Activity]) -> list[Episode]:
    """In order of starting."""
    ordered = sorted(_unrecorded(activities), key=lambda each: (each.started, each.ended, each.span_id))
    places = _places(ordered)
    found: dict[Activity | None, Episode] = {}
    for each in ordered:
        if each.doing and not isinstance(each.doing, Invocation):
            place = places[each]
            episode = found.setdefault(place.agent, Episode(place.agent, places[place.agent or each]))
            episode.doings.append((each, place))
    agents = [each for each in ordered if isinstance(each.doing, Invocation)]
    # A span that only holds other agents, such as a workflow's, is no run of its own.
    holders = {places[each].agent for each in agents}
    found |= {each: Episode(each, places[each]) for each in agents if each not in found and each not in holders}
    return sorted((each for each in found.values() if each.is_an_agents), key=lambda each: each.started)


def _unrecorded(activities: Sequence[Activity]) -> Sequence[Activity]:
    """What the SDK has recorded only gives structure. An agent around it stays one if it also calls a model itself."""
    if not any(each.recorded_in for each in activities):
        return activities
    places = _places(activities)
    own = (places[each] for each in activities if isinstance(each.doing, ModelCall) and not each.recorded_in)
    kept = {place.agent for place in own if place.tool is None}

    def bare(each: Activity) -> Activity:
        return replace(each, doing=None, labels={name: label for name, label in each.labels.items() if name != "agent"})

    return [bare(each) if each.recorded_in and each not in kept else each for each in activities]


def _places(activities: Sequence[Activity]) -> dict[Activity, Place]:
    by_id = {(each.trace_id, each.span_id): each for each in activities}
    places: dict[Activity, Place] = {}
    for each in activities:
        path: dict[Activity, None] = {}
        above: Activity | None = each
        while above and above not in places and above not in path:
            path[above] = None
            above = by_id.get((above.trace_id, above.parent_id))
        for below in reversed(path):
            outermost = Place(is_rooted=below.is_top, top=below, labels=below.labels)
            places[below] = _under(above, places[above], below) if above and above in places else outermost
            above = below
    return places


def _under(parent: Activity, place: Place, child: Activity) -> Place:
    agent, tool, labels = place.agent, place.tool, place.labels
    if isinstance(parent.doing, Invocation):
        agent, tool = parent, None
    elif isinstance(parent.doing, ToolRun):
        tool = parent
    return Place(agent, tool, place.is_rooted, place.top, labels | child.labels if child.labels else labels)
