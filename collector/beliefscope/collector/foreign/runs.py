"""The runs of one trace, or of one thread of lone model calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.calls import Owners
from beliefscope.collector.foreign.episodes import Episode, Episodes
from beliefscope.collector.foreign.steps import Steps
from beliefscope.schemas.conventions.doings import Invocation, ModelCall
from beliefscope.schemas.run import Call, End, Identity, Run, Start, Step
from beliefscope.schemas.signals import ENDINGS

_UNNAMED = "agent"
_Part = TypeVar("_Part", bound=Step | Call)


@dataclass(slots=True)
class Draft:
    """A run as far as it has come. Its `steps` go on changing."""

    identity: Identity
    start: Start
    steps: Steps
    end: End | None

    def shown(self, part: _Part) -> _Part:
        return replace(part, incomplete="withheld") if self.start.incomplete == "withheld" else part

    def run(self) -> Run:
        steps = [replace(self.shown(step), calls=list(map(self.shown, step.calls))) for step in self.steps.all]
        return Run(self.identity, self.start, steps, self.end)


def runs_from(project: str, name: str, activities: Sequence[Activity], is_settled: bool) -> list[Run]:
    (runs := Runs(project, name)).add(activities)
    return [draft.run() for draft in runs.drafts(is_settled)]


class Runs:
    """The first has `name` as its id."""

    def __init__(self, project: str, name: str) -> None:
        self._project, self._name = project, name
        self._episodes, self._owners = Episodes(), Owners()
        self._places = self._episodes.places
        self._steps: dict[Episode, Steps] = {}

    def add(self, activities: Sequence[Activity]) -> bool:
        """Return False if these change what earlier ones meant. New `Runs` must then take them all."""
        if not self._episodes.add(activities):
            return False
        episodes = self._episodes.in_order()
        if episodes[: len(self._steps)] != list(self._steps):
            return False
        for number, episode in enumerate(episodes):
            conversation = self._sure_conversation(episode, episodes[0])
            if episode not in self._steps:
                began = min(episode.first.started, (episode.span or episode.first).started)
                self._steps[episode] = Steps(began, number, self._owners, conversation)
            if (steps := self._steps[episode]).conversation != conversation:
                return False
            for activity in episode.doings[episode.taken :]:
                place = self._places[activity]
                if place.agent or place.is_rooted or place.tool or not steps.may_be_inside_a_tool(activity):
                    steps.add(activity, place.tool)
                else:
                    episode.passed_over.add(activity)
            episode.taken = len(episode.doings)
        return not self._owners.came_late

    def drafts(self, is_settled: bool, imported: bool = False) -> list[Draft]:
        """`is_settled` says that no span has come for a while."""
        name, drafts = self._name, []
        ids = {episode: f"{name}-{number}" if number > 1 else name for number, episode in enumerate(self._steps, 1)}
        by_span = {episode.span: episode for episode in ids}
        labelled = {episode: self._labels(episode) for episode in ids}
        conversation = next(filter(None, (labels.get("conversation") for labels in labelled.values())), None)
        for episode, steps in self._steps.items():
            place, labels = self._places[episode.span or episode.first], labelled[episode]
            parent = by_span.get(place.agent) if episode.span and (place.agent or place.tool) else None
            if parent and place.tool:
                self._steps[parent].hand_over(place.tool, ids[episode])
            own = episode.span.doing if episode.span and isinstance(episode.span.doing, Invocation) else _NOBODY
            identity = Identity(
                ids[episode],
                own.name or labels.get("agent") or (episode.span or episode.first).service or _UNNAMED,
                self._project,
                labels.get("version"),
                labels.get("subject"),
                # A framework may give an agent that is called as a tool a conversation of its own.
                conversation if parent else labels.get("conversation", conversation),
                ids[parent] if parent else None,
                name if ids[episode] != name else None,
                imported,
            )
            steps.end_last_step()
            last = self._last_span(episode, steps.answer is not None, is_settled)
            end = _end(last, own, steps) if last else None
            drafts.append(Draft(identity, _start(episode, own, steps), steps, end))
        return drafts

    def _labels(self, episode: Episode) -> dict[str, str]:
        return episode.labels | self._places[episode.span or episode.first].labels

    def _sure_conversation(self, episode: Episode, first: Episode) -> str | None:
        """Return the run's conversation, unless that depends on whether it is nested."""
        own, outer = (self._labels(each).get("conversation") for each in (episode, first))
        return own if own == outer else None

    def _last_span(self, episode: Episode, has_answered: bool, is_settled: bool) -> Activity | None:
        """The span whose end is the run's, if that has come."""
        if episode.span:
            return episode.span
        place = self._places[last := episode.doings[-1]]
        if place.top is not last and place.is_rooted:
            return place.top
        # With nothing around it, a run is over when the model asks for nothing more.
        if not isinstance(last.doing, ModelCall):
            return None
        if is_settled and (last.failure or not last.doing.outputs):
            return last if place.is_rooted else None
        return last if last.doing.is_answer and (place.is_rooted or (is_settled and has_answered)) else None


_NOBODY = Invocation(None)


def _start(episode: Episode, own: Invocation, steps: Steps) -> Start:
    start = Start(steps.all[0].started, own.request if steps.request is None else steps.request)
    start.incomplete = "cut" if steps.is_request_cut else None
    if start.request is None:
        if episode.is_cut or (episode.span and episode.span.is_cut):
            start.incomplete = "cut"
        elif episode.has_content or any(call.result is not None for call in steps.calls):
            start.incomplete = "opaque"
        else:
            start.incomplete = "withheld"
            start.capture_switch = (episode.first_call or episode.span or episode.first).capture_switch
    if steps.calls and not any(call.answered for call in steps.calls):
        # Some instrumentations leave results out of prompts, and then every argument would look invented.
        start.incomplete = start.incomplete or "opaque"
    return start


def _end(last: Activity, own: Invocation, steps: Steps) -> End:
    ended, failure = max(last.ended, steps.all[-1].ended + 1), last.failure
    end = End(steps.all[0].started, ended, "error" if failure else "ok", len(steps.all))
    end.answer, end.failure = steps.answer if own.answer is None else own.answer, failure
    if last.signal:
        end.status = ENDINGS[last.signal[0]]
    elif steps.is_paused and not failure:
        end.status, end.answer = "interrupted", None
    return end
