"""Asks a model for JSON, in whichever form its endpoint takes, and within the budget."""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from beliefscope.collector.errors import Refusal
from beliefscope.collector.models.budget import Budget, Reservation
from beliefscope.collector.models.endpoint import Endpoint
from beliefscope.collector.models.errors import Outage, OverBudget, Overflow, Rejected
from beliefscope.collector.models.failures import TIMEOUTS, Cause, Reply, cause_of, outage_of, ran_out_of_room
from beliefscope.collector.models.formats import Answer, Form, Messages, read_answer, request_body
from beliefscope.schemas.belief import Json

if TYPE_CHECKING:
    from beliefscope.collector.models.connection import Connection

# "Room" is the most tokens that the model may write, its reasoning included.
_LEAST_ROOM, _MOST_ROOM = 512, 32_768
# For what a chat template adds.
_TEMPLATE_TOKENS = 512
_FAILURES_BEFORE_PROBE = 4
# Each try with a model that only reasons is paid for in full.
_AFTER_SILENCE = 3600.0
# Takes the place of the run's text, to tell whether the endpoint fails on everything.
PROBE = "There is nothing to read this time. Answer with empty JSON."

_TOO_LONG = "it is too long for the model's context or rate limit"


class Completion(NamedTuple):
    """A count is 0 where the endpoint gives none. It includes the tries that ran out of room."""

    text: str
    input_tokens: int
    output_tokens: int


class _Request(NamedTuple):
    messages: Messages
    schema: Json
    max_output: int
    check: Callable[[], object]
    is_probe: bool = False


class _Unexplained(Outage):
    """Every way of asking has failed, and nothing tells whether the request or the endpoint is at fault."""


