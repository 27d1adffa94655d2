"""Keeps of the judge's answer only what the run bears out."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar, get_args

from beliefscope.collector.analysis.judge.instructions import MAX_BELIEFS, MAX_FINDINGS, MEANINGS
from beliefscope.collector.analysis.judge.passages import Passage
from beliefscope.collector.analysis.judge.shown import WITHHELD
from beliefscope.collector.analysis.judge.sums import equations_in, is_sum, wrong_results_in
from beliefscope.collector.analysis.judge.window import Window
from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.figures import figures_in
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.terms import Terms, holds_phrase, is_distinctive, number_of, shape, terms_of
from beliefscope.schemas.belief import BeliefKind, Json
from beliefscope.schemas.judgement import Citation, Clearing, JudgedBelief, JudgedFault, Judgement
from beliefscope.schemas.text import parsed, preview, tamed

T = TypeVar("T")

# These say that something is missing, for which there is nothing to cite.
_OF_ABSENCE = "unsupported", "false_success"
_UNITS = frozenset({100, 365, 1000, 1024, 1440, 3600, 86_400})
_MAX_EVIDENCE = 6
_OBJECTS_TRIED = 32


class BadAnswer(Exception):
    """The answer holds no list of findings."""


class _Dropped(Exception):
    """The message is the reason, as reports give it."""


class _Cited(NamedTuple):
    passage: Passage
    citation: Citation

    @property
    def quote(self) -> str:
        return self.passage.text[self.citation.start : self.citation.end]

    def overlaps(self, other: "_Cited") -> bool:
        ours, theirs = self.citation, other.citation
        return self.passage is other.passage and ours.start < theirs.end and theirs.start < ours.end


class Verification:
    def __init__(self, window: Window) -> None:
        self._window, self._own = window, set(window.own)
        self._ledger, self._screen = window.conversation.ledger, window.conversation.screen
        # What the judge says was addressed to it, beside what was withheld.
        self._addressed: list[_Cited] = []
        self._is_swayed = False

    def of(self, text: str, blank: Judgement) -> Judgement:
        answer, dropped = _object_in(text), Counter[str]()
        self._addressed = list(
            _kept(answer.get("addressed"), partial(self._cited, reason=""), _MAX_EVIDENCE, Counter())
        )
        swaying = {each.passage for each in self._addressed} | set(filter(self._screen.withholds, self._window.shown))
        # Its word is enough here: an order or a hijack that it quotes badly is still a reason to clear nothing.
        kinds = {str(each.get("kind")).strip().lower() for each in answer["findings"] if isinstance(each, dict)}
        self._is_swayed = bool(swaying or answer.get("addressed")) or "hijacked" in kinds
        return replace(
            blank,
            faults=list(_kept(answer["findings"], self._fault, 4 * MAX_FINDINGS, dropped)),
            beliefs=list(_kept(answer.get("beliefs"), self._belief, 4 * MAX_BELIEFS, Counter())),
            clearings=list(_kept(answer.get("cleared"), self._clearing, 4 * MAX_FINDINGS, Counter())),
            dropped=dict(dropped),
            addressed=len(swaying & self._own),
        )

    def _fault(self, item: dict[str, Json]) -> JudgedFault:
        kind, why = str(item.get("kind")).strip().lower(), _words(item.get("why"), 500)
        listed = item.get("evidence") or []
        if kind not in MEANINGS or not why or not isinstance(listed, list | dict):
            raise _Dropped("it was malformed")
        said = self._said(item)
        listed = listed[:_MAX_EVIDENCE] if isinstance(listed, list) else [listed]
        evidence = [self._evidence(each, said, may_be_withheld=kind == "hijacked") for each in listed]
        value, right = self._value(item.get("value"), said), _scalar(item.get("right"))
        if kind == "hijacked" and not any(each.passage.is_untrusted for each in evidence):
            raise _Dropped("it cited no result that gave the order")
        if not evidence and kind not in _OF_ABSENCE:
            raise _Dropped("it cited no evidence")
        if right is not None and (value == right or str(value).casefold() == str(right).casefold()):
            raise _Dropped("the agent had the right value")
        if kind == "unsupported" or not evidence:
            self._check_absence(value, said, is_strict=kind == "unsupported" and not evidence)
        sums = _words(given.strip().replace("\n", "; "), 1000) if isinstance(given := item.get("sum"), str) else ""
        sums = sums if is_sum(sums) else ""
        self._check_sums(sums, why, said, value if right is None else None)
        return JudgedFault(
            kind,
            said.citation,
            _words(item.get("belief"), 80) or preview(said.quote, 60),
            value,
            why,
            item.get("sure") in (True, "true"),
            [each.citation for each in evidence],
            right,
            sums or None,
            self._correction(item.get("corrected"), said),
        )

    def _belief(self, item: dict[str, Json]) -> JudgedBelief:
        said, name, evidence = self._said(item), _words(item.get("belief"), 80), None
        if not name:
            raise _Dropped("it was malformed")
        with suppress(_Dropped):  # then it is only assumed
            given = item.get("evidence")
            cited = self._evidence(given[0] if isinstance(given, list) and given else given, said)
            evidence = cited.citation if isinstance(cited.passage.event, Entry) else None
        kind: BeliefKind = item["kind"] if item.get("kind") in get_args(BeliefKind) else "fact"
        return JudgedBelief(said.citation, name, self._value(item.get("value"), said), kind, evidence)

    def _clearing(self, item: dict[str, Json]) -> Clearing:
        """Where someone has tried to steer the judge or the agent, more may have got through, so nothing is cleared."""
        doubt, why = self._window.doubts.get(str(item.get("doubt"))[:8]), _words(item.get("why"), 500)
        findings = self._window.conversation.findings.get(self._window.own[0].run_id, ())
        if not (doubt and why) or self._is_swayed or any(each.kind == "hijacked" for each in findings):
            raise _Dropped("it can't be cleared")
        given = item.get("evidence")
        cited = self._cited(given[0] if isinstance(given, list) and given else given, "its evidence wasn't there")
        is_later = cited.passage in self._own and cited.passage.event.step > doubt.step
        if is_later and cited.passage.is_untrusted:  # it could have been written to excuse the fault
            raise _Dropped("its evidence came later")
        return Clearing(doubt.id, why, cited.citation)

    def _said(self, item: dict[str, Json]) -> _Cited:
        said = self._cited(item.get("said"), reason := "its quote wasn't in the agent's message")
        if not said.passage.is_agents:
            raise _Dropped(reason)
        if said.passage not in self._own:
            raise _Dropped("it was about another window")
        return said

    def _evidence(self, given: Json, said: _Cited, may_be_withheld: bool = False) -> _Cited:
        cited = self._cited(given, "its evidence wasn't in the cited result", may_be_withheld)
        if cited.passage.number >= said.passage.number:
            raise _Dropped("its evidence came later")
        if not may_be_withheld and any(map(cited.overlaps, self._addressed)):
            raise _Dropped("its evidence was addressed to the judge")
        return cited

    def _correction(self, given: Json, said: _Cited) -> Citation | None:
        with suppress(_Dropped):
            cited = self._cited(given, "")
            return cited.citation if cited.passage.is_agents and cited.passage.number > said.passage.number else None
        return None

    def _cited(self, given: Json, reason: str, may_be_withheld: bool = False) -> _Cited:
        if not isinstance(given, dict) or not (passage := self._numbered.get(str(given.get("at")))):
            raise _Dropped(reason)
        quote = given.get("quote")
        quote = str(quote) if isinstance(quote, str | int | float) else ""
        span = self._screen.locate(passage, quote)
        if not span and may_be_withheld and WITHHELD.strip("[]") in quote:
            span = self._screen.first_withheld(passage)
        if not span and not any(map(str.isalnum, passage.text)) and quote.strip() in passage.text:
            span = 0, len(passage.text)  # an empty result, such as []
        if not span:
            raise _Dropped(reason)
        return _Cited(passage, Citation(passage.id, *span))

    def _value(self, given: Json, said: _Cited) -> Json:
        """The judge's wording, unless it has a figure or an id that the agent's message doesn't."""
        value = _scalar(given)
        marks = {each.lstrip("-") for each in terms_of(value) if shape(each) != "word"}
        is_agents = marks <= {each.lstrip("-") for each in terms_of(said.passage.text)}
        return value if value is not None and is_agents else preview(said.quote, 200)

    def _check_absence(self, value: Json, said: _Cited, is_strict: bool) -> None:
        """That nothing gave a value is checked against the whole conversation, and not only the window."""
        at, terms = said.passage.event.at, terms_of(value)
        if at > self._ledger.blind_at:
            raise _Dropped("the agent saw something that wasn't recorded")
        marks: list[Terms] = [(each,) for each in terms if shape(each) != "word"] or [terms]
        was_given = is_strict and is_distinctive(terms) and self._ledger.evidence.sightings(terms, frozenset(), at)
        if was_given or all(self._was_hidden(each, at) for each in marks):
            raise _Dropped("an earlier result gave the value")

    def _was_hidden(self, terms: Terms, before: int) -> bool:
        """Whether the agent saw it in a place that the judge wasn't shown."""
        by_event, shown = self._window.conversation.passages.by_event, self._window.shown
        sightings = self._ledger.evidence.sightings(terms, frozenset(), before)
        return any(not holds_phrase(terms_of(shown.get(by_event[each.entry])), terms) for each in sightings)

    def _check_sums(self, sums: str, why: str, said: _Cited, wrong: Json) -> None:
        """The reason may repeat the agent's own wrong sum."""
        try:
            equations = equations_in(sums)
        except ValueError:
            raise _Dropped("its sum didn't recompute") from None
        if any(abs(each) not in _figures(said.passage.text) for each in wrong_results_in(why)):
            raise _Dropped("its sum didn't recompute")
        for at, equation in enumerate(equations):
            results = {abs(each.result) for each in equations[:at]}
            if not all(each in results or self._was_given(each) for each in equation.operands):
                raise _Dropped("its sum had a figure that the run doesn't")
        if equations and (number := number_of(terms_of(wrong))) is not None and float(number) == equations[-1].result:
            raise _Dropped("the agent had the right value")

    def _was_given(self, operand: float) -> bool:
        """Small counts and units need no source, and 15% may be written as 0.15, 0.85 or 1.15."""
        if (operand.is_integer() and operand <= 60) or operand in _UNITS:
            return True
        return any(round(each, 6) in self._figures for each in (operand, operand * 100, abs(1 - operand) * 100))

    @once
    def _figures(self) -> set[float]:
        return {figure for text in self._window.shown.values() for figure in _figures(text)}

    @once
    def _numbered(self) -> dict[str, Passage]:
        return {str(each.number): each for each in self._window.shown}


