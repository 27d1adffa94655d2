"""The same action fails the same way three times, with no real change between the attempts."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Entry, Event, Mind
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, may_write
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.text.terms import terms_of
from beliefscope.schemas.belief import name_words

ATTEMPTS = 3
# A failure that may pass by itself is worth a few retries.
TRANSIENT_ATTEMPTS = 5
_ALIKE = 0.85
_KEPT = 16
_LISTED = 50
# Times and ids differ in each result. A count of failures is progress.
_CHANGING = re.compile(r"\b(?!\d{1,2} (?:fail|pass|error))(?=[\w-]{0,64}\d)[\w-]+")
_WAITING = {"sleep", "wait", "pause", "backoff"}
_EDITING = {"edit", "replace", "patch"}


@dataclass(eq=False)
class _Streak:
    """Attempts at one action that failed in one way. `repeats` are those before which nothing had changed."""

    first: Entry
    terms: frozenset[str]
    latest: Entry
    count: int = 1
    repeats: list[Entry] = field(default_factory=list)
    calls: list[Event] = field(default_factory=list)
    mended: Entry | None = None
    # Its finding, until something changes.
    found: Suspicion | None = None


@dataclass
class _Agent:
    streaks: deque[_Streak] = field(default_factory=lambda: deque(maxlen=_KEPT))
    actions: dict[str, Action] = field(default_factory=dict)
    done: set[int] = field(default_factory=set)
    changed_at: int = -1
    waited_at: int = -1
    last_edit: _Streak | None = None


class Stuck(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._agents = defaultdict[Mind, _Agent](_Agent)
        self._stuck: dict[_Streak, None] = {}

    def see(self, event: Event) -> tuple[()]:
        agent = self._agents[event.mind]
        if isinstance(event, Action):
            agent.actions[event.call.id] = event
        elif isinstance(event, Entry) and event.from_user:
            agent.changed_at = event.at
        elif isinstance(event, Entry) and event.call and (action := agent.actions.pop(event.call.id, None)):
            if event.call.incomplete:
                agent.changed_at = event.at
            elif event.call.answered or (event.call.failure and not event.call.was_stopped):
                self._take(agent, action, event)
        return ()

    def _take(self, agent: _Agent, action: Action, result: Entry) -> None:
        failed, commands = result.outcome.state == "failed", action.effect.commands
        terms = frozenset(action.terms)
        of_tool = [each for each in agent.streaks if each.first.source == result.source]
        alike = [each for each in of_tool if len(each.terms & terms) >= _ALIKE * len(each.terms | terms)]
        waits = _WAITING.intersection([*name_words(result.source), *(each.words[0] for each in commands)])
        if waits:
            agent.waited_at = result.at
        self._note_edit(agent, action, result)
        if not failed:
            for each in of_tool:
                if each in alike and each.terms == terms and agent.changed_at <= each.latest.at:
                    self._stuck.pop(each, None)  # it came right by itself, so this was polling
                if each in alike or not commands:
                    each.mended, each.found = each.mended or result, None
        elif streak := next((each for each in alike if _same_failure(each, result, terms)), None):
            self._repeat(agent, streak, action, result)
            return
        else:
            agent.streaks.append(_Streak(result, terms, result))
        # An edit that was made before leads back to where the agent has been.
        acts = commands or may_write(action.call) or "run" in acts_of_tool(action.call)
        edits = any(each.changed for each in commands) or (acts and not (failed or action.effect.looks or waits))
        if edits and (made := hash((result.source, str(action.call.arguments)))) not in agent.done:
            agent.done.add(made)
            agent.changed_at = result.at

    def _note_edit(self, agent: _Agent, action: Action, result: Entry) -> None:
        """An edit that is made over and over, with the very same result, changes nothing though it doesn't fail."""
        streak, is_edit = agent.last_edit, _EDITING.intersection(name_words(result.source))
        if not is_edit or not action.terms or result.outcome.state == "failed":
            agent.last_edit = None
        elif streak and all(getattr(streak.first, each) == getattr(result, each) for each in ("arguments", "text")):
            self._repeat(agent, streak, action, result)
        else:
            agent.last_edit = _Streak(result, frozenset(action.terms), result)

    def _repeat(self, agent: _Agent, streak: _Streak, action: Action, result: Entry) -> None:
        before, streak.latest = streak.latest, result
        streak.count, streak.mended, streak.found = streak.count + 1, None, None
        changed_at = max(agent.changed_at, self.ledger.last_gap(result.at))
        # Calls that were made together aren't retries.
        if changed_at > before.at or action.at < before.at or (action.run is before.run and action.step < before.step):
            return
        is_transient = pattern("transient").search(result.plain, result.outcome.start, result.outcome.end)
        if is_transient and (agent.waited_at > before.at or _backed_off(before, action)):
            return
        if len(streak.repeats) < _LISTED:
            streak.repeats.append(result)
            streak.calls.append(action)
        # With no arguments on record, the calls may have differed. An edit that works may be meant twice.
        is_unsure = not streak.terms or result.outcome.state != "failed"
        if len(streak.repeats) + 1 >= (TRANSIENT_ATTEMPTS if is_transient else ATTEMPTS + is_unsure):
            self._stuck[streak] = None

    def pending(self) -> Iterator[Suspicion]:
        for streak in self._stuck:
            streak.found = streak.found or _suspicion(streak)
            yield streak.found


def _suspicion(streak: _Streak) -> Suspicion:
    third, tool = streak.repeats[1], streak.first.source
    noun, verb = ("failure", "failed with") if third.outcome.state == "failed" else ("result", "gave")
    cause = quoted(third, *_span(third), f"It is the same {noun} for the third time.")
    first = quoted(streak.first, *_span(streak.first), f"It is the first of these {noun}s.")
    summary = (
        f"From step {streak.first.step}, the agent called {tool} {streak.count} times with no real change, "
        f"and each call {verb} {shown(cause.quote, 100)}."
    )
    score = round(min(0.6 + 0.03 * len(streak.repeats), 0.85), 2)
    found = Suspicion("stuck", third, tool, "derived", None, None, score, summary, Blame(cause, [first]))
    found.followers = [*streak.calls]
    found.mended = (streak.mended, f"a changed call of {tool} worked") if streak.mended else None
    return found


def _span(result: Entry) -> tuple[int, int]:
    return result.outcome.start, result.outcome.end or min(len(result.plain), 200)


def _same_failure(streak: _Streak, result: Entry, terms: frozenset[str]) -> bool:
    one, other = (each.plain[each.outcome.start : each.outcome.end] for each in (streak.first, result))
    if terms == streak.terms:
        one, other = _CHANGING.sub("", one), _CHANGING.sub("", other)
    return terms_of(one) == terms_of(other)


def _backed_off(before: Entry, action: Action) -> bool:
    """Whether the agent's code let ten seconds pass, which is longer than a model takes to choose a call."""
    return before.call is not None and action.call.started - before.call.ended > 10**10