class Client:
    """Threads may share one. It remembers the form that the endpoint takes, and the room that the model needs."""

    def __init__(self, endpoint: Endpoint, budget: Budget) -> None:
        if find_spec(endpoint.api) is None:
            advice = "in the Beliefscope checkout, run: pip install '.[judge]'"
            raise Refusal(f"--{endpoint.purpose}-url needs the judge extra; {advice}")
        self.endpoint, self._budget = endpoint, budget
        self._form, self._needed_room, self._most_room = Form(), 0, _MOST_ROOM
        self._failures = dict[int, int]()
        # How many requests since the last answer have counted at their greatest cost.
        self._unanswered = 0
        self._connection: Connection | None = None
        self._connecting = threading.Lock()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def ask(
        self, messages: Messages, schema: Json = None, max_output: int = 4096, check: Callable[[], object] = object
    ) -> Completion:
        """Return the model's answer, or raise Outage, OverBudget or Rejected.

        The last message is the one that holds the run's text. With no `schema`, any JSON object is asked for.
        `max_output` is the room that the answer should need; a model that runs out of it is given more.
        `check` is called before each try, and may raise to keep the text from being sent.
        """
        request, text = _Request(messages, schema, max_output, check), hash(messages[-1]["content"])
        if self._unanswered >= _FAILURES_BEFORE_PROBE:  # or an outage would spend the day's cap
            self._probe(request)
        failures = self._failures.pop(text, 0)
        try:
            return self._complete(request)
        except Outage as outage:
            if failures := failures + outage.suspect:
                self._failures[text] = failures
            if not (isinstance(outage, _Unexplained) or (outage.suspect and failures >= _FAILURES_BEFORE_PROBE)):
                raise
        # The request is given up only if it still fails just after another was answered.
        self._probe(request)
        self._failures.pop(text, 0)
        try:
            return self._complete(request)
        except Outage as outage:
            if not outage.suspect:
                raise
            reason = str(outage).partition(" (")[0]  # the advice is for an endpoint that takes nothing
            raise Rejected(f"the endpoint takes other requests, but for this one it {reason}") from None

    def _probe(self, request: _Request) -> None:
        """Raise Outage if the endpoint fails on the same request without the run's text too."""
        messages = [*request.messages[:-1], {"role": "user", "content": PROBE}]
        try:
            self._complete(request._replace(messages=messages, is_probe=True))
        except Rejected:
            return
        except Outage as outage:
            raise Outage(str(outage), outage.wait, is_passing=outage.is_passing) from None

    def _complete(self, request: _Request) -> Completion:
        """Ask until the answer has had the room that it needs."""
        messages, max_output = request.messages, request.max_output
        most = min(self._most_room, self._affordable_room(messages, request.schema))
        room, input_tokens, output_tokens = max(max_output, self._needed_room), 0, 0
        while True:
            wanted = min(room, most)
            answer, room = self._negotiate(request, wanted)
            input_tokens, output_tokens = input_tokens + answer.input_tokens, output_tokens + answer.output_tokens
            if answer.ending == "declined":
                raise Rejected("the model declined to answer")
            if answer.ending == "context":
                raise Overflow(_TOO_LONG)
            if _was_truncated(messages, answer.input_tokens):
                raise Overflow(
                    f"the endpoint read only {answer.input_tokens:,} tokens of it, so give the model a longer context"
                )
            if answer.ending == "done":
                self._needed_room = max(self._needed_room, room if room > max_output else 0)
                return Completion(answer.text, input_tokens, output_tokens)
            said = re.sub(r"(?s)^.*</think>|^\s*<think>.*", "", answer.text).strip()
            # A model that repeats itself would fill any room.
            if room == wanted < most and len(said) <= 8 * max_output:
                room *= 4
            elif said:
                return Completion(answer.text, input_tokens, output_tokens)
            elif room < self._most_room:  # a shorter prompt would leave more
                raise Overflow(f"the model had only {room:,} tokens left for its answer, and spent them on reasoning")
            else:
                raise _Unexplained(f"spent {room:,} tokens on reasoning and said nothing", _AFTER_SILENCE, True)

    def _affordable_room(self, messages: Messages, schema: Json) -> int:
        """Return the room that a whole day's cap leaves, so that no request waits for a day that never comes."""
        cap = self._budget.tokens_a_day
        if (room := cap - _most_input_tokens(messages, schema)) >= _LEAST_ROOM:
            return room
        if cap - _most_input_tokens(messages[:-1], schema) < 4 * _LEAST_ROOM:  # nor would a smaller one fit
            raise OverBudget(self._budget.until_tomorrow())
        raise Overflow(f"it might cost more than the whole cap of {cap:,} tokens a day")

    def _negotiate(self, request: _Request, room: int) -> tuple[Answer, int]:
        """Change what the endpoint objects to until it answers. Return the answer, and the room that it had."""
        form, causes = self._form, set[Cause]()
        while isinstance(reply := self._send(request, form, room), Reply):
            causes.add(cause := cause_of(reply, _size(request.messages)))
            if cause == "declined":
                raise Rejected("the provider's content filter declined it")
            if cause in ("output_limit", "context_with_output") and room // 2 >= _LEAST_ROOM:
                room //= 2
            elif cause in ("context", "context_with_output"):
                raise Overflow(_TOO_LONG)
            elif other := self._next_form(form, cause):
                form = other
            else:
                outage = outage_of(reply, self.endpoint)
                raise _Unexplained(str(outage), outage.wait, suspect=True) if cause == "unknown" else outage
        # An error that named nothing may have passed by itself, and then says nothing about the form.
        self._form = replace(form, output=self._form.output) if "unknown" in causes else form
        if "output_limit" in causes:
            self._most_room = room
        return reply, room

    def _next_form(self, form: Form, cause: Cause) -> Form | None:
        if cause == "address" and form.address + 1 < len(self.endpoint.addresses):
            return replace(form, address=form.address + 1)
        if cause == "limit_name" and form.limit_name == "max_tokens":
            return replace(form, limit_name="max_completion_tokens")
        if cause == "temperature" and form.has_temperature:
            return replace(form, has_temperature=False)
        if cause in ("output", "unknown") and form.output != "text":
            has_json_mode = form.output == "json_schema" and self.endpoint.api == "openai"
            return replace(form, output="json_object" if has_json_mode else "text")
        return None

    def _send(self, request: _Request, form: Form, room: int) -> Answer | Reply:
        """Post once. Return the answer, or the reply if that is an error."""
        connection, messages, schema = self.connect(), request.messages, request.schema
        body = json.dumps(request_body(self.endpoint, messages, schema, form, room), ensure_ascii=False)
        with self._budget.reserve(_most_input_tokens(messages, schema) + room) as reservation:
            reservation.cost = 0
            request.check()
            try:
                reply = connection.post(self.endpoint.addresses[form.address], body.encode(errors="replace"))
            except Outage as outage:
                if outage.suspect:
                    self._went_unanswered(request, reservation)
                raise
            if reply.status in TIMEOUTS:
                self._went_unanswered(request, reservation)
            if reply.status == 200:
                answer = read_answer(self.endpoint.api, reply.body)
            elif ran_out_of_room(reply):
                answer = Answer("", "length", 0, 0)
            else:
                return reply
            if answer is None:
                self._went_unanswered(request, reservation)
                raise Outage("answered with something other than a chat completion", suspect=True)
            reservation.cost, self._unanswered = answer.input_tokens + answer.output_tokens or None, 0
            return answer

    def _went_unanswered(self, request: _Request, reservation: Reservation) -> None:
        """The model may have worked on it, so it counts at its greatest cost. A probe gives it nothing to do."""
        if not request.is_probe:
            reservation.cost, self._unanswered = None, self._unanswered + 1

    def connect(self) -> "Connection":
        """Load the provider's library, which the first request otherwise does. Nothing is sent."""
        from beliefscope.collector.models.connection import Connection

        with self._connecting:
            self._connection = self._connection or Connection(self.endpoint)
            return self._connection


def _size(messages: Messages) -> int:
    return sum(len(each["content"].encode(errors="replace")) for each in messages)


def _most_input_tokens(messages: Messages, schema: Json) -> int:
    """No token is shorter than a byte, and no smaller figure is safe for every language and tokenizer."""
    return _size(messages) + len(json.dumps(schema)) + _TEMPLATE_TOKENS


def _was_truncated(messages: Messages, input_tokens: int) -> bool:
    """Ollama cuts a prompt down to its context, which is 2,048 tokens or more, and only the count shows it."""
    if input_tokens < 2000:
        return False
    # Every word and every three digits take a token at least, and contexts come in multiples of 1,024.
    fewest = sum(len(re.findall(r"[^\W\d_]+|\d{1,3}", each["content"])) for each in messages)
    fills_a_context = (input_tokens + 8) % 1024 <= 16
    return input_tokens < 0.8 * fewest or (fills_a_context and input_tokens < _size(messages) / 5)
