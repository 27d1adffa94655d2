"""A subject, as its page shows it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from statistics import mean

from beliefscope.collector.store import SubjectKey
from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.collector.subjects.holdings import holdings
from beliefscope.collector.subjects.progress import progress
from beliefscope.collector.subjects.state import State
from beliefscope.collector.times import moment
from beliefscope.schemas.ledger import TAKEN, Move
from beliefscope.schemas.ontology import value_key
from beliefscope.schemas.subjects import ContextLoss, Conversation, Point, SubjectView, Trajectory

# Of each agent, for the grid.
RUNS_READ = 50

_TRAJECTORIES, _POINTS_OF_EACH, _POINTS_OF_ONE = 12, 200, 2000
_LISTED = 100


class Viewer:
    def __init__(self, state: State, runs: Sequence[SubjectRun], at: datetime) -> None:
        self._state, self._runs, self._at = state, runs, at
        self._conversations = list(_conversations([run for run in runs if run.is_own]))
        self._of_run = {run_id: each for each in self._conversations for run_id in each.run_ids}
        self._starts = [each.started_at for each in self._conversations]

    def subject(self, key: SubjectKey) -> SubjectView:
        state, agents = self._state, sorted({run.agent for run in self._runs})
        moves = {name: made for name in sorted(state.tracks) if (made := self._moves(name))}
        liveliest = sorted(moves, key=lambda name: _liveliness(moves[name]), reverse=True)[:_TRAJECTORIES]
        scores = [(each.number, each.score) for each in self._conversations if each.score is not None]
        return SubjectView(
            project=key.project,
            subject=key.subject,
            as_of=self._at,
            beliefs=state.beliefs(self._at),
            keys=list(moves),
            trajectories=[self.trajectory(name, _POINTS_OF_EACH) for name in liveliest],
            disputes=state.disputes(self._at)[:_LISTED],
            refused=state.refused[::-1][:_LISTED],
            agents=agents,
            holdings=list(holdings(state, self._runs, agents, self._at)),
            conversations=self._conversations,
            context_loss=self._context_loss([move for made in moves.values() for move in made]),
            progress=progress(scores),
        )

    def trajectory(self, key: str, points: int = _POINTS_OF_ONE) -> Trajectory:
        moves = self._moves(key := self._state.ontology.resolve(key)[0])
        shown = [Point(self._number(move), move) for move in moves[-points:]]
        return Trajectory(key, moves[-1].kind if moves else "fact", shown, len(moves))

    def _moves(self, key: str) -> list[Move]:
        tracks = self._state.tracks.get(key, {}).values()
        return sorted((move for each in tracks for move in (*each.moves, *each.expiries(self._at))), key=lambda m: m.at)

    def _number(self, move: Move) -> int:
        own = self._of_run.get(move.claim.run_id or "") if move.at == move.claim.at else None
        return own.number if own else bisect_right(self._starts, move.at)

    def _context_loss(self, moves: list[Move]) -> ContextLoss:
        """It also counts them into the conversations. One that says a thing twice has said it once."""
        told: dict[object, Move] = {}
        for move in moves:
            if move.claim.voice == "user" and move.fate in TAKEN - {"accepted"}:
                told.setdefault((move.claim.conversation or move.claim.id, move.key, value_key(move.claim.value)), move)
        for move in told.values():
            if conversation := self._of_run.get(move.claim.run_id or ""):
                conversation.told += 1
                conversation.repeated += move.repeated
        keys = Counter(move.key for move in told.values() if move.repeated)
        return ContextLoss(
            len(told), keys.total(), keys.total() / len(told) if told else None, dict(keys.most_common())
        )


def _conversations(runs: Sequence[SubjectRun]) -> Iterator[Conversation]:
    grouped = defaultdict[str, list[SubjectRun]](list)
    for run in runs:
        grouped[run.context].append(run)
    for number, (context, own) in enumerate(grouped.items(), 1):
        scored = [run for run in own if run.score is not None]
        scores = [run.score or 0.0 for run in [run for run in scored if run.is_turn] or scored]
        yield Conversation(
            number=number,
            name=context.removeprefix("conversation:") if context.startswith("conversation:") else None,
            started_at=moment(own[0].started_at),
            agents=list(dict.fromkeys(run.agent for run in own)),
            run_ids=[run.run_id for run in own],
            drifted=[run.run_id for run in own if run.drifted],
            score=mean(scores) if scores else None,
            told=0,
            repeated=0,
        )


def _liveliness(moves: list[Move]) -> tuple[int, int]:
    return sum(move.fate not in ("adopted", "agreed") for move in moves), len(moves)
