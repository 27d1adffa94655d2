"""Where each span stands in its trace, as far as the spans above it have arrived."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from beliefscope.collector.foreign.activity import Activity
from beliefscope.schemas.conventions.doings import Invocation, ToolRun


class Place(NamedTuple):
    """The agent's span and the tool's span above a span, and whether all above it have arrived."""

    agent: Activity | None
    tool: Activity | None
    is_rooted: bool
    # The outermost span above it, or itself.
    top: Activity
    labels: dict[str, str]


class Tree:
    def __init__(self) -> None:
        self.places: dict[Activity, Place] = {}
        self._by_id: dict[tuple[str, str], Activity] = {}
        self._children = defaultdict[tuple[str, str], list[Activity]](list)

    def add(self, new: Sequence[Activity]) -> dict[Activity, Place]:
        """Place spans, which come in order. Return the earlier ones that are below them, with their former places."""
        moved, above = dict[Activity, Place](), list(new) if self.places else []
        for parent in above:  # it grows as it is read
            for child in self._children.get((parent.trace_id, parent.span_id), ()):
                moved[child] = self.places.pop(child)
                above.append(child)
        for each in new:
            self._by_id[each.trace_id, each.span_id] = each
            self._children[each.trace_id, each.parent_id].append(each)
        # In order, since that decides which span of a ring counts as the outermost.
        for each in sorted(above, key=lambda each: each.order) if moved else new:
            self._place(each)
        return moved

    def _place(self, activity: Activity) -> None:
        places, path = self.places, dict[Activity, None]()
        above: Activity | None = activity
        while above and above not in places and above not in path:
            path[above] = None
            above = self._by_id.get((above.trace_id, above.parent_id))
        for below in reversed(path):
            if above and above in places:
                places[below] = _under(above, places[above], below)
            else:
                places[below] = Place(None, None, below.is_top, below, below.labels)
            above = below


def _under(parent: Activity, place: Place, child: Activity) -> Place:
    agent, tool, labels = place.agent, place.tool, place.labels
    if isinstance(parent.doing, Invocation):
        agent, tool = parent, None
    elif isinstance(parent.doing, ToolRun):
        tool = parent
    return Place(agent, tool, place.is_rooted, place.top, labels | child.labels if child.labels else labels)
