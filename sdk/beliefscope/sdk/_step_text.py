"""Makes room in a step that is full, so that what comes last isn't what is lost."""

from dataclasses import replace

from beliefscope.schemas.belief import Json
from beliefscope.schemas.context import Compaction, ContextEvent, MemoryAccess
from beliefscope.schemas.cutting import fair_share, shared, size_of, without_binary
from beliefscope.schemas.run import Step
from beliefscope.schemas.wire import MAX_STEP_TEXT

_EVENT_SIZE = 200


def shorten(step: Step) -> int:
    """Cut the step's texts to half of the limit, and return its size. That is over the limit if they are too many."""
    held: list[Json] = [each.content for each in step.observations]
    held += [*step.replies, *step.reasoning]
    held += [each.value for each in step.context_events if isinstance(each, MemoryAccess)]
    values = without_binary(held)
    share = fair_share(list(map(size_of, values)), MAX_STEP_TEXT // 2)
    values = [shared(each, share) for each in values]
    size = size_of(values) + _EVENT_SIZE * len(step.context_events)
    if size > MAX_STEP_TEXT * 3 // 4:
        return MAX_STEP_TEXT + 1
    left = iter(values)

    def shortened(event: ContextEvent) -> ContextEvent:
        if isinstance(event, Compaction) and size_of(event.kept) > share:
            return replace(event, kept=None)  # of a text that is cut, nobody can say what it leaves out
        return replace(event, value=next(left)) if isinstance(event, MemoryAccess) else event

    step.observations = [replace(each, content=next(left)) for each in step.observations]
    step.replies, step.reasoning = [next(left) for _ in step.replies], [next(left) for _ in step.reasoning]
    step.context_events = list(map(shortened, step.context_events))
    return size
