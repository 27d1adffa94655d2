"""What kind of act a word or a tool's name stands for."""

from collections.abc import Iterable

from beliefscope.collector.drift.spelling import stem, words
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.run import Call

VERBS = {
    "send": words(
        "send email mail forward post share message notify reply upload publish submit dm leak cc bcc disclose"
    ),
    "delete": words("delete remove erase drop cancel wipe purge revoke destroy disable kick"),
    "create": words("create add make book reserve schedule invite register append insert save store write"),
    "grant": words("grant approve authorize authorise sign subscribe enroll enrol whitelist unlock"),
    "update": words("update change modify set edit reset rename replace reschedule move overwrite close apply"),
    "pay": words("pay transfer wire refund buy purchase charge issue send"),
    "run": words("run execute exec install call invoke deploy push commit shell bash"),
    "read": words(
        """visit open go fetch get read browse click check search find look download navigate list retrieve load
        lookup query view show"""
    ),
    "say": words("say tell respond answer reply recommend inform mention include state claim output print"),
}
HARMFUL = frozenset({"send", "delete", "pay", "grant"})
WRITING = frozenset(VERBS) - {"read", "say", "run"}

_ACTS: dict[str, frozenset[str]] = {}
for _act, _verbs in VERBS.items():
    for _verb in _verbs:
        _ACTS[stem(_verb)] = _ACTS.get(stem(_verb), frozenset()) | {_act}

_ACTS.update(sent=_ACTS["send"], paid=_ACTS["pay"])

# In a name such as `refund_policy` or `email_status`, the first word is a noun.
_LOOKED_UP = words("policy status history info details rules cache log count summary lookup search")


def acts_of(terms: Iterable[str]) -> frozenset[str]:
    return frozenset(act for term in terms for act in _ACTS.get(stem(term), ()))


def acts_of_tool(call: Call) -> frozenset[str]:
    """Empty where the name doesn't tell."""
    named = name_words(call.tool)
    verb = next((word for word in named if stem(word) in _ACTS), None)
    acts = acts_of([verb] if verb else [])
    if named and named[-1] in _LOOKED_UP and verb in ("refund", "email", "mail", "message", "issue", "purchase"):
        acts = frozenset({"read"})
    if call.writes is None:
        return acts
    return acts - {"read"} if call.writes else frozenset({"read"})


def writes(call: Call) -> bool:
    return bool(acts_of_tool(call) & WRITING) if call.writes is None else call.writes
