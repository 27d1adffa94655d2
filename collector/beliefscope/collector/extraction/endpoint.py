"""Asks an OpenAI-compatible server, in whichever form it takes. No error repeats its words, which may hold the key."""

import json
import re
from dataclasses import dataclass, replace

from beliefscope.collector.extraction.budget import Budget
from beliefscope.collector.extraction.question import SCHEMA
from beliefscope.collector.extraction.settings import KEY_VARIABLE, ExtractionSettings
from beliefscope.collector.extraction.transport import NoReply, Reply, post
from beliefscope.schemas.belief import Json
from beliefscope.schemas.text import parsed

_FORMATS: tuple[dict[str, Json], ...] = (
    {"response_format": {"type": "json_schema", "json_schema": {"name": "beliefs", "strict": True, "schema": SCHEMA}}},
    {"response_format": {"type": "json_object"}},
    {},
)
# The models that insist on the second name also reason, and that counts against the limit.
_LIMITS = {"max_tokens": 1024, "max_completion_tokens": 4096}
# For what a chat template adds.
_TEMPLATE_TOKENS = 512
_ABOUT_FORMAT = re.compile(r"response_format|json_schema|json_object|grammar", re.I)
# The model may have worked on, behind a proxy that gave up.
_TIMEOUTS = (408, 504, 524)
_ADVICE = {
    401: f"check {KEY_VARIABLE}",
    403: f"check {KEY_VARIABLE}",
    404: "check --extract-url and --extract-model",
    429: "it asks for fewer requests",
}


class Outage(Exception):
    """No answer for now. It is `suspect` where the step itself might be what the server fails on."""

    def __init__(self, reason: str, wait: float = 0, suspect: bool = False) -> None:
        super().__init__(reason)
        self.wait, self.suspect = wait, suspect


class Rejected(Exception):
    """The server takes this question in no form."""


@dataclass(frozen=True, slots=True)
class _Form:
    format: int = 0
    limit: str = "max_tokens"
    has_temperature: bool = True

    def after(self, refusal: Reply) -> "_Form | None":
        """The next to try."""
        if self.limit == "max_tokens" and "max_completion_tokens" in refusal.body:
            return replace(self, limit="max_completion_tokens")
        if self.has_temperature and "temperature" in refusal.body and not _ABOUT_FORMAT.search(refusal.body):
            return replace(self, has_temperature=False)
        return replace(self, format=self.format + 1) if self.format + 1 < len(_FORMATS) else None


class Endpoint:
    def __init__(self, settings: ExtractionSettings, budget: Budget) -> None:
        self._settings, self._budget = settings, budget
        self._form = _Form()

    def ask(self, messages: list[dict[str, str]]) -> str:
        """The model's words. Raises Outage, Rejected or OverBudget."""
        form = self._form
        while (reply := self._send(messages, form)).status != 200:
            status = reply.status
            if not (status in (400, 413, 422) or (status in (500, 501) and _ABOUT_FORMAT.search(reply.body))):
                advice = "redirects aren't followed" if 300 <= status < 400 else _ADVICE.get(status)
                reason = f"answered HTTP {status}" + (f" ({advice})" if advice else "")
                raise Outage(reason, reply.retry_after, suspect=status == 500 or status in _TIMEOUTS)
            if (other := form.after(reply)) is None:
                raise Rejected(f"the endpoint refused it with HTTP {status}")
            form = other
        try:
            content = parsed(reply.body)["choices"][0]["message"].get("content")
        except (TypeError, LookupError, AttributeError):
            raise Outage("answered with something other than a chat completion", suspect=True) from None
        self._form = form  # only now: a step that is refused in every form says nothing about the server
        if isinstance(content, list):
            return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
        return content if isinstance(content, str) else ""

    def _send(self, messages: list[dict[str, str]], form: _Form) -> Reply:
        request: Json = {"model": self._settings.model, "messages": messages, form.limit: _LIMITS[form.limit]}
        request |= _FORMATS[form.format] | ({"temperature": 0} if form.has_temperature else {})
        body = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        # No token is shorter than a byte.
        settle = self._budget.reserve(len(body) + _TEMPLATE_TOKENS + _LIMITS[form.limit])
        try:
            reply = post(self._settings, body)
        except NoReply as error:
            if not error.was_sent:
                settle(0)
            raise Outage(str(error), suspect=error.was_sent) from None
        if (cost := _cost(reply)) is not None:
            settle(cost)
        return reply


def _cost(reply: Reply) -> int | None:
    if reply.status != 200:
        return None if reply.status in _TIMEOUTS else 0
    data = parsed(reply.body)
    usage = data.get("usage") if isinstance(data, dict) else None
    if not isinstance(usage, dict):
        return None
    prompt, completion, total = (
        count if type(count := usage.get(f"{name}_tokens")) is int and 0 <= count < 2**40 else 0
        for name in ("prompt", "completion", "total")
    )
    return max(total, prompt + completion) or None
