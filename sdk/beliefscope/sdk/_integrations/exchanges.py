"""One request to a model and its reply, and the run that they belong to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from beliefscope.schemas.thinking import split_thinking
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._history import _entry, latest_user_text
from beliefscope.sdk._integrations import Labels
from beliefscope.sdk._integrations.dialogue import Dialogue, merged
from beliefscope.sdk._integrations.links import conversation_of, link
from beliefscope.sdk._integrations.loops import LOOPS, Loop
from beliefscope.sdk._integrations.runs import PAUSED, AgentRun, hand_over, identity_of, new_conversation
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import Scope, awaiting, live_run

_MAX_INTERLEAVED = 64


@dataclass(slots=True)
class Request:
    """`previous` and `conversation` name a history that the server holds, and `history` is then only what is new."""

    body: dict[str, Any]
    history: list[object]
    instructions: str | None = None
    has_tools: bool = False
    # The model must call one tool, which is how structured output is often got.
    is_forced: bool = False
    is_stored: bool = False
    previous: str | None = None
    conversation: str | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.previous or self.conversation)


@dataclass(slots=True)
class Turn:
    """A model's reply. `answer` is its words without its thinking."""

    parts: Sequence[object] = field(default_factory=list)
    answer: str = ""
    id: str | None = None
    # The server has paused its own tools, and goes on when it gets the reply back.
    is_paused: bool = False


class Exchange:
    """It is settled once, by the first of `replied`, `abandoned` and `failed`."""

    def __init__(self, request: Request, labels: Labels, scope: Scope | None) -> None:
        self._request, self._labels, self._scope, self._started = request, labels, scope, time.time_ns()
        self._loop: Loop | None = None
        self._dialogue: Dialogue | None = None
        self._is_settled = False
        # In a tool, a loop is an agent that the tool hands over to.
        self._host: Recorder | None = live_run(scope) if scope and scope.call_id is None else None
        if self._host and self._host.step.number and _is_one_off(request):
            # Code has built this prompt, maybe from results, and these must not pass for the user's words.
            self._host.note_incomplete("opaque")
        elif self._host:
            self._dialogue = Dialogue(self._host)
            self._note_unseen_past(self._host)
        elif loop := LOOPS.continued_by(request.history, request.previous, request.is_whole):
            self._loop, self._dialogue = loop, loop.run.dialogue
        self._hear()

    @guarded
    def replied(self, turn: Turn) -> None:
        self._settle(turn, None)

    @guarded
    def abandoned(self, turn: Turn) -> None:
        """The reader left the stream after this much."""
        self._settle(turn, PAUSED)

    @guarded
    def failed(self, error: BaseException) -> None:
        if not self._is_settled and self._loop:
            LOOPS.await_retry(self._loop, error)
        self._is_settled = True

    def _settle(self, turn: Turn, ending: BaseException | None) -> None:
        if self._is_settled:
            return
        self._is_settled, request = True, self._request
        if self._host is None and self._loop is None:
            self._begin_run()
        run = self._loop.run.run if self._loop else self._host
        if run and self._dialogue:
            asks = self._dialogue.reply(turn.parts, comes_back=request.is_whole)
            for held in (turn.id, request.conversation) if request.is_stored else ():
                link(held, run.identity.conversation or run.identity.run_id)
        elif run:
            said = merged(turn.parts).message
            run.aside(said.text, said.reasoning)
        if not (loop := self._loop):
            return
        if turn.is_paused:
            asks = merged(turn.parts).message.asks
        if asks:
            loop.response_id = turn.id if request.conversation is None else None
            LOOPS.expect(loop, {ask.id for ask in asks})
            others = [each for each in awaiting.get() if each[0] is not loop.run.run and each[0].asked()]
            awaiting.set((*others[-_MAX_INTERLEAVED:], (loop.run.run, self._scope)))
        else:
            LOOPS.end(loop, split_thinking(turn.answer)[0] or None, ending)

    def _begin_run(self) -> None:
        """Only once there is a reply, so that a first request that fails and is sent again makes one run."""
        request = self._request
        if not request.has_tools or (not request.is_stored and _is_one_off(request)):
            return
        # A later turn may name this one by its reply alone, and must then find its evidence.
        own = request.conversation or conversation_of(request.previous)
        own = own or (new_conversation() if request.is_stored else None)
        name = model if isinstance(model := request.body.get("model"), str) else "agent"
        identity = identity_of(self._labels, name, request.body, self._scope, own)
        asked = latest_user_text(request.history)
        handover = hand_over(self._scope, identity.agent, asked)
        if handover and handover.scope.run and not (self._scope and self._scope.hosted is handover.opened):
            handover.scope.run.set_executing(handover.opened, False)  # a loop that is given up must not hold the step
        self._loop = Loop(AgentRun(identity, asked, handover, started=self._started))
        self._dialogue = self._loop.run.dialogue
        self._note_unseen_past(self._loop.run.run)
        self._hear()

    def _note_unseen_past(self, run: Recorder) -> None:
        request = self._request
        known = conversation_of(request.previous or request.conversation)
        if not request.is_whole and known != (run.identity.conversation or run.identity.run_id):
            run.note_incomplete("opaque")
            # Another process may have recorded the earlier turns of a conversation that the agent's code names.
            is_named = run.identity.conversation if self._host else self._labels.conversation
            run.step.history_cut |= bool(request.previous and not is_named)

    def _hear(self) -> None:
        if self._dialogue:
            self._dialogue.instruct(self._request.instructions)
            self._dialogue.hear(self._request.history, self._request.is_whole)


def _is_one_off(request: Request) -> bool:
    if request.has_tools and not request.is_forced:
        return False
    return request.is_whole and all(_entry(raw).message.role != "assistant" for raw in request.history)
