"""Information gain: the changes of belief that each tool call brought, and their size in bits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step
from beliefscope.collector.analysis.measures.distributions import Distributions
from beliefscope.collector.analysis.read.english.names import counts, walks
from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.collector.analysis.text.terms import FILLER, Terms, leaves, shape, terms_of
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.measures import CallGain, Gain
from beliefscope.schemas.run import Run

_SHORT = 4
_MAX_PHRASES = 32
_LATEST = 8
# Of prose, a result must hold this share of the words.
_OVERLAP = 0.6


@dataclass(eq=False, slots=True)
class _Source:
    """An observation. `gain` is None if it is no tool's result."""

    step: int
    terms: frozenset[str]
    gain: CallGain | None


def information_gain(run: Run, changes: Sequence[BeliefChange]) -> Gain | None:
    if any(call.incomplete == "withheld" for step in run.steps for call in step.calls):
        return None
    credit, distributions, changed = _Credit(), Distributions(), by_step(changes)
    for step in steps_of(run):
        credit.open_step()
        for heard in heard_in(run, step):
            gain = None
            if call := heard.call:
                gain = CallGain(step.number, call.id, call.tool, 0.0, 0.0)
            echoed = _terms(call.arguments) if call else frozenset()
            credit.hear(_Source(step.number, _terms(heard.value) - echoed, gain))
        made = changed.get(step.number, [])
        weighed = set()
        stated = [each for each in made if not each.is_derived]
        for family, bits in distributions.moved(stated) if stated else ():
            weighed |= {id(each) for each in family}
            if family[0].op != "inherit" and bits > 1e-9:
                credit.share(credit.named_by(family[0]) or credit.of_step, 1, bits)
        for change in made:
            if id(change) not in weighed and change.op not in ("inherit", "repeat") and not change.healed:
                credit.share(credit.behind(change), 1)
        if step.replies:  # a result was of use if the agent spoke of it, even in words that no reader knows
            credit.share(credit.news_in(step.replies), 1)
    return _summed(credit.calls, distributions.seen) if credit.calls else None


class _Credit:
    """Which calls a change of belief is owed to."""

    def __init__(self) -> None:
        self.calls: list[CallGain] = []
        self.of_step: list[CallGain] = []
        self._latest_of_tool: dict[str, CallGain] = {}
        self._holders = defaultdict[str, list[_Source]](list)
        self._recent: list[_Source] = []
        self._fresh: set[_Source] = set()
        self._told: set[str] = set()
        self._used: set[Terms] = set()

    def open_step(self) -> None:
        self.of_step, self._fresh = [], set()

    def hear(self, source: _Source) -> None:
        self._fresh.add(source)
        self._recent = [*self._recent[-_LATEST:], source]
        for term in source.terms:
            self._holders[term].append(source)
        if source.gain is None:
            self._told |= source.terms
        else:
            self.calls.append(source.gain)
            self.of_step.append(source.gain)
            self._latest_of_tool[source.gain.tool] = source.gain

    @staticmethod
    def share(calls: list[CallGain], changes: float, bits: float = 0.0) -> None:
        for call in calls:
            call.changes += changes / len(calls)
            call.bits = (call.bits or 0.0) + bits / len(calls)

    def named_by(self, change: BeliefChange) -> list[CallGain]:
        call = self._latest_of_tool.get(change.after.source or "") if change.after else None
        return [call] if call else []

    def behind(self, change: BeliefChange) -> list[CallGain]:
        key = change.belief.key
        if not change.is_derived and counts(key):
            return []
        givers = [(source, phrase) for phrase in _phrases(change.gained) for source in self._givers(phrase)]
        # Passing a value on, or walking to it, is news only if the agent hadn't taken it in before.
        only_a_use = change.is_derived or walks(key)
        news = [pair for pair in givers if not (only_a_use and pair[1] in self._used)]
        self._used.update(phrase for _, phrase in givers)
        if change.after and change.after.source and (named := self.named_by(change)):
            return named
        if givers or only_a_use or (change.after and change.after.source in ("user", "system")):
            return [source.gain for source in dict.fromkeys(source for source, _ in news) if source.gain]
        return self.of_step

    def news_in(self, replies: list[str]) -> list[CallGain]:
        """The calls that gave something in these words which the agent hadn't taken in before."""
        return self.behind(BeliefChange(0, "add", Belief("", " ".join(replies), origin="derived")))

    def _givers(self, phrase: Terms) -> list[_Source]:
        """This step's sources that hold it, or else the latest that did, unless the user had said it."""
        wanted = set(phrase)
        if len(phrase) > _SHORT:
            found = [each for each in self._recent if len(wanted & each.terms) >= _OVERLAP * len(wanted)]
        else:
            rarest = min([self._holders.get(term, []) for term in phrase], key=len)
            found = [each for each in rarest[-_LATEST:] if wanted <= each.terms]
        if fresh := [each for each in found if each in self._fresh]:
            return fresh
        return [_TOLD] if wanted <= self._told else found[-1:]


_TOLD = _Source(0, frozenset(), None)


def _phrases(value: Json) -> list[Terms]:
    return list(islice(_each_phrase(value), _MAX_PHRASES))


def _each_phrase(value: Json) -> Iterator[Terms]:
    """Each short value whole. Of prose, all its words together, and each figure or identifier alone."""
    for _, leaf in leaves(value):
        if isinstance(leaf, bool):
            continue
        terms = tuple(term for term in terms_of(leaf[:4000] if isinstance(leaf, str) else leaf) if term not in FILLER)
        if terms:
            yield terms
        if len(terms) > 1:
            yield from ((term,) for term in dict.fromkeys(terms) if len(term) > 1 and shape(term) != "word")


def _terms(value: Json) -> frozenset[str]:
    # An object's keys may be data too, as in {"A-1": 3}.
    return frozenset(terms_of([*value.values(), *value] if isinstance(value, dict) else value))


def _summed(calls: list[CallGain], in_bits: bool) -> Gain:
    changes, bits = sum(each.changes for each in calls), sum(each.bits or 0 for each in calls)
    for each in calls:
        each.changes, each.bits = round(each.changes, 4), round(each.bits or 0, 4) if in_bits else None
    return Gain(round(changes / len(calls), 4), round(bits / len(calls), 4) if in_bits else None, calls)
