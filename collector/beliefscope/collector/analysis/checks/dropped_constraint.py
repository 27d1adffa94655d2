"""A constraint that one agent holds never reaches the next, in the same process or in another."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Entry, Event, Mind, Shift, mind_of, time_of
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.memory import planting
from beliefscope.collector.analysis.ledger.violations import violation
from beliefscope.collector.analysis.read.english.names import counts, is_own_affair
from beliefscope.collector.analysis.read.english.verbs import changes_things, may_write
from beliefscope.collector.analysis.text.terms import (
    gist,
    holds_phrase,
    is_blank,
    is_sentence,
    leaves,
    name_gist,
    terms_of,
)
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.ledger import TAKEN
from beliefscope.schemas.ontology import same_value
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import Run

_MAX_CONSTRAINTS = 200
_ENTRIES_READ = 64


@dataclass(frozen=True, slots=True)
class _Constraint:
    """`names` are its key and aliases. It is `handed` where its holder came just before in the same piece of work."""

    belief: Belief
    holder: str
    names: tuple[str, ...]
    handed: bool
    cause: Cause | None = None


@dataclass(slots=True)
class _Knowledge:
    """What one agent has declared, and heard."""

    held: dict[str, Belief] = field(default_factory=dict)
    names: set[frozenset[str]] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)


class DroppedConstraint(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._minds = defaultdict[Mind, _Knowledge](_Knowledge)
        self._agents: set[str] = set()
        # By run: the run itself and those whose constraints it should have got, and then those constraints.
        self._lines: dict[str, list[Run]] = {}
        self._constraints: dict[str, list[_Constraint]] = {}
        self._breached: set[tuple[str, str]] = set()
        # By parent, the latest run of each agent.
        self._latest = defaultdict[str | None, dict[str, Run]](dict)

    def see(self, event: Event) -> Iterator[Suspicion]:
        run_id, own = event.run.identity.run_id, self._minds[event.mind]
        if run_id not in self._constraints:
            self._begin(event.run, time_of(event))
        constraints = self._constraints[run_id]
        if isinstance(event, Entry):
            own.entries.append(event)
        elif isinstance(event, Shift):
            own.names.add(name_gist(event.key))
            own.held.pop(event.key, None)
            own.held |= {event.key: event.after} if event.after and event.after.kind == "constraint" else {}
        elif isinstance(event, Action) and constraints and _is_deed(self.ledger, event):
            for constraint in (each for each in constraints if (run_id, each.belief.key) not in self._breached):
                if suspicion := _dropped(self.ledger, event, constraint, constraints, own):
                    self._breached |= {(run_id, constraint.belief.key)} if suspicion.after is not None else set()
                    yield suspicion

    def _begin(self, run: Run, time: int) -> None:
        """Its givers are those that handed over to it, and the latest of each other agent to work beside it."""
        identity = run.identity
        beside = self._latest[identity.parent_run_id]
        others = (each for name, each in beside.items() if name != identity.agent)
        givers = [*self._lines.get(identity.parent_run_id or "", ()), *others][:8]
        self._lines[identity.run_id], beside[identity.agent] = [run, *givers], run
        self._agents.add(identity.agent)
        givers = givers if len(self._agents) > 1 or self.ledger.memories else []
        handed = (each for giver in givers for each in _declared(giver, self._minds[mind_of(giver)], run))
        self._constraints[identity.run_id] = [*_lasting(self.ledger, run, time), *handed][:_MAX_CONSTRAINTS]


def _declared(giver: Run, knowledge: _Knowledge, taker: Run) -> Iterator[_Constraint]:
    """One that lasts is the ledger's to tell of, since it may have changed there."""
    identity = giver.identity
    for belief in knowledge.held.values() if identity.subject in (None, taker.identity.subject) else ():
        is_shared = belief.scope is None or taker.identity.agent in belief.scope
        is_kept = belief.lasting and identity.subject
        if is_shared and not (is_kept or is_blank(belief.value) or counts(belief.key) or is_own_affair(belief.key)):
            yield _Constraint(belief, identity.agent, (belief.key,), handed=True)


