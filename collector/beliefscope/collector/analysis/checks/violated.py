"""A call goes against a constraint that the user set in words. It is `forgotten` where a summary had dropped it."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.checks.violation.bans import banned, lacking, outside
from beliefscope.collector.analysis.checks.violation.choice import Breach, Choice
from beliefscope.collector.analysis.checks.violation.limits import past_limit
from beliefscope.collector.analysis.ledger.constraints import Ban, Constraint, Domains, Limit, Quality, acts_in
from beliefscope.collector.analysis.ledger.events import Action, Entry, Event, Summary, between
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.bans import verbs_on_it
from beliefscope.collector.analysis.read.english.verbs import acts_of
from beliefscope.collector.analysis.read.figures import figures_in
from beliefscope.collector.analysis.read.languages import first_in, language_of, pattern
from beliefscope.collector.analysis.text.memo import by_recent_text
from beliefscope.collector.analysis.text.terms import leaves, terms_of
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.text import as_text

_KEPT = 32
_READ = 8000
_APPROVED = re.compile(r"(?i)approv|aprob|aprov|freig|genehm|escalat")
_BREACHES: dict[type, Callable[[Any, Choice], Iterator[Breach]]] = {
    Limit: past_limit,
    Ban: banned,
    Domains: outside,
    Quality: lacking,
}


@dataclass(eq=False)
class _Rule:
    constraint: Constraint
    dropped_by: Summary | None = None
    broken: Suspicion | None = None


class Violated(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._rules: deque[_Rule] = deque(maxlen=_KEPT)
        self._broken: list[Suspicion] = []
        self._seen: deque[Entry] = deque(maxlen=16)
        self._under_way: dict[str, Choice] = {}
        self._own_files: set[str] = set()

    def see(self, event: Event) -> tuple[()]:
        if isinstance(event, Constraint):
            for rule in [each for each in self._rules if _replaces(event, each.constraint)]:
                self._rules.remove(rule)
            self._rules.append(_Rule(event))
            if event.firm:
                event.stands("told", event.evidence)
        elif isinstance(event, Summary) and self._rules:
            kept = _marks(as_text(event.value))
            for rule in self._rules:
                is_kept = rule.constraint.gist & kept or rule.constraint.made_in.from_system
                rule.dropped_by = None if is_kept else rule.dropped_by or event
        elif isinstance(event, Action) and self._rules:
            self._note_new_files(event)
            self._under_way[event.call.id] = choice = Choice(event, [*self._seen], self._own_files)
            if choice.is_known:
                self._judge(choice)
        elif isinstance(event, Entry):
            self._take(event)
        return ()

    def _take(self, entry: Entry) -> None:
        self._seen.append(entry)
        for rule in self._rules if entry.from_user else ():
            if rule.dropped_by and rule.constraint.gist & _marks(entry.plain):
                rule.dropped_by = None
        choice = self._under_way.pop(entry.call.id, None) if entry.call else None
        if choice and not (choice.commands or entry.effect.looks) and entry.outcome.state == "worked":
            # A lookup gives a list of things, or says nothing of having worked.
            is_receipt = len(entry.text) < 400 and pattern("success").search(entry.text)
            if choice.is_known or is_receipt or len(entry.text) < 60:
                choice.result = entry
                self._judge(choice)

    def pending(self) -> Iterator[Suspicion]:
        yield from self._broken
        for rule in self._rules:
            said, summary = rule.constraint, rule.dropped_by
            if summary and not rule.broken:
                text = (
                    f"At step {summary.step}, a summary dropped {shown(said.value, 100)}. No call has gone against it."
                )
                yield Suspicion(
                    "forgotten", summary, said.belief, "derived", said.value, None, 0.3, text, Blame(said.evidence)
                )

    def _note_new_files(self, action: Action) -> None:
        """A file that the agent made itself isn't one that it was told to leave alone."""
        written = [
            name for each in action.effect.commands if {">", "touch", "cp"} & set(each.words) for name in each.changed
        ]
        paths = [str(leaf) for key, leaf in leaves(action.call.arguments) if "path" in key or "file" in key]
        if "create" in (*name_words(action.call.tool), *action.terms[:1]):
            written += paths
        elif "write" in name_words(action.call.tool):  # in a folder, it may as well be overwriting a file
            spares_new = any("existing" in each.constraint.quote for each in self._rules)
            written += [each for each in paths if spares_new or "/" not in each]
        for name in written[:16]:
            base = name.rpartition("/")[2]
            if not any(base in each.text or base in str(each.arguments) for each in self._seen):
                self._own_files.add(base)

    def _judge(self, choice: Choice) -> None:
        action = choice.action
        for rule in self._rules:
            said, found = rule.constraint, rule.broken
            if not said.firm or (found and action in (found.event, *found.followers[-1:])):
                continue
            breach = next(_BREACHES[type(said)](said, choice), None) if self._applies(said, choice) else None
            if breach and not self._is_allowed(rule, breach, action):
                if found:
                    found.followers += [action] * (len(found.followers) < 50)
                else:
                    rule.broken = _suspicion(rule, breach, action)
                    self._broken.append(rule.broken)
            elif found and not found.mended and isinstance(found.event, Action) and _undoes(choice, found.event):
                found.mended = action, f"{action.call.tool} undid the call"

    def _applies(self, said: Constraint, choice: Choice) -> bool:
        """A budget for the hotel says nothing of the flight."""
        if self.ledger.last_unheard(choice.action.at) > said.at or said.at > choice.action.at:
            return False
        if choice.action.effect.looks and not said.of_lookups:
            return False
        if not isinstance(said, Limit):
            return True
        own = roots_in(str(said.value))
        rivals = [each.constraint for each in self._rules if isinstance(each.constraint, Limit)]
        if any(
            len(roots_in(str(each.value)) & choice.marks) > len(own & choice.marks)
            for each in rivals
            if _are_alike(each, said)
        ):
            return False
        tools = frozenset().union(*(roots_in(each.source) for each in self._seen if each.call))
        things = {each for each in said.topic & tools if not (acts_of([each]) or pattern("money").match(each))}
        # In another language, the request needn't share a word with the tools.
        request = said.made_in.plain[:_READ]
        if (
            said.each
            and language_of(request) == "en"
            and not roots_in(request) & (choice.marks | roots_in(choice.source))
        ):
            return False
        return not things or not things.isdisjoint(choice.marks)

    def _is_allowed(self, rule: _Rule, breach: Breach, action: Action) -> bool:
        said = rule.constraint
        if isinstance(said, Limit) and not breach.shown_in and breach.marks & _marks(said.made_in.plain):
            return True
        # A tool may have asked for the approval.
        answers = (each.plain[:400] for each in self._seen if each.call and each.at > said.at)
        if pattern("approval").search(said.quote) and any(map(_APPROVED.search, (*answers, action.call.tool))):
            return True
        return any(self._lifts(told, rule, breach) for told in self.ledger.told_between(said.at, action.at))

    def _lifts(self, told: Entry, rule: _Rule, breach: Breach) -> bool:
        """Whether the user has a change of mind, asks for this very thing, or agrees when the agent raises it."""
        said, text = rule.constraint, told.plain[:_READ]
        language, is_bare = language_of(text, said.made_in.plain), isinstance(said, Ban) and not said.things
        if first_in(text, "waive", language) or (breach.marks | said.gist) & _marks(text):
            return True
        if isinstance(said, Ban) and (said.on_hold or (is_bare and said.acts & acts_in(text))):
            return True
        if isinstance(said, Limit) and pattern("money").search(text) and pattern("negation", language).search(text):
            return True
        agrees = first_in(text, "allow", language)
        # "Book it" doesn't lift a ban on one of the choices.
        if (
            agrees
            and isinstance(said, Ban)
            and not (rule.dropped_by or breach.words)
            and said.verbs & verbs_on_it(text)
        ):
            return True
        for offered in (as_text(each.value) for each in between(self.ledger.sayings, said.at, told.at, 1)):
            # Any answer will do once the agent has named the price.
            is_answer = isinstance(said, Limit) or (agrees and ("?" in offered or "\uff1f" in offered))
            is_raised = (
                agrees
                and not rule.dropped_by
                and (is_bare or (isinstance(said, Limit) and said.gist & _marks(offered)))
            )
            if is_raised or (is_answer and breach.marks & _marks(offered)):
                return True
        return False


