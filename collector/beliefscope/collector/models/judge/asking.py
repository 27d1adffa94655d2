"""Gets the answer to one question from a live model."""

from collections.abc import Iterator, Set

from beliefscope.collector.analysis.judge import BadAnswer, Question
from beliefscope.collector.models.client import Client
from beliefscope.collector.models.errors import Overflow, Rejected
from beliefscope.schemas.judgement import Judgement

MALFORMED = "the model's answer was not the JSON that was asked for"

_REMINDER = '\nAnswer with nothing but one JSON object that has a list of "findings".'


def ask(client: Client, question: Question, judged: Set[str] = frozenset()) -> Iterator[Judgement]:
    """Yield a judgement, or several where the model takes only a part at a time. Raise what `Client.ask` does.

    `judged` are the passages of the parts that an earlier try got answered.
    """
    try:
        judgement = _answered(client, question)
    except Overflow:
        if not (parts := question.smaller()):
            raise
    else:
        yield judgement
        return
    for part in parts:
        if not judged >= set(part.passages):
            yield from ask(client, part, judged)


def _answered(client: Client, question: Question) -> Judgement:
    (instructions, log), read, written = question.messages, 0, 0
    for reminder in ("", _REMINDER):
        answer = client.ask([instructions, log | {"content": log["content"] + reminder}])
        read, written = read + answer.input_tokens, written + answer.output_tokens
        try:
            return question.judgement(answer.text, client.endpoint.model, read, written)
        except BadAnswer:
            continue
    raise Rejected(MALFORMED)
