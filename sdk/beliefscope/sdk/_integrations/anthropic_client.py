"""Anthropic's client: the Messages API."""

from typing import Any

from beliefscope.sdk._capture import Capture
from beliefscope.sdk._integrations import Labels
from beliefscope.sdk._integrations.clients import Api, field, instrument_client
from beliefscope.sdk._integrations.exchanges import Request, Turn

_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_PAUSES = ("pause_turn", "server_timeout", "compaction")


def instrument(target: Any, labels: Labels) -> Any:
    return instrument_client(target, labels, {"/v1/messages": Api("messages", _request, _turn, _Events)})


def _request(body: dict[str, Any], history: list[object]) -> Request:
    system, thread = body.get("system"), body.get("thread")
    if isinstance(system, list | tuple):
        system = "\n".join(field(block, "text") or "" for block in system)
    return Request(
        body,
        history,
        instructions=system if isinstance(system, str) else None,
        has_tools=bool(body.get("tools") or body.get("mcp_servers")),
        is_forced=field(body.get("tool_choice"), "type") == "tool",
        is_stored=bool(thread),
        previous=field(thread, "previous_message_id"),
        inherits_tools=True,
    )


def _turn(message: Any) -> Turn:
    blocks = field(message, "content") or []
    answer = "".join(field(block, "text") for block in blocks if field(block, "type") == "text")
    paused = field(message, "stop_reason") in _PAUSES
    return Turn([{"role": "assistant", "content": blocks}], answer, field(message, "id"), paused)


class _Events:
    def __init__(self) -> None:
        self._blocks: list[dict[str, Any]] = []
        self._open: dict[int, tuple[dict[str, Any], list[str]]] = {}
        self._reason: str | None = None
        self._id: str | None = None

    def add(self, event: Any) -> bool:
        kind, index, delta = field(event, "type"), field(event, "index"), field(event, "delta")
        if kind == "message_start":
            self._id = field(field(event, "message"), "id")
        elif kind == "content_block_start":
            self._open[index] = Capture().value(field(event, "content_block")), []
        elif kind == "content_block_delta" and index in self._open and field(delta, "type") in _PIECES:
            self._open[index][1].append(field(delta, _PIECES[field(delta, "type")]))
        elif kind == "content_block_stop" and index in self._open:
            self._blocks.append(_filled(*self._open.pop(index)))
        elif kind == "message_delta":
            self._reason = field(delta, "stop_reason")
        return self._reason is not None or kind == "message_stop"

    def turn(self) -> Turn:
        unfinished = [_filled(block, pieces) for block, pieces in self._open.values() if block["type"] == "text"]
        return _turn({"content": [*self._blocks, *unfinished], "stop_reason": self._reason, "id": self._id})


def _filled(block: dict[str, Any], pieces: list[str]) -> dict[str, Any]:
    name = block["type"] if block["type"] in ("text", "thinking") else "input"
    return {**block, name: "".join(pieces)} if any(pieces) else block