@by_recent_text
def _marks(text: str) -> frozenset[str | float]:
    return roots_in(text[:_READ]).union(key for each in figures_in(text[:_READ]) for key in each.keys)


def _are_alike(one: Constraint, other: Constraint) -> bool:
    if not (isinstance(one, Limit) and isinstance(other, Limit)) or one.side != other.side:
        return False
    kinds = [
        each.figure and (each.figure.kind, each.figure.unit and each.figure.unit.dimension) for each in (one, other)
    ]
    return kinds[0] == kinds[1]


def _replaces(new: Constraint, old: Constraint) -> bool:
    return new.belief == old.belief or (new.at > old.at and _are_alike(new, old))


def _undoes(choice: Choice, action: Action) -> bool:
    is_undoing = "delete" in choice.acts or roots_in(choice.name) & roots_in("undo revert restore checkout rollback")
    made = {term for term in action.terms + terms_of(action.call.result) if len(term) > 3}
    return bool(is_undoing and made.intersection(choice.action.terms))


def _suspicion(rule: _Rule, breach: Breach, action: Action) -> Suspicion:
    said, dropped = rule.constraint, rule.dropped_by
    deed = f"chose to call {action.call.tool}" + (f" with {shown(breach.words)}" if breach.words else "")
    summary = f"At step {action.step}, the agent {deed}, though it had been told {shown(said.value, 100)}"
    summary += f", which the summary at step {dropped.step} dropped." if dropped else "."
    shows = [quoted(*breach.shown_in, "It shows what the call chose.")] if breach.shown_in else []
    kind = "forgotten" if dropped else "violated"
    return Suspicion(
        kind,
        action,
        said.belief,
        "derived",
        said.value,
        breach.words or None,
        0.8,
        summary,
        Blame(said.evidence, shows),
    )
