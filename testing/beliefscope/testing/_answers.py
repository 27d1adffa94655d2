"""Finds the recorded result for a call. Each is given once in a trial, in the order of the recording."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from inspect import Parameter

from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import canonical
from beliefscope.schemas.wire import MASKED
from beliefscope.sdk._capture import Capture
from beliefscope.testing._agent import Function, parameters_of
from beliefscope.testing._script import Result

# Where a recorded text shows less than was there.
_HIDDEN = re.compile(rf"{MASKED.pattern.replace('(', '(?:')}|… \[cut: [^\]]*\]$")
_PAUSE = 0.005
# So that a loop that polls comes to an end.
_MOST_REPEATS = 10
_LONGEST_PAUSE = 0.5


class Answers:
    """The tools in `any_arguments` get their next result where none has the same arguments."""

    def __init__(self, results: Iterable[Result], any_arguments: Collection[str]) -> None:
        self.given: set[Result] = set()
        self._any_arguments = any_arguments
        self._of_tool = defaultdict[str, dict[Result, None]](dict)
        self._queues: dict[str, defaultdict[str, deque[Result]]] = {}
        self._latest, self._repeats = dict[tuple[str, str], Result](), Counter[Result]()
        for each in results:
            if each.call.answered:
                self._of_tool[each.call.tool][each] = None

    def take(self, tool: str, arguments: Json, function: Function) -> Result | None:
        left, defaults = self._of_tool[tool], _defaults(function)
        if tool not in self._queues:
            self._queues[tool] = defaultdict(deque)
            for each in left:
                self._queues[tool][canonical(_whole(each.call.arguments, defaults))].append(each)
        arguments = _whole(arguments, defaults)
        queue = self._queues[tool][key := canonical(arguments)]
        while queue and queue[0] not in left:
            queue.popleft()
        found = queue[0] if queue else None
        found = found or next((each for each in left if _fits(_whole(each.call.arguments, defaults), arguments)), None)
        found = found or (next(iter(left), None) if tool in self._any_arguments else None)
        if found:
            del left[found]
            self.given.add(found)
            self._latest[tool, key] = found
        return found

    def again(self, tool: str, arguments: Json, function: Function) -> Result | None:
        """What a tool that only reads has last answered to these arguments."""
        found = self._latest.get((tool, canonical(_whole(arguments, _defaults(function)))))
        if found is None or writes(found.call) or self._repeats[found] >= _MOST_REPEATS:
            return None
        self._repeats[found] += 1
        return found

    def next_of(self, tool: str) -> Result | None:
        return next(iter(self._of_tool[tool]), None)


def pauses(results: Iterable[Result]) -> dict[Result, float]:
    """Seconds to wait for each call that overlapped others, so that they overlap again and end in the same order."""
    groups: list[list[Result]] = []
    busy_until = -1
    for each in results:
        if each.outer is None and not each.call.streamed:
            if each.call.started >= busy_until:
                groups.append([])
            groups[-1].append(each)
            busy_until = max(busy_until, each.call.ended)
    return {
        each: (rank + 2) * min(_PAUSE, _LONGEST_PAUSE / len(group))
        for group in groups
        if group[1:]
        for rank, each in enumerate(sorted(group, key=lambda each: each.call.ended))
    }


def _defaults(function: Function) -> dict[str, Json]:
    given = {name: each.default for name, each in parameters_of(function).items()}
    return {name: Capture().value(value) for name, value in given.items() if value is not Parameter.empty}


def _whole(arguments: Json, defaults: dict[str, Json]) -> Json:
    return defaults | (arguments or {}) if isinstance(arguments, dict | None) else arguments


def _fits(recorded: Json, given: Json) -> bool:
    """What was masked or cut fits anything."""
    if isinstance(recorded, dict) and isinstance(given, dict):
        return recorded.keys() == given.keys() and all(_fits(recorded[key], given[key]) for key in given)
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_fits, recorded, given))
    if not isinstance(recorded, str) or not _HIDDEN.search(recorded):
        return bool(recorded == given)
    first, *middle, last = _HIDDEN.split(recorded)
    text, at = str(given), len(first)
    for part in middle:
        if (at := text.find(part, at)) < 0:
            return False
    return text.startswith(first) and text.endswith(last)
