"""An episode's activities as steps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.calls import Calls, Owners, Sighting
from beliefscope.collector.foreign.prompts import Prompts, unseen
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.chat import Ask, Message, Reply
from beliefscope.schemas.context import OPENING_SUMMARY, MemoryAccess, estimated_size, memory_source, summarised
from beliefscope.schemas.conventions.doings import MemoryUse, ModelCall, Retrieval, ToolRun
from beliefscope.schemas.diff import change_between
from beliefscope.schemas.run import Call, Observation, Step
from beliefscope.schemas.signals import steer
from beliefscope.schemas.wire import MAX_STEPS, fitted

_Part = TypeVar("_Part", bound=Step | Call)


class Steps:
    """`run` is the run's number in its trace. `parts` has each step followed by its calls."""

    def __init__(self, started: int, run: int, owners: Owners, conversation: str | None) -> None:
        self.all = [Step(0, started, started)]
        self.calls: list[Call] = []
        self.parts: list[Step | Call] = [*self.all]
        self.request: str | None = None
        self.is_request_cut = False
        # A call since the model's last turn waits for a person.
        self.is_paused = False
        self.answer: str | None = None
        self._call_of: dict[Activity, Call] = {}
        self._indexes, self._changed = {id(self.all[0]): 0}, {0}
        self._clock, self._run, self._owners = started, run, owners
        self.conversation = conversation
        self._calls, self._prompts = Calls(), Prompts()
        self._memories: dict[str, Belief] = {}
        self._asker: Activity | None = None
        self._is_new_turn = True
        self._was_compacted = False

    def add(self, activity: Activity, inside: Activity | None) -> None:
        """`inside` is the tool that it happened in. What a tool asks or looks up, the agent doesn't see."""
        self._touch(self.all[-1])
        match activity.doing:
            case ModelCall() as call if not inside:
                self._model_call(activity, call)
            case ToolRun() as run:
                self._tool_run(activity, run, self._call_of.get(inside) if inside else None)
            case Retrieval() as found if not inside:
                arguments = None if found.query is None else {"query": found.query}
                self._tool_run(activity, ToolRun(found.source, None, arguments, found.documents), None).writes = False
            case MemoryUse() as use if not activity.failure:
                self._memory_use(activity, use, is_seen=not inside)

    def may_be_inside_a_tool(self, activity: Activity) -> bool:
        """Until a tool's own span has arrived, what happens in it looks like the agent's doing."""
        asked = {call.tool for call in self._calls.awaited()}
        if not (self._asker and asked) or activity.parent_id == self._asker.parent_id:
            return False
        if isinstance(activity.doing, ModelCall):
            return not any(message.replies for message in activity.doing.inputs[-1:])
        return not (isinstance(activity.doing, ToolRun) and activity.doing.tool in asked)

    def hand_over(self, tool: Activity, run_id: str) -> None:
        if (call := self._call_of.get(tool)) and not call.child_run_id:
            self._touch(call).child_run_id = run_id

    def end_last_step(self) -> None:
        """For now, since more may be added to it."""
        step = self.all[-1]
        step.ended = max([self._clock, *(call.ended for call in step.calls)]) + 1

    def index(self, part: Step | Call) -> int:
        return self._indexes[id(part)]

    def take_changed(self) -> list[int]:
        """Return the indexes of the parts that may have changed since it was last called."""
        changed, self._changed = self._changed, set()
        return sorted(changed)

    def _touch(self, part: _Part) -> _Part:
        self._changed.add(self._indexes[id(part)])
        return part

    def _append(self, part: Step | Call) -> None:
        self._indexes[id(part)] = len(self.parts)
        self.parts.append(self._touch(part))

    def _model_call(self, activity: Activity, call: ModelCall) -> None:
        self._tick(activity.started)
        messages, goes_on = self._prompts.new_in(call.inputs)
        self.is_paused = False
        self._was_compacted, is_first = False, self.request is None
        cut = [each for each in messages + call.outputs if activity.cut_at and activity.cut_at in _lengths(each)]
        if is_first:
            self._touch(self.all[0])
        if self.request is None and not goes_on and not (self._asker and any(each.summary for each in messages)):
            is_same = activity.labels.get("conversation") == self.conversation
            messages = self._after_the_request(messages, activity.seen_before if is_same else ())
        for message in messages:
            self._message(message, goes_on)
        if is_first and self.request is None and self._asker is None and call.begins_midway:
            self.all[0].history_cut = True
        for unanswered in self._calls.awaited():  # the model goes on from a result that wasn't recorded
            self._touch(unanswered).incomplete = "opaque"
        step = self.all[-1]
        if activity.is_cut or cut:
            step.incomplete = "cut"
            self.is_request_cut |= is_first and any(each.role == "user" and each.text == self.request for each in cut)
        if activity.is_cut:
            # What a later prompt loses of its beginning, an earlier one has shown.
            lacks_start = is_first and (call.is_flat or not call.inputs)
            step.history_cut |= lacks_start or bool(self._calls.awaited()) or not (call.outputs or activity.failure)
        if call.has_content:
            step.context = estimated_size(self._prompts.characters)
        self._tick(activity.ended)
        self._is_new_turn = True
        for message in call.outputs:
            self._said(message, is_repeated=False)
            self._asker = activity if message.asks else self._asker

    def _after_the_request(self, messages: list[Message], seen_before: Sequence[Message]) -> list[Message]:
        """The latest words of the user's are the request, and what came before them is what the run began with."""
        spoken = [at for at, message in enumerate(messages) if message.role == "user" and message.text]
        if not spoken:
            return messages
        step, past = self.all[0], messages[: spoken[-1]]
        asks: dict[str | None, Ask] = {each.id: each for message in seen_before for each in message.asks}
        for message in past:
            if message.role == "assistant":
                self._prompts.note_said(message)
        for message in unseen(past, seen_before):
            for each in message.asks:
                asks[each.id] = each
            if message.summary:
                self._summary(message.summary, is_opening=not step.replies)
            for reply in message.replies:
                if not self._owners.is_earlier(reply.id, self._run):
                    ask = asks.get(reply.id)
                    tool, arguments = (ask.tool, ask.arguments) if ask else (reply.tool or "tool", None)
                    step.observations.append(Observation(tool, reply.content, arguments))
            if message.role == "assistant":
                step.replies += [message.text] if message.text else []
                step.reasoning += [message.reasoning] if message.reasoning else []
            elif message.text:
                step.observations.append(Observation(message.role, self._prompts.own_words(message.text)))
        if any(message.opaque for message in messages[: spoken[-1] + 1]):
            step.incomplete = "opaque"
        self.request = self._prompts.own_words(self._prompts.added_to(messages[spoken[-1]].text))
        return [replace(messages[spoken[-1]], text=""), *messages[spoken[-1] + 1 :]]

    def _message(self, message: Message, goes_on: bool) -> None:
        if message.summary:
            has_past = len(self.all) > 1 or bool(self.all[0].replies)
            if has_past:
                self._open_step()
            self._summary(message.summary, is_opening=not has_past)
            self._was_compacted = True
        if message.role == "assistant":
            self._said(message, is_repeated=True)
            return
        for reply in message.replies:
            self._told(reply)
        if message.text:
            # A prompt that starts afresh was written by the agent's code, not typed by its user.
            if message.role == "user" and (goes_on or self._was_compacted):
                self._open_step().observations.append(Observation("user", self._prompts.own_words(message.text)))
            else:
                text = self._prompts.added_to(message.text) if message.role == "user" else message.text
                self.all[-1].observations.append(Observation("system", self._prompts.own_words(text)))
        if message.opaque:
            self.all[-1].incomplete = "opaque"

    def _summary(self, summary: str, is_opening: bool) -> None:
        self.all[-1].context_events.append(summarised(summary))
        if is_opening:
            self.all[-1].observations.append(Observation(OPENING_SUMMARY, summary))

    def _said(self, message: Message, is_repeated: bool) -> None:
        """`is_repeated` where it is known only from a later prompt, so that its calls may have been seen running."""
        self._prompts.note_said(message)
        asks = [ask for ask in message.asks if not (is_repeated and self._owners.is_earlier(ask.id, self._run))]
        if message.reasoning and (asks or not message.asks) and message.reasoning not in self.all[-1].reasoning:
            self.all[-1].reasoning.append(message.reasoning)
        if message.text and (asks or not message.asks):
            self.all[-1].replies.append(message.text)
        self.answer = None if message.asks else message.text or self.answer
        for ask in asks:
            self._asked(ask, is_repeated)
        for reply in message.replies:  # of a tool that the provider ran
            self._told(reply)

    def _asked(self, ask: Ask, is_repeated: bool) -> None:
        if is_repeated and (call := self._calls.claim("asked", ask.id, ask.tool, ask.arguments)):
            self._touch(call).arguments = ask.arguments if call.arguments is None else call.arguments
            return
        if self._is_new_turn or not self.all[-1].calls:
            self._open_step()
        self._is_new_turn = False
        self._new_call("asked", ask.id, ask.tool, ask.arguments)

    def _told(self, reply: Reply) -> None:
        self._is_new_turn = True
        call = self._calls.claim("told", reply.id, reply.tool)
        if call is None:
            if self._owners.is_earlier(reply.id, self._run):
                return
            self._open_step()
            call = self._new_call("told", reply.id, reply.tool or "tool", None)
        if not self._touch(call).answered:
            call.answered, call.ended = True, self._tick()
        if call.result is None and not call.failure:
            reply.fill(call)
            call.incomplete = "opaque" if reply.content is None else None
            self._prompts.note_result(call.tool, reply.content)

    def _tool_run(self, activity: Activity, run: ToolRun, outer: Call | None) -> Call:
        if outer and outer.tool == run.tool:  # a client's span, around the server's
            self._call_of[activity] = outer
            return self._touch(outer)
        call = None if outer else self._calls.claim("ran", run.id, run.tool, run.arguments)
        if call is None:
            overlaps = outer or any(each.ended > activity.started for each in self.all[-1].calls[-64:])
            self._clock = max(self._clock, activity.started - 2)
            if not overlaps:
                self._open_step()
            call = self._new_call("ran", run.id, run.tool, run.arguments, is_inner=outer is not None)
            call.parent_call_id = outer.id if outer else None
        self._touch(call).arguments = run.arguments if call.arguments is None else call.arguments
        call.answered, call.result, call.failure = True, run.result, activity.failure
        call.ended = max(activity.ended, self._tick())
        is_cut = activity.is_cut or (isinstance(run.result, str) and len(run.result) == activity.cut_at)
        call.incomplete = "cut" if is_cut else "opaque" if run.result is None and not call.failure else None
        if activity.signal:
            steer(call, *activity.signal)
            call.incomplete, self.is_paused = None, self.is_paused or not call.answered
        self._prompts.note_result(call.tool, run.result)
        self._call_of[activity] = call
        return call

    def _memory_use(self, activity: Activity, use: MemoryUse, is_seen: bool) -> None:
        self._tick(activity.started)
        step = self._open_step() if use.op == "read" and is_seen else self.all[-1]
        if use.op == "read":
            name, contents = use.store or "memory", list(use.records.values())
            step.context_events.append(MemoryAccess("read", "semantic", name, contents))
            if is_seen:
                step.observations.append(Observation(memory_source("semantic", name), contents))
                step.incomplete = None if any(contents) else "opaque"
                self._prompts.note_result(name, contents)
            return
        for record, content in use.records.items():
            key = fitted(".".join(filter(None, ("memory", use.store, record))))
            step.context_events.append(MemoryAccess("write", "semantic", key.removeprefix("memory."), content))
            before = self._memories.pop(key, None)
            if use.op == "delete":
                step.retractions[key] = "deleted from the memory"
            elif content is not None or before:
                self._memories[key] = Belief(key, content) if content is not None or not before else before
            if change := change_between(before, self._memories.get(key)):
                step.diff.append(change)

    def _new_call(
        self, sighting: Sighting, call_id: str | None, tool: str, arguments: Json, is_inner: bool = False
    ) -> Call:
        step, now = self.all[-1], self._tick()
        named = fitted(call_id or f"call_{step.number}_{len(step.calls)}")
        call = Call(named, fitted(tool), step.number, arguments, now, now, answered=False)
        step.calls.append(call)
        step.call_count += 1
        self.calls.append(call)
        self._append(call)
        self._calls.add(call, sighting, call_id, is_inner)
        if call_id:
            self._owners.add(call_id, self._run)
        return call

    def _open_step(self) -> Step:
        if len(self.all) < MAX_STEPS:
            self.end_last_step()
            self._clock = self.all[-1].ended
            self.all.append(Step(len(self.all), self._tick(), self._clock))
            self._append(self.all[-1])
        return self.all[-1]

    def _tick(self, now: int = 0) -> int:
        # The engine orders events by time, so time within a run never stands still or goes back.
        self._clock = max(now, self._clock + 1)
        return self._clock


def _lengths(message: Message) -> list[int]:
    texts = [message.text, *(each.content for each in message.replies), *(each.arguments for each in message.asks)]
    return [len(each) for each in texts if isinstance(each, str)]
