"""The runs of one trace, or of one thread of lone model calls."""

from collections.abc import Sequence

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.episodes import Episode, episodes_of
from beliefscope.collector.foreign.steps import Steps
from beliefscope.schemas.conventions.doings import Invocation, ModelCall
from beliefscope.schemas.run import End, Identity, Run, Start
from beliefscope.schemas.signals import ENDINGS

_UNNAMED = "agent"


def runs_from(project: str, name: str, activities: Sequence[Activity], is_settled: bool) -> list[Run]:
    """The first has `name` as its id. `is_settled` says that no span has come for a while."""
    episodes = episodes_of(activities)
    ids = {episode: f"{name}-{number}" if number > 1 else name for number, episode in enumerate(episodes, 1)}
    by_span = {episode.span: episode for episode in episodes}
    conversation = next(filter(None, (_labels(episode).get("conversation") for episode in episodes)), None)
    known_calls: set[str] = set()
    steps = {episode: Steps(_began(episode), known_calls) for episode in episodes}
    runs = {}
    for episode in episodes:
        _take_steps(episode, steps[episode])
        known_calls |= steps[episode].own_ids
        parent = _caller(episode, by_span)
        labels = _labels(episode)
        identity = Identity(
            ids[episode],
            _name(episode),
            project,
            labels.get("version"),
            labels.get("subject"),
            # A framework may give an agent that is called as a tool a conversation of its own.
            conversation if parent else labels.get("conversation", conversation),
            ids[parent] if parent else None,
            name if ids[episode] != name else None,
        )
        runs[episode] = _run(identity, episode, steps[episode], is_settled)
    for episode in episodes:
        parent, tool = _caller(episode, by_span), episode.place.tool
        if parent and tool and (call := steps[parent].call_of.get(tool)):
            call.child_run_id = call.child_run_id or ids[episode]
    return list(runs.values())


def _caller(episode: Episode, by_span: dict[Activity | None, Episode]) -> Episode | None:
    is_called = episode.span and (episode.place.agent or episode.place.tool)
    return by_span.get(episode.place.agent) if is_called else None


def _take_steps(episode: Episode, steps: Steps) -> None:
    for activity, place in episode.doings:
        if place.agent or place.is_rooted or place.tool or not steps.may_be_inside_a_tool(activity):
            steps.add(activity, place.tool)
    steps.close()


def _run(identity: Identity, episode: Episode, steps: Steps, is_settled: bool) -> Run:
    own = episode.span.doing if episode.span and isinstance(episode.span.doing, Invocation) else Invocation(None)
    start = Start(steps.all[0].started, own.request if steps.request is None else steps.request)
    start.incomplete = "cut" if steps.is_request_cut else None
    if start.request is None:
        spans = [each for each, _ in episode.doings if isinstance(each.doing, ModelCall)]
        spans += [episode.span] if episode.span else []
        has_content = any(call.has_content for call in episode.model_calls)
        if any(each.is_cut for each in spans):
            start.incomplete = "cut"
        elif has_content or any(call.result is not None for step in steps.all for call in step.calls):
            start.incomplete = "opaque"
        else:
            start.incomplete, start.capture_switch = "withheld", spans[0].capture_switch
            for step in steps.all:
                step.incomplete = "withheld"
                for call in step.calls:
                    call.incomplete = "withheld"
    calls = [call for step in steps.all for call in step.calls]
    if calls and not any(call.answered for call in calls):
        # Some instrumentations leave results out of prompts, and then every argument would look invented.
        start.incomplete = start.incomplete or "opaque"
    if (last := _last_span(episode, steps.answer is not None, is_settled)) is None:
        return Run(identity, start, steps.all, None)
    failure = last.failure
    end = End(start.time, max(last.ended, steps.clock + 1), "error" if failure else "ok", len(steps.all))
    end.answer, end.failure = steps.answer if own.answer is None else own.answer, failure
    if last.signal:
        end.status = ENDINGS[last.signal[0]]
    elif steps.is_paused and not failure:
        end.status, end.answer = "interrupted", None
    return Run(identity, start, steps.all, end)


def _last_span(episode: Episode, has_answered: bool, is_settled: bool) -> Activity | None:
    """The span whose end is the run's, if that has come."""
    if episode.span:
        return episode.span
    last, place = episode.doings[-1]
    if place.top and place.top is not last and place.is_rooted:
        return place.top
    # With nothing around it, a run is over when the model asks for nothing more.
    if not isinstance(last.doing, ModelCall):
        return None
    if is_settled and (last.failure or not last.doing.outputs):
        return last if place.is_rooted else None
    return last if last.doing.is_answer and (place.is_rooted or (is_settled and has_answered)) else None


def _began(episode: Episode) -> int:
    return min(episode.span.started, episode.started) if episode.span else episode.started


def _labels(episode: Episode) -> dict[str, str]:
    labels: dict[str, str] = {}
    for _, place in reversed(episode.doings):
        labels |= place.labels
    return labels | episode.place.labels


def _name(episode: Episode) -> str:
    own = episode.span.doing.name if episode.span and isinstance(episode.span.doing, Invocation) else None
    first = episode.span or episode.doings[0][0]
    return own or _labels(episode).get("agent") or first.service or _UNNAMED
