"""What to put in a result's place when nothing says what it should have been."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median_low

from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.run import Call, Failure
from beliefscope.schemas.text import canonical, parsed
from beliefscope.testing._edits import opened
from beliefscope.testing._script import Result

_FEWEST_PEERS = 3


class _Peers:
    """The values that several results have in one place."""

    def __init__(self, values: list[Json]) -> None:
        self.values = values
        self._under: dict[str | None, _Peers] = {}

    def under(self, key: str | None) -> "_Peers":
        """None is for the items of lists."""
        if key not in self._under:
            items = [item for each in self.values if isinstance(each, list) for item in each]
            held = [each[key] for each in self.values if isinstance(each, dict) and key in each]
            self._under[key] = _Peers(items if key is None else held)
        return self._under[key]

    @cached_property
    def usual(self) -> list[Json]:
        """What most of them are, if there is such a value."""
        counts = Counter(map(canonical, self.values)).most_common(1) if len(self.values) >= _FEWEST_PEERS else []
        return [parsed(text) for text, count in counts if count * 2 > len(self.values)]

    @cached_property
    def sample(self) -> list[Json]:
        """One of the type that most of them have, if there is such a type."""
        counts = Counter(map(_sort, self.values)).most_common(1) if len(self.values) >= _FEWEST_PEERS else []
        return [next(v for v in self.values if _sort(v) is sort) for sort, n in counts if n * 2 > len(self.values)]

    @cached_property
    def usual_keys(self) -> list[str]:
        counts = Counter(key for each in self.values if isinstance(each, dict) for key in each)
        return [key for key, count in counts.items() if count * 2 > len(self.values)]

    @cached_property
    def middle(self) -> dict[bool, Json]:
        """Of the numbers, under True, and of the strings."""
        sorts = {True: list(filter(_is_number, self.values)), False: [v for v in self.values if isinstance(v, str)]}
        return {sort: median_low(values) for sort, values in sorts.items() if len(values) >= _FEWEST_PEERS}


class StandIns:
    """Values that the agent passes on to its calls, such as ids, can be kept, so that it stays on the recording."""

    def __init__(self, results: Sequence[Result]) -> None:
        of_tool = defaultdict[str, list[Json]](list)
        self._passed: set[object] = set()
        for call in (each.call for each in results):
            of_tool[call.tool] += [] if call.failure else [opened(call.result)]
            for name, value in leaves(call.arguments):
                is_text = isinstance(value, str)
                self._passed |= {value} if is_text else set() if writes(call) else {(name, value), ("id", value)}
        self._peers = {tool: _Peers(values) for tool, values in of_tool.items()}
        self._all = _Peers([value for values in of_tool.values() for value in values])

    def typical(self, call: Call) -> Call:
        """The keys and values that most of the tool's results have, or else their median."""
        peers = self._peers[call.tool]
        if call.failure:
            return replace(call, failure=None, types=None, result=peers.values[0]) if peers.values else call
        is_alone = len(peers.values) < _FEWEST_PEERS
        return _with_result(call, self._typical(opened(call.result), self._all if is_alone else peers, is_alone, ""))

    def blanked(self, call: Call, keeps_passed: bool) -> Call:
        """Of the same shape, with no text, no figures and nothing true."""
        if call.failure:
            return replace(call, failure=Failure(call.failure.type, ""))
        return _with_result(call, self._blank(opened(call.result), keeps_passed, ""))

    def _typical(self, value: Json, peers: _Peers, only_usual: bool, name: str) -> Json:
        sample = [] if only_usual else peers.sample
        if sample and _sort(value) is not _sort(sample[0]):
            value = sample[0]
        if isinstance(value, dict):
            if sample and peers.usual_keys:
                kept = {key: item for key, item in value.items() if key in peers.usual_keys}
                value = kept | {key: peers.under(key).values[0] for key in peers.usual_keys if key not in kept}
            return {key: self._typical(item, peers.under(key), only_usual, key) for key, item in value.items()}
        if any(self._is_passed(leaf, key or name) for key, leaf in leaves(value)):
            items = value if isinstance(value, list) else None
            return [self._typical(each, peers.under(None), only_usual, "id") for each in items] if items else value
        if peers.usual and (not only_usual or type(peers.usual[0]) is type(value)):
            return peers.usual[0]
        if isinstance(value, list):
            return [self._typical(item, peers.under(None), only_usual, name) for item in value]
        is_sorted = not only_usual and (_is_number(value) or isinstance(value, str))
        return peers.middle.get(_is_number(value), value) if is_sorted else value

    def _blank(self, value: Json, keeps_passed: bool, name: str) -> Json:
        if isinstance(value, dict):
            return {key: self._blank(item, keeps_passed, key) for key, item in value.items()}
        if isinstance(value, list):
            items = (self._blank(item, keeps_passed, "id") for item in value)
            return [
                item for item, was in zip(items, value, strict=True) if item == was or isinstance(item, dict | list)
            ]
        return value if value is None or (keeps_passed and self._is_passed(value, name)) else type(value)()

    def _is_passed(self, leaf: Json, name: str) -> bool:
        """A number may be equal to an argument by chance, so its name has to fit too."""
        if isinstance(leaf, str):
            return leaf in self._passed
        return ("id" if name_words(name)[-1:] in (("id",), ("ids",)) else name, leaf) in self._passed


def oddness(value: Json, typical: Json) -> float:
    """From 0 to 1, how far its furthest part is from what is typical."""
    pairs = zip(leaves(opened(value)), leaves(opened(typical)), strict=False)
    apart = [
        abs(a - b) / (abs(a) + abs(b)) if _is_number(a) and _is_number(b) else 0.5 for (_, a), (_, b) in pairs if a != b
    ]
    return max(apart, default=0.5 * (value != typical))


def _sort(value: Json) -> type:
    return float if _is_number(value) else type(value)


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _with_result(call: Call, value: Json) -> Call:
    if value == (was := opened(call.result)):
        return call
    is_in_text = isinstance(call.result, str) and not isinstance(was, str)
    return replace(call, result=json.dumps(value, ensure_ascii=False) if is_in_text else value)
