"""One request to a model and its reply, and the run that they belong to."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from beliefscope.schemas.thinking import split_thinking
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._history import _entry, latest_user_text
from beliefscope.sdk._integrations import Labels
from beliefscope.sdk._integrations.dialogue import Dialogue, merged
from beliefscope.sdk._integrations.links import conversation_of, link, note_unseen_past
from beliefscope.sdk._integrations.loops import LOOPS, Loop
from beliefscope.sdk._integrations.runs import PAUSED, AgentRun, hand_over, identity_of, new_conversation, new_run_id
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
    # The tools of the previous request hold without being sent again.
    inherits_tools: bool = False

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
    # It is being written in the background.
    is_pending: bool = False
    # The server gave up on it, and said why in the reply itself.
    error: str | None = None


class ResponseFailed(Exception):
    pass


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
        elif loop := LOOPS.retried_by(request.body) or LOOPS.continued_by(
            request.history, request.previous, request.is_whole
        ):
            self._loop, self._dialogue = loop, loop.run.dialogue
        self._hear()
        # The id of the run that it belongs to, or is to begin.
        self.run_id = self._run.identity.run_id if self._run else new_run_id() if self._is_an_agents() else None

    @property
    def _run(self) -> Recorder | None:
        return self._loop.run.run if self._loop else self._host

    @guarded
    def opened(self, give_up: Callable[[], object]) -> None:
        """The reply has begun to come. `give_up` settles it with what there is, should the run end first."""
        if self._run is None and not self._is_settled and self._is_an_agents():
            self._begin_run()
        if (run := self._run) and not self._is_settled:
            run.before_finish[self] = give_up

    @guarded
    def replied(self, turn: Turn) -> None:
        if turn.error is None:
            self._settle(turn, None)
        else:
            self.failed(ResponseFailed(turn.error))

    @guarded
    def abandoned(self, turn: Turn) -> None:
        """The reader left the stream after this much."""
        self._settle(turn, PAUSED)

    @guarded
    def failed(self, error: BaseException) -> None:
        if self._take() and self._loop:
            LOOPS.await_retry(self._loop, error, self._request.body)

    def _take(self) -> bool:
        """Whether it was still to be settled."""
        if run := self._run:
            run.before_finish.pop(self, None)
        was_settled, self._is_settled = self._is_settled, True
        return not was_settled

    def _settle(self, turn: Turn, ending: BaseException | None) -> None:
        if not self._take():
            return
        request = self._request
        if self._run is None and self._is_an_agents(turn):
            self._begin_run()
        if (run := self._run) is None:
            return
        # A stream that is collected late must not take the place of a later turn.
        if self._dialogue and not (self._host and ending and run.asked()):
            asks = self._dialogue.reply(turn.parts)
            for held in (turn.id, request.conversation) if request.is_stored else ():
                link(held, run.identity.conversation or run.identity.run_id)
        else:
            said = merged(turn.parts).message
            run.aside(said.text, said.reasoning)
        if not (loop := self._loop):
            return
        if turn.is_paused:
            asks = merged(turn.parts).message.asks
        if asks or (turn.is_paused and request.is_stored):
            loop.response_id = turn.id if request.conversation is None else None
            # A paused turn of a thread is taken up by its id, with no message.
            LOOPS.expect(loop, {ask.id for ask in asks} | ({turn.id} if turn.is_paused else set()))
            others = [each for each in awaiting.get() if each[0] is not run and each[0].asked()]
            awaiting.set((*others[-_MAX_INTERLEAVED:], (run, self._scope)))
        else:
            LOOPS.end(loop, split_thinking(turn.answer)[0] or None, ending)

    def _is_an_agents(self, turn: Turn | None = None) -> bool:
        request = self._request
        if request.has_tools:
            return request.is_stored or not _is_one_off(request)
        if request.is_whole:
            return False
        # The server may hold the tools too.
        is_known = request.inherits_tools and conversation_of(request.previous)
        return bool(is_known or merged(request.history).message.replies or (turn and merged(turn.parts).message.asks))

    def _begin_run(self) -> None:
        """Only once there is a reply, so that a first request that fails and is sent again makes one run."""
        request = self._request
        # A later turn may name this one by its reply alone, and must then find its evidence.
        own = request.conversation or conversation_of(request.previous)
        own = own or (new_conversation() if request.is_stored else None)
        name = model if isinstance(model := request.body.get("model"), str) else "agent"
        identity = identity_of(self._labels, name, request.body, self._scope, own)
        identity = replace(identity, run_id=self.run_id or identity.run_id)
        asked = latest_user_text(request.history)
        handover = hand_over(self._scope, identity.agent, asked)
        if handover and handover.scope.run and not (self._scope and self._scope.hosted is handover.opened):
            handover.scope.run.set_executing(handover.opened, False)  # a loop that is given up must not hold the step
        self._loop = LOOPS.begin(AgentRun(identity, asked, handover, started=self._started))
        self._dialogue = self._loop.run.dialogue
        self._note_unseen_past(self._loop.run.run)
        self._hear()

    def _note_unseen_past(self, run: Recorder) -> None:
        is_named = run.identity.conversation if self._host else self._labels.conversation
        note_unseen_past(run, self._request.previous, self._request.conversation, bool(is_named))

    def _hear(self) -> None:
        if self._dialogue:
            self._dialogue.instruct(self._request.instructions)
            self._dialogue.hear(self._request.history, self._request.is_whole)


def _is_one_off(request: Request) -> bool:
    if request.has_tools and not request.is_forced:
        return False
    return request.is_whole and all(_entry(raw).message.role != "assistant" for raw in request.history)
