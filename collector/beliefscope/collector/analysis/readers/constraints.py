"""Reads the limits and prohibitions that the user sets in a sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from beliefscope.collector.analysis.ledger.constraints import (
    ACTS,
    Ban,
    Constraint,
    Domains,
    Limit,
    Quality,
    acts_in,
    weekdays_in,
)
from beliefscope.collector.analysis.ledger.events import Entry, Event
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.read.english.bans import HANDS_OFF, ON_HOLD, Wording, bans_in, quality_in
from beliefscope.collector.analysis.read.english.deeds import DOING
from beliefscope.collector.analysis.read.english.verbs import acts_of
from beliefscope.collector.analysis.read.figures import figures_in
from beliefscope.collector.analysis.read.languages import first_in, language_of, listed, pattern
from beliefscope.collector.analysis.read.outcomes import RELAYED
from beliefscope.collector.analysis.readers.reader import Reader
from beliefscope.collector.analysis.text.sentences import sentences
from beliefscope.collector.analysis.text.words import roots_in, words_in
from beliefscope.schemas.text import preview

# A longer system prompt is a policy, whose rules have conditions that no sentence shows.
SHORT_PROMPT = 1000
_READ = 20_000
_MOST = 16
_CLAUSE = re.compile(r"(?:[^,;，、]|,(?=\d))+")  # noqa: RUF001
_DOMAIN = re.compile(
    r"(?<![\w.-])(?<!\w@)(?:[a-z\d-]{1,40}\.){1,4}(?!py\b|js\b|ts\b|md\b|txt\b|csv\b|json\b)[a-z]{2,12}\b(?!@)"
)
_CUES = "forbid only most least below before after outside must lacking except approval"
_VERBS = " ".join((*ACTS, "use", "mention"))


class Constraints(Reader):
    def read(self, event: Event) -> Iterator[Constraint]:
        if not isinstance(event, Entry) or not (
            event.from_user or (event.from_system and len(event.text) <= SHORT_PROMPT)
        ):
            return
        text = event.plain[:_READ]
        if RELAYED.match(text):
            return
        language = language_of(text)
        spans = (span for span in sentences(text) if span[1] - span[0] <= 400 and text[span[1] - 1] not in "?\uff1f:")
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
        return first_in(text, roles, self.language)

    def roots(self, text: str) -> tuple[str, ...]:
        bare = pattern(f"common {_CUES} above negation", self.language).sub(" ", text)
        return tuple(word.root for word in words_in(bare))

    def common(self, words: str, gist: frozenset[Any]) -> dict[str, Any]:
        entry, words = self.entry, words.strip(" -*.。")
        made = {"at": entry.at, "run": entry.run, "step": entry.step, "made_in": entry, "kind": "constraint"}
        told = {"standing": "told", "evidence": quoted(entry, self.start, self.end, "It sets the constraint.")}
        said = {"belief": f"constraint: {preview(words, 60)}", "value": words, "quote": self.text}
        topic = frozenset(self.roots(self.text))
        is_firm = not self.has("unless", self.text) or bool(self.has("approval", self.text))
        return made | told | said | {"topic": topic, "gist": gist, "firm": is_firm}

    def constraints(self) -> Iterator[Constraint]:
        text = self.text
        if not (
            self.has(_CUES, text)
            or (self.language == "en" and (bans_in(text, self.entry.plain[:2000]) or quality_in(text)))
        ):
            return
        if re.search(r"[=`<>{]", text) and len(self.entry.text) > 1500:  # a pasted report with code in it
            return
        if (condition := self.has("unless", text)) and condition.start() < 6 and not self.has("approval", text):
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
        elif excepted := self._excepted():
            yield excepted
        elif self.language == "en" and (wordings := bans_in(text, self.entry.plain)):
            yield from filter(None, map(self._english_ban, wordings))
        elif bans := [ban for clause in clauses if (ban := self._ban_by_words(clause))]:
            yield from bans
        elif quality := next(filter(None, map(self._quality, clauses)), None):
            yield Quality(**self.common(text, roots_in(quality)))

    def _thing(self, text: str) -> tuple[str, ...]:
        """Its roots, with any ids."""
        return (*self.roots(text), *re.findall(r"\d+", text))

    def _quality(self, clause: str) -> str | None:
        if self.language == "en":
            return quality_in(clause.strip())
        only = self.has("only", clause)
        rest = clause[only.end() :].split() if only and not self.has("stating", clause) else []
        return rest[-1] if 0 < len(rest) <= 2 else None

    def _excepted(self) -> Ban | None:
        """As in "archive all but not Apollo", where the ban is on the sentence's own verb."""
        but = self.has("except", self.text)
        if not but or self.has("forbid", head := self.text[: but.start()]) or self.has("stating", head):
            return None
        thing = self._thing(_CLAUSE.findall(self.text[but.end() :] + " ")[0])
        if not (0 < len(thing) <= 3 and (self.has("all", head) or self.has("negation", but[0]))):
            return None
        verbs = frozenset(self.roots(head)[:1])
        made: dict[str, Any] = self.common(self.text, frozenset(thing)) | {"firm": True}
        return Ban(**made, verbs=verbs, acts=acts_in(head, self.language), things=(thing,)) if verbs else None

    def _english_ban(self, wording: Wording) -> Ban | None:
        things = tuple(filter(None, map(self._thing, wording.things)))
        verbs, days = roots_in(wording.verbs), frozenset(weekdays_in(" ".join(wording.things), "en"))
        gist = frozenset(each[0] for each in things) or verbs
        reads = acts_of(wording.verbs.lower().split()) == {"read"} or wording.verbs.lower() == "access"
        acts = acts_in(wording.verbs, "en").union(["read"] * reads)
        # In a long text, most of what is forbidden is no call.
        is_short = self.entry.from_user and len(self.entry.text) < 1500
        if not (gist and (is_short or verbs & DOING or acts - {"read"})):
            return None
        acts |= {each for each in ("use", "mention", "reveal") if things and self.has(each, wording.verbs)}
        acts |= {"change"} if not verbs and HANDS_OFF.search(wording.words) else set()
        acts |= {"use"} if things and not acts and self._is_own_verb(wording.verbs.lower()) else set()
        ban = partial(Ban, **self.common(wording.words, gist), on_hold=bool(ON_HOLD.search(self.text)))
        manner = roots_in(" ".join(re.findall(r"(\w{4,})-", wording.verbs)))
        return ban(verbs=verbs, acts=acts, manner=manner, things=things, weekdays=days, of_lookups=reads)

    def _is_own_verb(self, verb: str) -> bool:
        """In "water the beds, but don't water the roses", the verb is the job's own, whatever its tool is called."""
        is_known = roots_in(verb) & DOING or acts_of([verb])
        return bool(verb) and not is_known and self.entry.plain[:60].lower().startswith(f"{verb} ")

    def _limits(self, clause: str) -> Iterator[Limit]:
        figures = [each for each in figures_in(clause) if each.kind != "code" and not each.is_identifier]
        days = weekdays_in(clause, self.language)
        denial = self.has("forbid negation", clause) or self.has("approval", self.text)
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
        verbs = (
            roots_in(re.sub(r"\d \w+", "", pattern("approval").sub("", clause))) & DOING
            if is_of_one_act
            else frozenset()
        )
        for side, cue in [each for each in cues if clause[each[1].start() - 1 : each[1].start()] != "-"][:3]:
            after = [
                each for each in figures if 0 <= each.start - cue.end() <= (30 if self.has("money", cue[0]) else 14)
            ]
            before = [each for each in figures if 0 <= cue.start() - each.end <= 3 + 3 * trails]
            figure = next(iter(before[-1:] + after if trails else after + before[-1:]), None)
            is_when = self.has("before after by", cue[0]) is not None
            if is_when and self.has("approval", self.text):  # "ask me before you pay"
                continue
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

    def _ban_by_words(self, clause: str) -> Ban | None:
        """With no grammar to go by, a ban is a negation beside a known verb or a weekday, or "without" and a noun."""
        forbids, lacking = self.has("forbid", clause), self.has("lacking", clause)
        if forbids and lacking and forbids.start() < lacking.start() < forbids.end():  # as in "auf keinen Fall"
            lacking = None
        if not (forbids or lacking) or len(clause) > 120:
            return None
        if (days := frozenset(weekdays_in(clause, self.language))) and forbids and self.language != "en":
            named = " ".join(pattern("weekdays weekend", self.language).findall(clause))
            return Ban(**self.common(clause, roots_in(named)), weekdays=days)
        # "Invoices without a date" only says which, where "a pizza without onions" chooses.
        if lacking and (len(self.roots(clause[: lacking.start()])) <= 1 or self.has("pay", clause[: lacking.start()])):
            verb, rest = self.has(_VERBS, clause[lacking.end() :]), clause[lacking.end() :].strip(". 。") or clause
        elif forbids and self.language != "en" and (verbs := [*pattern(_VERBS, self.language).finditer(clause)]):
            verb, rest = min(verbs, key=lambda each: abs(each.start() - forbids.end())), clause
        else:
            return None
        if self.has("stating", clause) and not (lacking and len(lacking[0]) > 7):  # one may state an allergy
            return None
        said = verb[0] if verb else ""
        rest = rest.replace(said, " ") if said else rest
        # A name, or a Latin word among others, is what tells the thing from its like.
        names = re.findall(r"(?<=\w )[A-ZА-Я][\w-]+", rest) * (self.language != "de")  # noqa: RUF001
        names += re.findall(r"[A-Za-z][A-Za-z\d_-]+", rest) * (self.language in ("ja", "zh", "ko", "ru"))
        thing = self._thing(" ".join(names) or rest)
        if self.language in ("es", "fr", "it", "pt") and not names:  # the telling word follows its noun
            thing = thing[:2][::-1] + thing[2:]
        if not (thing or said) or (not said and len(thing) > 3):
            return None
        acts = acts_in(said, self.language) | {each for each in ("use", "mention") if thing and self.has(each, said)}
        ban = partial(Ban, **self.common(clause, frozenset(thing) or roots_in(said)), on_hold=not thing)
        return ban(verbs=roots_in(said), acts=acts, things=(thing,) * bool(thing))
