"""What an arriving span says about the turn of a conversation that it belongs to."""

import msgspec

from beliefscope.collector.store import SpanRow
from beliefscope.schemas.conventions.attributes import RECORDED_IN, Attributes
from beliefscope.schemas.conventions.doings import ModelCall
from beliefscope.schemas.conventions.spans import conversation_of, doing_of

_decode = msgspec.json.Decoder().decode


def conversation_in(row: SpanRow) -> str | None:
    return conversation_of(Attributes(_decode(row.attributes)))


def makes_a_run(row: SpanRow) -> bool:
    """Whether this span shows that the model calls of its trace are an agent's, and so will be part of a run."""
    span = Attributes(_decode(row.attributes))
    doing = None if span.first(RECORDED_IN) else doing_of(row.name, span, [])
    return doing.is_an_agents if isinstance(doing, ModelCall) else doing is not None
