"""A loop with no span around it sends each model call as a trace of its own. Call ids tie them together."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from beliefscope.collector.foreign.activity import Activity
from beliefscope.schemas.chat import Message
from beliefscope.schemas.conventions.doings import ModelCall

# A shorter id, such as call_0, is a count that other runs have too.
_SHORTEST_UNIQUE_ID = 12
_NEAREST = 8


@dataclass(frozen=True, slots=True)
class Links:
    """`takes` are the calls that a prompt goes on from, oldest first, and `gives` those that the model asked for."""

    takes: list[str]
    gives: list[str]

    @property
    def thread(self) -> str | None:
        """The same for all calls of a loop that sends its whole history."""
        return next(iter(self.takes + self.gives), None)

    @property
    def nearest(self) -> list[str]:
        return self.takes[-_NEAREST:] + self.gives

    def thread_among(self, known: Mapping[str, str]) -> str:
        """`known` has the thread of each call that was asked for. It serves where only the latest results are sent."""
        return next((known[link] for link in reversed(self.nearest) if link in known), self.thread or "")


def lone_call(activities: Sequence[Activity]) -> ModelCall | None:
    """The model call that is all that a trace holds. Spans under it, such as its HTTP request, don't count."""
    doers = [each for each in activities if each.doing]
    is_lone = len(doers) == 1 and not doers[0].parent_id and not doers[0].recorded_in
    return doers[0].doing if is_lone and isinstance(doers[0].doing, ModelCall) else None


def links_of(call: ModelCall) -> Links:
    inputs = call.inputs[:]
    spoken = [at for at, message in enumerate(inputs) if message.role == "user" and message.text]
    request, turn = (inputs[spoken[-1]].text, inputs[spoken[-1] :]) if spoken else ("", inputs)
    takes = [each for message in turn for each in _ids_in(message) if each]
    gives = [ask.id for message in call.outputs for ask in message.asks if ask.id]
    return Links(*([_link(each, request) for each in dict.fromkeys(ids)] for ids in (takes, gives)))


def _ids_in(message: Message) -> list[str | None]:
    return [ask.id for ask in message.asks] + [reply.id for reply in message.replies]


def _link(call_id: str, request: str) -> str:
    salt = request if len(call_id) < _SHORTEST_UNIQUE_ID else ""
    return hashlib.sha256(f"{call_id}\n{salt}".encode()).hexdigest()[:32]
