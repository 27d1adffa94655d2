"""Tells what an endpoint's error means. Providers send many different things as HTTP 400, so the wording counts."""

import re
from typing import Literal, NamedTuple

from beliefscope.collector.models.endpoint import Endpoint, key_variable
from beliefscope.collector.models.errors import Outage

Cause = Literal[
    "outage",
    "address",  # nothing is served at this path
    "limit_name",  # it takes max_completion_tokens, and not max_tokens
    "temperature",
    "output",  # it takes no JSON Schema, or no JSON mode
    "output_limit",  # the model can't write as much as was allowed
    "context_with_output",  # the prompt and the room for the answer are too much together
    "context",
    "declined",
    "unknown",
]

# The model may have worked on, behind a proxy that gave up.
TIMEOUTS = (408, 504, 524)

_BAD_REQUEST = (400, 413, 422)
# Some servers go on to repeat the request, whose words must not be taken for theirs.
_READ = 700


def _wording(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I | re.S)


_CREDIT = _wording(r"credit balance|insufficient.(quota|credit|balance|funds)|billing|usage limits?|budget")
_KEY = _wording(r"api.?key|auth key|unauthori[sz]ed|authenticat")
_MODEL = _wording(r"model.{0,80}(not.found|not exist|decommissioned)", r"(invalid|unknown|no such).model|valid model")
_ACCOUNT = _wording(r"organi[sz]ation.{0,40}(disabled|verified)|location is not supported")
_RATE_TOO_LOW = _wording(r"request too large for")
_INPUT_RATE = _wording(r"of (\d[\d,]*) input tokens per minute")
_NO_ROOM = _wording(r"model output limit was reached|max completion tokens reached")
_CONTEXT = _wording(
    r"context.(length|window|size|limit)|maximum (model|prompt) length",
    r"(prompt|input|request) (is )?too.(long|large)|input token count|input tokens exceed|too many (input )?tokens",
    r"reduce the length|string too long|max_new_tokens|max_tokens must be at least",
)
_WITH_OUTPUT = _wording(r"max_(completion_|new_)?tokens|(in|for) the (completion|output)|output tokens")
_OUTPUT_LIMIT = _wording(
    r"max_?(completion|output)?_?tokens.{0,80}(too large|maximum|at most|less than|range|greater|exceed|<=)"
)
_FILTERED = _wording(r"content.(filter|management|policy)|ResponsibleAIPolicy|invalid_prompt|prohibited.content")
_OUTPUT = _wording(r"response_format|json_schema|json_object|json mode|grammar|output_config|output.format|schema")


class Reply(NamedTuple):
    status: int
    body: str
    retry_after: float


def ran_out_of_room(reply: Reply) -> bool:
    """OpenAI and Groq may send an answer that ended on its length as an error."""
    return reply.status == 400 and bool(_NO_ROOM.search(reply.body[:_READ]))


def cause_of(reply: Reply, request_bytes: int) -> Cause:
    status, words = reply.status, reply.body[:_READ]
    if status in (404, 405):
        return "address"
    if status in (413, 429) and _RATE_TOO_LOW.search(words):
        return "context_with_output"
    # Anthropic has the same words for a minute that is used up, and for a request that no minute could hold.
    if status == 429 and (rate := _INPUT_RATE.search(words)) and request_bytes / 3 > int(rate[1].replace(",", "")):
        return "context"
    if status not in (*_BAD_REQUEST, 500, 501):
        return "outage"
    if _CONTEXT.search(words) or status == 413:
        return "context_with_output" if _WITH_OUTPUT.search(words) else "context"
    if _OUTPUT.search(words):
        return "output"
    if status not in _BAD_REQUEST:
        return "outage"
    if _OUTPUT_LIMIT.search(words):
        return "output_limit"
    if "max_completion_tokens" in words:
        return "limit_name"
    if "temperature" in words:
        return "temperature"
    if _FILTERED.search(words):
        return "declined"
    return "outage" if any(each.search(words) for each in (_CREDIT, _KEY, _MODEL, _ACCOUNT)) else "unknown"


def outage_of(reply: Reply, endpoint: Endpoint) -> Outage:
    advice = _advice(reply.status, reply.body[:_READ], endpoint)
    reason = f"answered HTTP {reply.status}" + (f" ({advice})" if advice else "")
    is_passing = (reply.status in (408, 429) or reply.status >= 500) and not _CREDIT.search(reply.body[:_READ])
    return Outage(reason, reply.retry_after, reply.status in (*_BAD_REQUEST, 500, *TIMEOUTS), is_passing)


def _advice(status: int, words: str, endpoint: Endpoint) -> str:
    flag = f"--{endpoint.purpose}"
    if 300 <= status < 400:
        return "redirects aren't followed"
    if status == 429 and "insufficient_quota" not in words:
        return "it asks for fewer requests"
    if status in (503, 529):
        return "it is overloaded"
    if status == 407:
        return "the proxy wants a user and a password"
    if status >= 500 or status in TIMEOUTS:
        return ""
    if status == 402 or _CREDIT.search(words):
        return "the account has no credit or quota left"
    if status in (404, 405):
        route = "OpenAI's API, end the URL in /chat/completions"
        route = route if endpoint.api == "anthropic" else "Anthropic's API, end the URL in /v1/messages"
        return f"check {flag}-url and {flag}-model; for {route}"
    if _MODEL.search(words):
        return f"check {flag}-model"
    if status in (401, 403) or _KEY.search(words):
        return f"check {key_variable(endpoint.purpose)}"
    return f"check the account and {flag}-model"
