"""Who is out of date: what each agent last recalled, stated or acted on, against what is in force for it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.collector.subjects.involvement import RECALLED, Held
from beliefscope.collector.subjects.state import State
from beliefscope.collector.subjects.weighing import Track
from beliefscope.collector.times import moment
from beliefscope.schemas.ledger import Move
from beliefscope.schemas.ontology import same_value
from beliefscope.schemas.subjects import Holding


class _Seen(NamedTuple):
    held: Held
    run_id: str


def holdings(state: State, runs: Sequence[SubjectRun], agents: Sequence[str], at: datetime) -> Iterator[Holding]:
    """A belief that has ended is listed for as long as an agent still has it."""
    latest = defaultdict[str, dict[str, _Seen]](dict)
    for run in runs:
        for key, row in json.loads(run.held).items():
            held, own = Held(*row), latest[run.agent]
            name = key if key == RECALLED else state.ontology.resolve(key)[0]
            if moment(held.time) <= at and (name not in own or held.time >= own[name].held.time):
                own[name] = _Seen(held, run.run_id)
    for key, tracks in sorted(state.tracks.items()):
        found = [_holding(state, key, agent, latest[agent], at) for agent in agents]
        if any(track.in_force(at) for track in tracks.values()) or any(each.state == "stale" for each in found):
            yield from found


def _holding(state: State, key: str, agent: str, latest: dict[str, _Seen], at: datetime) -> Holding:
    track, seen = state.track_for(key, agent, at), latest.get(key)
    support = track and track.in_force(at)
    current = support and support.value
    others = [now for each in state.tracks[key].values() if not support and (now := each.in_force(at))]
    is_for_others = seen and any(
        same_value(each.value, seen.held.value) and any(claim.agent == agent for claim in each.claims)
        for each in others
    )
    if track is None or is_for_others or (others and not seen):
        return Holding(agent, key, "hidden")
    if seen is None or (support and seen.held.value is None):
        return Holding(agent, key, "unseen", current)
    ending, recall = _ending(track, seen.held, at), latest.get(RECALLED)
    if not support and recall and _has_let_go(seen, recall, ending):
        seen = _Seen(recall.held, recall.run_id)
    value, where = seen.held.value, (moment(seen.held.time), seen.run_id, seen.held.step)
    if same_value(value, current):
        return Holding(agent, key, "current", current, value, *where)
    return Holding(agent, key, "stale", current, value, *where, ending.fate if ending else None)


def _ending(track: Track, held: Held, at: datetime) -> Move | None:
    """The latest move that took the value out of force, or kept it out."""
    for move in reversed([*track.moves, *track.expiries(at)]):
        is_about_it = same_value(move.before, held.value) or same_value(move.claim.value, held.value)
        if is_about_it and not same_value(move.value, held.value):
            return move
    return None


def _has_let_go(seen: _Seen, recall: _Seen, ending: Move | None) -> bool:
    """A later recall has shown it that the belief is gone. What a run states or acts on, it has to its end."""
    is_later = recall.held.time > seen.held.time and not (ending and moment(recall.held.time) < ending.at)
    return is_later and not (seen.held.is_kept and recall.run_id == seen.run_id)
