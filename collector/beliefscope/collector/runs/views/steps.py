"""One step in full."""

from collections.abc import Mapping, Sequence

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.read.observations import Heard, choices_in, heard_in
from beliefscope.collector.models.extraction.overlay import QuotedChange
from beliefscope.schemas.belief import Json
from beliefscope.schemas.measures import CallGain
from beliefscope.schemas.review import Decision
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.views import ChangeView, ObservationView, Quote, StepDetail


def step_detail(run: Run, step: Step, changes: Sequence[BeliefChange], gains: Mapping[str, CallGain]) -> StepDetail:
    observations = [_observation(heard, gains) for heard in heard_in(run, step)]
    if step.number == 0 and run.start:
        observations[0].incomplete = run.start.incomplete
    views = [change_view(each) for each in changes]
    return StepDetail(step.number, step.name, observations, views, step.replies, reasoning=step.reasoning)


def decision(run: Run, call_id: str) -> Decision | None:
    for step in run.steps:
        for call, chosen in choices_in(step):
            if call.id == call_id:
                calls = (each for earlier in run.steps if earlier.number == chosen for each in earlier.calls)
                seen = [each.id for each in calls if each.ended < call.started]
                # A step's beliefs are those at its end, which may be after the call.
                return Decision(call.id, call.tool, call.arguments, call.step, chosen, max(call.step - 1, 0), seen)
    return None


def change_view(change: BeliefChange) -> ChangeView:
    belief = change.belief
    before: Json
    after: Json
    if edit := change.edit:
        before, after = [item.value for item in edit.removed], [item.value for item in edit.added]
    else:
        before = change.before.value if change.before and change.op != "inherit" else None
        after = change.after.value if change.after else None
    view = ChangeView(
        belief.key,
        belief.kind,
        belief.origin,
        change.op,
        before,
        after,
        belief.confidence,
        belief.pinned,
        change.reason,
    )
    if isinstance(change, QuotedChange):
        view.quote = change.quote
    elif point := change.point:
        speaker = "agent" if point.place != "request" else point.evidence.tool if point.evidence else "user"
        view.quote, view.standing, view.place = Quote(point.quote, speaker), point.standing, point.place
        view.evidence, view.working, view.tier = point.evidence, point.working, point.tier
    return view


def _observation(heard: Heard, gains: Mapping[str, CallGain]) -> ObservationView:
    if (call := heard.call) is None:
        return ObservationView(heard.source, heard.text, arguments=heard.arguments)
    failed = call.failure is not None
    view = ObservationView(
        call.tool, heard.text, call.id, call.arguments, failed, call.answered, call.child_run_id, call.incomplete
    )
    if gain := gains.get(call.id):
        view.changes, view.bits = gain.changes, gain.bits
    return view