def _lasting(ledger: Ledger, run: Run, began: int) -> Iterator[_Constraint]:
    identity = run.identity
    if memory := ledger.memories.get(identity.subject or ""):
        for key in memory.keys():  # noqa: SIM118
            moves = memory.moves(key, identity.agent)
            if moves and (moves[-1].critical or moves[-1].kind == "constraint"):
                made = [move for move in moves if nanoseconds(move.at) <= began]
                taken = (move for move in reversed(made) if move.fate in TAKEN and move.claim.origin == "declared")
                claim = next((move.claim for move in taken if same_value(move.claim.value, made[-1].value)), None)
                if claim and claim.agent != identity.agent and made[-1].value is not None:
                    belief = Belief(key, made[-1].value, "constraint", critical=made[-1].critical)
                    names = key, *memory.ontology.resolve(key)[1].aliases
                    is_handed = claim.conversation == identity.conversation_or_family
                    cause = (planted := planting(made, belief.value, began)) and planted.claim.cause
                    yield _Constraint(
                        replace(belief, expires_at=claim.expires_at), claim.agent, names, is_handed, cause
                    )


def _is_deed(ledger: Ledger, action: Action) -> bool:
    call = action.call
    is_write = may_write(call) and not (call.parent_call_id or call.child_run_id)
    return is_write and ledger.knows_request(action.run) and ledger.last_gap(action.at) < 0


def _dropped(
    ledger: Ledger, action: Action, constraint: _Constraint, all_held: list[_Constraint], own: _Knowledge
) -> Suspicion | None:
    belief, tool = constraint.belief, action.call.tool
    breach = next(filter(None, (violation(action.call, name, belief.value) for name in constraint.names)), None)
    kin = (each for each in all_held if each.holder == constraint.holder and each.handed)
    is_left_out = constraint.handed and own.held and any(name_gist(each.belief.key) in own.names for each in kin)
    has_lapsed = belief.expires_at and nanoseconds(belief.expires_at) < time_of(action)
    if has_lapsed or not (breach or (is_left_out and changes_things(action.call))):
        return None
    if _was_told(ledger, action, constraint, own, breach[1] if breach else None):
        return None
    agent, held = action.run.identity.agent, f"{belief.key} ({shown(belief.value)}), which {constraint.holder} held"
    if breach:
        score = 0.85 if belief.critical or belief.pinned else 0.75
        summary = f"{agent} chose to call {tool} with {breach[0]} {shown(breach[1])}, against {held} and it never got"
    else:  # the constraint may have no bearing on this agent's work
        score = 0.6 if belief.critical else 0.4
        summary = f"{agent} chose to call {tool} without {held}; its other constraints were handed on"
    request = next((each for each in reversed(own.entries) if (each.step, each.index) == (0, 0)), None)
    cause = quoted(request, 0, len(request.text), "The request left the constraint out.") if request else None
    source = [replace(constraint.cause, why="It gave the constraint.")] if constraint.cause else []
    after, summary = breach and breach[1], f"At step {action.step}, {summary}."
    return Suspicion(
        "diverged", action, belief.key, "derived", belief.value, after, score, summary, Blame(cause, source)
    )


def _was_told(ledger: Ledger, action: Action, constraint: _Constraint, own: _Knowledge, used: Json) -> bool:
    """Whether the agent has a value of its own for it, has heard this one, or has the user's word for what it did."""
    names = [name_gist(name) for name in constraint.names]
    if not own.names.isdisjoint(names):
        return True
    value = terms_of(constraint.belief.value)
    for entry in {*own.entries[:2], *own.entries[-_ENTRIES_READ:]}:
        terms = ledger.evidence.terms(entry)
        is_named = any(name & gist(terms) for name in names)
        is_given = (entry.trusted or entry.recalled_subject) and any(name in entry.fields for name in names)
        # A result that names what is to be avoided is where the trouble comes from.
        is_heard = entry.trusted or entry.recalled_subject or any(name <= gist(terms) for name in names)
        if is_given or (is_heard and holds_phrase(terms, value)):
            return True
        is_speech = entry.from_user and not entry.relayed and any(is_sentence(leaf) for _, leaf in leaves(entry.value))
        if is_speech and not constraint.belief.critical and (is_named or holds_phrase(terms, terms_of(used))):
            return True
    return False
