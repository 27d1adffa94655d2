"""What the decorators record around one call of a tool or of an agent."""

from beliefscope.schemas.belief import Json
from beliefscope.schemas.cutting import cut, size_of
from beliefscope.schemas.run import Ending, Failure
from beliefscope.schemas.signals import ENDINGS, signal_of, steer
from beliefscope.schemas.wire import MAX_VALUE_SIZE, fitted
from beliefscope.sdk import _process
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._guard import described, guarded
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._recorder import OpenCall, Recorder
from beliefscope.sdk._scope import Scope
from beliefscope.sdk._types import types_of, types_of_error

_MOST_PIECES = 1000


class _Output:
    """What a function returned, or all that it yielded."""

    def __init__(self) -> None:
        self.capture = Capture()
        self._items: list[Json] | None = None
        self._item_types: list[Json] = []
        self._size = 0

    def add(self, item: object, keeps_type: bool = False) -> None:
        if self._items is None:
            self._items = []
        if type(item) is str and len(item) < MAX_VALUE_SIZE:
            copy, size, types = item, len(item) or 1, None
        else:
            own = Capture()
            copy, size = own.value(item), own.size
            types = types_of(item, copy, own) if keeps_type else None
            self.capture.incomplete = "cut" if own.incomplete == "cut" else self.capture.incomplete or own.incomplete
        self._items.append(copy)
        self._item_types.append(types)
        self._size += size
        if self._size > 4 * MAX_VALUE_SIZE:
            self._cut(self._items)

    def value(self, returned: object) -> Json:
        if self._items is None:
            return self.capture.value(returned)
        if returned is not None:
            self.add(returned)
        if self._size > MAX_VALUE_SIZE:
            self._cut(self._items)
        self.capture.left -= self._size
        return "".join(self._items) if all(isinstance(item, str) for item in self._items) else self._items

    def types(self, returned: object, value: Json) -> Json:
        if self._items is None:
            return types_of(returned, value, self.capture)
        return {"items": self._item_types} if any(self._item_types) and self.capture.incomplete != "cut" else None

    def _cut(self, items: list[Json]) -> None:
        if len(items) > _MOST_PIECES and all(isinstance(item, str) for item in items):
            items = ["".join(items)]  # tokens, which say nothing apart
        self._items, self._item_types = cut(items, MAX_VALUE_SIZE), []
        self._size, self.capture.incomplete = min(size_of(self._items), MAX_VALUE_SIZE), cut_at("size")


class CallActivity:
    def __init__(self, run: Recorder, opened: OpenCall) -> None:
        self.scope = Scope(run, opened.call.id)
        self.opened = opened
        self._run = run
        self._output = _Output()

    @guarded
    def yielded(self, item: object) -> None:
        self._output.add(item, keeps_type=True)
        self.suspend()

    def suspend(self) -> None:
        self.opened.call.streamed = True
        self._run.set_executing(self.opened, False)

    @guarded
    def resumed(self) -> None:
        self._run.set_executing(self.opened, True)

    @guarded
    def finish(self, result: object, error: BaseException | None) -> None:
        value, call = self._output.value(result), self.opened.call
        if call.decorated and self._run.is_open(self.opened):
            is_raised = error is not None and (signal_of(error) == "retry" or _failure(error))
            call.types = types_of_error(error) if error is not None and is_raised else self._output.types(result, value)
        self.end_by(value, error, self._output.capture)

    def end_by(self, result: Json, error: BaseException | None, capture: Capture) -> None:
        if error is None or (signal := signal_of(error)) is None:
            self.end(result, _failure(error), capture)
        elif self._run.is_open(self.opened):
            steer(self.opened.call, signal, capture.text(described(error)))
            self.end(self.opened.call.result or result, None, capture)

    def end(self, result: Json, failure: Failure | None, capture: Capture) -> None:
        with self._run.lock:
            if self._run.finished or not self._run.is_open(self.opened):
                return
            call = self.opened.call
            call.result, call.failure = result, failure
            call.incomplete = capture.incomplete or call.incomplete
            self.opened.size += capture.size
            self._run.end_call(self.opened)


class RunActivity:
    def __init__(self, run: Recorder, handover: CallActivity | None) -> None:
        self.scope = Scope(run)
        self._run = run
        self._handover = handover
        self._output = _Output()

    @guarded
    def yielded(self, item: object) -> None:
        self._output.add(item)
        if self._handover:
            self._handover.suspend()

    def resumed(self) -> None:
        if self._handover:
            self._handover.resumed()

    @guarded
    def finish(self, result: object, error: BaseException | None) -> None:
        status: Ending = "ok" if error is None else "error" if isinstance(error, Exception) else "interrupted"
        if error is not None and (signal := signal_of(error)):
            status = ENDINGS[signal]
        answer, failure, capture = self._output.value(result), _failure(error), self._output.capture
        self._run.finish(status, answer, failure, capture.incomplete, capture.size)
        if self._handover:
            self._handover.end_by(answer, error, capture)
        else:
            _process.after_run(self._run)


def _failure(error: BaseException | None) -> Failure | None:
    if error is None or isinstance(error, GeneratorExit) or signal_of(error):  # GeneratorExit: the reader left
        return None
    return Failure(fitted(type(error).__name__), Capture().text(described(error)))
