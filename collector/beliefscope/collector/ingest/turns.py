"""What an arriving span says about the turn of a conversation that it belongs to."""

import msgspec

from beliefscope.collector.store import SpanRow
from beliefscope.schemas.conventions.attributes import RECORDED_IN, Attributes
from beliefscope.schemas.conventions.doings import ModelCall
from beliefscope.schemas.conventions.spans import CONVERSATION_KEYS, conversation_of, doing_of

_decode = msgspec.json.Decoder().decode
_NAMING = [f'"{key}":' for key in CONVERSATION_KEYS]
_SIGNS_OF_AN_AGENT = ('"gen_ai.operation.name":"invoke_agent"', '"openinference.span.kind":"AGENT"')


def conversation_in(row: SpanRow) -> str | None:
    return conversation_of(Attributes(_decode(row.attributes)))


def with_conversations(rows: list[SpanRow]) -> list[SpanRow]:
    """Copy each foreign trace's conversation out of one of its spans, so that the store can find its turns."""
    found, named = list(rows), set[tuple[str, str]]()
    for at, row in enumerate(rows):
        if row.run_id or (row.project, row.trace_id) in named or not any(map(row.attributes.__contains__, _NAMING)):
            continue
        if conversation := conversation_in(row):
            found[at] = row._replace(conversation=conversation)
            named.add((row.project, row.trace_id))
    return found


def is_an_agent(row: SpanRow) -> bool:
    """Guess, without parsing, whether this is the span around an agent's run."""
    return any(map(row.attributes.__contains__, _SIGNS_OF_AN_AGENT))


def makes_a_run(row: SpanRow) -> bool:
    """Whether this span shows that the model calls of its trace are an agent's, and so will be part of a run."""
    span = Attributes(_decode(row.attributes))
    doing = None if span.first(RECORDED_IN) else doing_of(row.name, span, [])
    return doing.is_an_agents if isinstance(doing, ModelCall) else doing is not None