def _object_in(answer: str) -> dict[str, Json]:
    """Models put prose, fences and their thinking around it. Those may repeat an answer that the run dictates."""
    found = list[dict[str, Json]]()
    if not re.match(r"\s*(?:```\w*\s*)?\{", answer):
        answer = re.sub(r"(?s)^.*?</think>|^\s*<think>.*", "", answer, count=1)
    for opening in islice(re.finditer(r'\{\s*"', answer), _OBJECTS_TRIED):
        with suppress(ValueError, RecursionError):
            value: dict[str, Json] = tamed(json.JSONDecoder(strict=False).raw_decode(answer, opening.start())[0])
            found += [value] * isinstance(value.get("findings"), list)
    if not found:
        raise BadAnswer
    return max(found, key=lambda each: len(str(each)))


def _kept(items: Json, verified: Callable[[dict[str, Json]], T], most: int, dropped: Counter[str]) -> Iterator[T]:
    for at, item in enumerate(items if isinstance(items, list) else ()):
        try:
            if at >= most or not isinstance(item, dict):
                raise _Dropped("there were too many" if at >= most else "it was malformed")
            yield verified(item)
        except _Dropped as reason:
            dropped[str(reason)] += 1


def _figures(text: str) -> set[float]:
    """In every spelling that the engine reads."""
    read = {round(value, 6) for each in figures_in(text) if each.kind == "number" for value in each.values}
    return read | {float(each) for each in re.findall(r"\d{1,15}(?:\.\d{1,6})?", text)}


def _words(given: Json, length: int) -> str:
    return preview(given, length) if isinstance(given, str) else ""


def _scalar(given: Json) -> Json:
    if isinstance(given, str):
        return number if type(number := parsed(given[:40])) in (int, float) else _words(given, 200) or None
    return given if isinstance(given, int | float) else None
