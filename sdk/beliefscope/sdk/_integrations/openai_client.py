"""OpenAI's client: chat completions and the Responses API."""

from typing import Any

from beliefscope.schemas.text import parsed
from beliefscope.sdk._integrations import Labels
from beliefscope.sdk._integrations.clients import Api, field, instrument_client
from beliefscope.sdk._integrations.exchanges import Request, Turn


def instrument(target: Any, labels: Labels) -> Any:
    return instrument_client(target, labels, _APIS)


def _chat_request(body: dict[str, Any], history: list[object]) -> Request:
    choice = body.get("tool_choice", body.get("function_call"))
    forced = isinstance(choice, dict) and choice.get("type", "function") == "function"
    return Request(body, history, has_tools=bool(body.get("tools") or body.get("functions")), is_forced=forced)


def _chat_turn(completion: Any) -> Turn:
    if not (choices := field(completion, "choices")):
        return Turn()
    message = field(choices[0], "message")
    return Turn([message], field(message, "content") or field(message, "refusal") or "")


class _Chunks:
    def __init__(self) -> None:
        self._words: list[str] = []
        self._thoughts: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[object, dict[str, Any]] = {}
        self._is_whole = False

    def add(self, event: Any) -> bool:
        for choice in field(event, "choices") or ():
            if not field(choice, "index"):
                delta = field(choice, "delta")
                self._words.append(field(delta, "content") or field(delta, "refusal") or "")
                thought = field(delta, "reasoning_content") or field(delta, "reasoning")
                self._thoughts += [thought] * isinstance(thought, str)
                legacy = field(delta, "function_call")
                for piece in field(delta, "tool_calls") or ([{"function": legacy}] if legacy else ()):
                    self._add_piece(piece)
                self._is_whole = bool(field(choice, "finish_reason"))
        return self._is_whole

    def _add_piece(self, piece: Any) -> None:
        index, call_id, function = field(piece, "index"), field(piece, "id"), field(piece, "function")
        call = self._by_index.get(index)
        if call is None or (call_id and call["id"] not in (None, call_id)):  # some servers give every call index 0
            call = self._by_index[index] = {"id": None, "name": "", "pieces": []}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or call_id, call["name"] or field(function, "name")
        call["pieces"].append(field(function, "arguments") or "")

    def turn(self) -> Turn:
        calls = [{"id": each["id"], "name": each["name"], "arguments": "".join(each["pieces"])} for each in self._calls]
        whole = [each for each in calls if self._is_whole or isinstance(parsed(each["arguments"]), dict)]
        words = "".join(self._words)
        message = {"role": "assistant", "content": words, "reasoning": "".join(self._thoughts), "tool_calls": whole}
        return Turn([message], words)


def _responses_request(body: dict[str, Any], history: list[object]) -> Request:
    conversation, choice = body.get("conversation"), body.get("tool_choice")
    return Request(
        body,
        history,
        instructions=body.get("instructions"),
        has_tools=bool(body.get("tools") or body.get("prompt")),  # a stored prompt may bring tools
        is_forced=isinstance(choice, dict) and choice.get("type") == "function",
        is_stored=True,
        previous=body.get("previous_response_id"),
        conversation=conversation if isinstance(conversation, str) else field(conversation, "id"),
    )


def _responses_turn(response: Any) -> Turn:
    if field(response, "status") in ("queued", "in_progress"):
        return Turn(id=field(response, "id"), is_pending=True)
    if field(response, "status") == "failed":
        return Turn(error=field(field(response, "error"), "message") or "")
    return _turn_of(field(response, "output") or [], field(response, "id"))


def _turn_of(items: list[Any], response_id: str | None) -> Turn:
    parts = [part for item in items if field(item, "type") == "message" for part in field(item, "content") or ()]
    return Turn(items, "".join(field(part, "text") or field(part, "refusal") or "" for part in parts), response_id)


class _Events:
    def __init__(self) -> None:
        self._items: list[Any] = []
        self._words: list[str] = []
        self._id: str | None = None
        self._failure: Turn | None = None

    def add(self, event: Any) -> bool:
        kind, response = field(event, "type"), field(event, "response")
        self._id = field(response, "id") or self._id
        if kind == "response.output_text.delta":
            self._words.append(field(event, "delta"))
        elif kind == "response.output_item.done":
            self._items, self._words = [*self._items, field(event, "item")], []
        elif kind in ("response.completed", "response.incomplete"):
            self._items, self._words = field(response, "output") or self._items, []
            return True
        elif kind == "response.failed":
            self._failure = _responses_turn(response)
        return self._failure is not None

    def turn(self) -> Turn:
        unfinished = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": "".join(self._words)}],
        }
        return self._failure or _turn_of([*self._items, unfinished], self._id)


_APIS = {
    "/chat/completions": Api("messages", _chat_request, _chat_turn, _Chunks),
    "/responses": Api("input", _responses_request, _responses_turn, _Events),
}
