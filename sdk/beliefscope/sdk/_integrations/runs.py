"""A run of a model's loop, for the integrations that are told of its turns and its calls one by one."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import fitted
from beliefscope.sdk import _process
from beliefscope.sdk._activities import CallActivity, RunActivity
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._decorators import _begin_call, _chosen, _label, _nested, new_run
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._history import _Seen, _seen_before, _Tracker, latest_user_text
from beliefscope.sdk._integrations import Labels
from beliefscope.sdk._integrations.dependencies import watch_of
from beliefscope.sdk._integrations.dialogue import Dialogue
from beliefscope.sdk._offline import Offline
from beliefscope.sdk._recorder import OpenCall, Recorder
from beliefscope.sdk._scope import UNRECORDED, Scope, follow_threads, live_run
from beliefscope.sdk._spans import new_id

# Given as a run's error, it says that the run was interrupted and hasn't failed.
PAUSED = GeneratorExit()


def is_recording(scope: Scope | None) -> bool:
    return scope is not UNRECORDED and _process.exporter() is not None


def new_run_id() -> str:
    return f"{new_id(16):032x}"


def new_conversation() -> str:
    return new_run_id()


def identity_of(
    labels: Labels, name: str, about: object, scope: Scope | None, conversation: str | None = None
) -> Identity:
    """A label that is a function gets `about`. `conversation` is the library's own, if it has one."""
    exporter = _process.exporter()
    assert exporter
    parent = scope.run.identity if scope and scope.run else None
    given = _label(_chosen("conversation", labels.conversation, (about,), {}))
    identity = Identity(
        run_id=new_run_id(),
        agent=fitted(str(labels.name or name)),
        project=exporter.settings.project,
        version=_label(labels.version),
        subject=_label(_chosen("subject", labels.subject, (about,), {})),
        # In a conversation of its own, a nested run would share no evidence with its parent.
        conversation=given if parent else given or _label(conversation),
    )
    return _nested(identity, parent) if parent else identity


class AgentRun:
    def __init__(
        self,
        identity: Identity,
        request: str | None,
        handover: CallActivity | None,
        state: tuple[str, object] | None = None,
        seen: _Seen | None = None,
        started: int | None = None,
    ) -> None:
        """`state` is a name and the object that the framework hands to the agent's tools."""
        exporter, capture = _process.exporter(), Capture()
        assert exporter
        follow_threads()
        self.run, self.request = new_run(identity, exporter, handover), request
        if started:
            self.run.backdate(started)
        self.run.start(capture.value(request), capture.incomplete_request, capture.size, state and watch_of(*state))
        self.dialogue = Dialogue(self.run, seen or (_Seen() if handover else _seen_before(self.run, True)), request)
        parent = handover.scope.run if handover else None
        if parent and isinstance(parent.history, _Tracker) and seen is None:
            self.dialogue.known = parent.history.seen.prints
        self._activity = RunActivity(self.run, handover)
        self.scope = self._activity.scope

    @classmethod
    def of_framework(
        cls, identity: Identity, history: Sequence[object], scope: Scope | None, state: tuple[str, object]
    ) -> Self:
        request = latest_user_text(history)
        begun = cls(identity, request, hand_over(scope, identity.agent, request), state)
        begun.run.has_framework = True
        return begun

    def begin_call(self, tool: str, arguments: object, call_id: str, function: object = None) -> CallActivity | None:
        """Of a tool that the framework is about to run. `function` is the user's code behind it."""
        capture, tool = Capture(), fitted(tool)
        if (opened := self.run.begin_call(tool, capture.value(arguments), capture.size, call_id)) is None:
            return None
        self.run.unclaimed_calls.clear()  # the result is claimed by its id
        self.dialogue.claim(call_id)
        opened.call.incomplete = "cut" if capture.incomplete == "cut" else None
        host(self.run, opened, function)
        activity = CallActivity(self.run, opened)
        activity.scope = replace(activity.scope, hosted=opened)
        return activity

    @guarded
    def put_off(self, call: CallActivity, call_id: str) -> None:
        """The call waits for an approval, or for a result from elsewhere."""
        self.dialogue.seen.results.remove(call_id)
        call.opened.call.answered = False
        self.run.end_call(call.opened)

    def finish(self, answer: object, error: BaseException | None) -> None:
        if error is not None:
            guarded(self.dialogue.leave_unanswered)()
        self._activity.finish(answer, error)


def host(run: Recorder, opened: OpenCall, function: object) -> None:
    """A framework is about to run `function` for this call. In a replay, this may end the trial instead."""
    opened.function = inspect.unwrap(function) if callable(function) else None
    if isinstance(run.exporter, Offline):
        run.exporter.before_hosted(opened, function)


def hand_over(scope: Scope | None, agent: str, request: str | None) -> CallActivity | None:
    """The parent's call that stands for a nested run. A tool that only passes the model's words on is that call."""
    run, hosted = live_run(scope), scope.hosted if scope else None
    if run and hosted and run.is_open(hosted) and not hosted.call.child_run_id and _passes_on(hosted, request):
        return _Delegation(run, hosted)
    capture = Capture()
    return _begin_call(scope, agent, capture.value(request), capture)


def _passes_on(hosted: OpenCall, request: str | None) -> bool:
    arguments = hosted.call.arguments
    return hosted.is_agent or (request is not None and isinstance(arguments, dict) and request in arguments.values())


class _Delegation(CallActivity):
    """The framework ends this call, with what the tool makes of the answer."""

    def end_by(self, result: Json, error: BaseException | None, capture: Capture) -> None:
        pass
