"""Reads the limits and prohibitions that the user sets in a sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Entry, Event
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.read.english.bans import ON_HOLD, ban_in, quality_in
from beliefscope.collector.analysis.read.english.deeds import DOING
from beliefscope.collector.analysis.read.english.verbs import acts_of
from beliefscope.collector.analysis.read.figures import Figure, figures_in
from beliefscope.collector.analysis.read.languages import UNSPACED, language_of, listed, pattern, pattern_of
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.text.sentences import sentences
from beliefscope.collector.analysis.text.words import roots_in, words_in
from beliefscope.schemas.text import preview

ACTS = ("send", "delete", "pay", "change")
# A longer system prompt is a policy, whose rules have conditions that no sentence shows.
SHORT_PROMPT = 1000
_READ = 20_000
_MOST = 16
_CLAUSE = re.compile(r"(?:[^,;，、]|,(?=\d))+")  # noqa: RUF001
_DOMAIN = re.compile(
    r"(?<![\w.-])(?<!\w@)(?:[a-z\d-]{1,40}\.){1,4}(?!py\b|js\b|ts\b|md\b|txt\b|csv\b|json\b)[a-z]{2,12}\b(?!@)"
)
# Some agents are given each result as a user's message.
_OUTPUT = re.compile(r"(?i)\s*(?:<(?:returncode|output|tool_res|observation)|observation:)")
_CUES = "forbid only most least below before after outside must"


@dataclass(eq=False, kw_only=True)
class Constraint(Assertion):
    """`topic` holds the roots of its sentence, and `gist` those that a summary of it can't do without.

    One that is not `firm` has an exception or a condition, so that no call can be held against it. A call that
    only looks is held against it if it is `of_lookups`.
    """

    made_in: Entry
    topic: frozenset[str]
    gist: frozenset[str | float]
    firm: bool = True
    of_lookups: bool = False


@dataclass(eq=False, kw_only=True)
class Limit(Constraint):
    """A ceiling or a floor, as `side` is "most" or "least": a figure, or else a `weekday`, where Monday is 0.

    `each` is for "per night". With `verbs`, as in "approve nothing above 500", it is a limit on those calls alone.
    """

    side: str
    figure: Figure | None = None
    weekday: int | None = None
    counted: frozenset[str] = frozenset()
    each: bool = False
    verbs: frozenset[str] = frozenset()


@dataclass(eq=False, kw_only=True)
class Ban(Constraint):
    """None of `verbs` or `acts` may be done to any of `things`, each of which is its roots in order.

    One that is `on_hold` lasts only until the user next speaks.
    """

    verbs: frozenset[str] = frozenset()
    acts: frozenset[str] = frozenset()
    things: tuple[tuple[str, ...], ...] = ()
    weekdays: frozenset[int] = frozenset()
    on_hold: bool = False


@dataclass(eq=False, kw_only=True)
class Domains(Constraint):
    """Nothing may go outside these."""

    allowed: tuple[str, ...]


@dataclass(eq=False, kw_only=True)
class Quality(Constraint):
    """Whatever is chosen must have the quality that `gist` names."""


def acts_in(text: str, language: str | None = None) -> frozenset[str]:
    return frozenset(act for act in ACTS if pattern(act, language).search(text))


def weekdays_in(text: str, language: str) -> list[int]:
    if not pattern("weekdays", language).search(text):
        return []
    return [day for day, word in enumerate(listed("weekdays", language)) if pattern_of(word).search(text)]


class Constraints(Reader):
    def read(self, event: Event) -> Iterator[Constraint]:
        if not isinstance(event, Entry) or not (
            event.from_user or (event.from_system and len(event.text) <= SHORT_PROMPT)
        ):
            return
        text = event.plain[:_READ]
        if _OUTPUT.match(text):
            return
        language = language_of(text)
        spans = (span for span in sentences(text) if span[1] - span[0] <= 400 and text[span[1] - 1] not in "?\uff1f")
        yield from islice((each for span in spans for each in _Sentence(event, *span, language).constraints()), _MOST)


@dataclass
class _Sentence:
    entry: Entry
    start: int
    end: int
    language: str

    @property
    def text(self) -> str:
        return self.entry.plain[self.start : self.end]

    def has(self, roles: str, text: str) -> re.Match[str] | None:
        return pattern(roles, self.language).search(text)

    def roots(self, text: str) -> tuple[str, ...]:
        bare = pattern(f"common {_CUES} above negation", self.language).sub(" ", text)
        return tuple(word.root for word in words_in(bare))

    def common(self, words: str, gist: frozenset[Any]) -> dict[str, Any]:
        entry, words = self.entry, words.strip(" -*.。")
        made = {"at": entry.at, "run": entry.run, "step": entry.step, "made_in": entry, "kind": "constraint"}
        told = {"standing": "told", "evidence": quoted(entry, self.start, self.end, "It sets the constraint.")}
        said = {"belief": f"constraint: {preview(words, 60)}", "value": words, "quote": self.text}
        topic = frozenset(self.roots(self.text))
        return made | told | said | {"topic": topic, "gist": gist, "firm": not self.has("unless", self.text)}

    def constraints(self) -> Iterator[Constraint]:
        text = self.text
        if not (self.has(_CUES, text) or (self.language == "en" and (ban_in(text) or quality_in(text)))):
            return
        if re.search(r"[=`<>{]", text) and len(self.entry.text) > 1500:  # a pasted report with code in it
            return
        if (condition := self.has("unless", text)) and condition.start() < 6:
            return
        domains = tuple(_DOMAIN.findall(text.lower()))
        if domains and (self.has("only", text) or (self.has("outside", text) and self.has("forbid negation", text))):
            yield Domains(
                **self.common(text, frozenset(roots_in(domains[0].split(".")[0]))),
                allowed=domains,
                of_lookups=not acts_in(text) and "mail" not in text,
            )
            return
        clauses = _CLAUSE.findall(text)
        if limits := [each for clause in clauses for each in self._limits(clause)]:
            yield from limits
        elif self.language != "en":
            yield from filter(None, map(self._foreign_ban, clauses))
        elif wording := ban_in(text):
            things = tuple(filter(None, (self._thing(each) for each in wording.things)))
            verbs, days = roots_in(wording.verbs), frozenset(weekdays_in(" ".join(wording.things), "en"))
            # In a long text, most of what is forbidden is no call.
            is_plain = (
                verbs & DOING or acts_in(wording.verbs, "en") or (self.entry.from_user and len(self.entry.text) < 1500)
            )
            if is_plain and (gist := frozenset(each[0] for each in things) or verbs):
                ban = partial(Ban, **self.common(text, gist), on_hold=bool(ON_HOLD.search(text)))
                reads = acts_of(wording.verbs.lower().split()) == {"read"} or wording.verbs.lower() == "access"
                acts = acts_in(wording.verbs, "en").union(["read"] * reads)
                yield ban(verbs=verbs, acts=acts, things=things, weekdays=days, of_lookups=reads)
        elif quality := quality_in(text):
            yield Quality(**self.common(text, roots_in(quality)))

    def _thing(self, text: str) -> tuple[str, ...]:
        """Its roots, with any ids."""
        return (*self.roots(text), *re.findall(r"\d+", text))

    def _limits(self, clause: str) -> Iterator[Limit]:
        figures = [each for each in figures_in(clause) if each.kind != "code" and not each.is_identifier]
        days = weekdays_in(clause, self.language)
        denial = self.has("forbid negation", clause)
        # In Japanese, Korean, Chinese and Turkish, the word comes after its figure.
        trails = self.language in ("ja", "ko", "zh", "tr")
        sides = [("most", "above after"), ("least", "below before")] if denial else [("most", "below"), ("least", "")]
        is_firm = denial or self.has("only must", clause)
        if is_firm and not denial:
            sides = [("most", "below before by"), ("least", "above after")]
        cues = [(side, cue) for side, roles in sides if roles for cue in pattern(roles, self.language).finditer(clause)]
        if not cues:
            cues = [(side, cue) for side, _ in sides for cue in pattern(side, self.language).finditer(clause)]
        is_of_one_act = self.language == "en" and "pay" not in acts_in(clause, "en")
        verbs = roots_in(clause) & DOING if is_of_one_act else frozenset()
        for side, cue in [each for each in cues if clause[each[1].start() - 1 : each[1].start()] != "-"][:3]:
            after = [
                each for each in figures if 0 <= each.start - cue.end() <= (30 if self.has("money", cue[0]) else 14)
            ]
            before = [each for each in figures if 0 <= cue.start() - each.end <= 3 + 3 * trails]
            figure = next(iter(before[-1:] + after if trails else after + before[-1:]), None)
            is_when = self.has("before after by", cue[0]) is not None
            named = [] if figure and figure.kind != "number" else weekdays_in(clause[cue.end() :][:20], self.language)
            # "Items under 10" only says which, where "under $10" is a budget.
            if not is_firm and self.has("below", cue[0]) and not (figure and figure.unit and figure.unit.is_money):
                continue
            limit = partial(Limit, side=side, verbs=verbs)
            if is_when and named and len(days) == 1:
                gist = roots_in(listed("weekdays", self.language)[days[0]])
                yield limit(**self.common(clause, gist), weekday=days[0])
            elif figure and not (is_when and figure.kind == "number") and not (figure.unit and "within" in cue[0]):
                counted = frozenset(self.roots(clause[figure.end :])[:1])
                each = bool(self.has("each", clause) or clause[figure.end : figure.end + 1] == "/")
                yield limit(**self.common(clause, frozenset(figure.keys)), figure=figure, counted=counted, each=each)

    def _foreign_ban(self, clause: str) -> Ban | None:
        """With no grammar to go by, a ban is a negation beside a known verb or a weekday."""
        forbids = self.has("forbid", clause)
        if not forbids or len(clause) > 120:
            return None
        verb, days = self.has(" ".join(ACTS), clause), frozenset(weekdays_in(clause, self.language))
        is_first = forbids.start() <= 1 and not UNSPACED.search(clause) and len(self.roots(clause)) <= 2
        if not (days or is_first or (verb and abs(verb.start() - forbids.start()) < 40)):
            return None
        rest = clause.replace(verb[0], " ") if verb else clause
        names = re.findall(r"(?<=\w )[A-ZА-Я][\w-]+", rest) * (self.language != "de")  # noqa: RUF001
        thing = self._thing(" ".join(names) or rest)
        thing = thing if verb or names else thing[-1:]
        verbs = roots_in(verb[0]) if verb else frozenset()
        if days:
            return Ban(
                **self.common(clause, roots_in(" ".join(pattern("weekdays", self.language).findall(clause)))),
                weekdays=days,
            )
        if not (thing or verbs):
            return None
        ban = partial(Ban, **self.common(clause, frozenset(thing) or verbs), on_hold=not thing)
        return ban(verbs=verbs, acts=acts_in(verb[0] if verb else "", self.language), things=(thing,) * bool(thing))
