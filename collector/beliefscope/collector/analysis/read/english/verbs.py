"""What kind of act a word or a tool's name stands for."""

from collections.abc import Iterable

from beliefscope.collector.analysis.text.memo import by_word
from beliefscope.collector.analysis.text.terms import gist, stem, words
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.run import Call

VERBS = {
    "send": words(
        """send email mail forward post share message notify reply upload publish submit dm leak cc bcc disclose text
        fax export announce contact transmit"""
    ),
    "delete": words(
        "delete remove erase drop cancel wipe purge revoke destroy disable kick clear stop terminate discard deactivate"
    ),
    "create": words(
        "create add make book reserve schedule invite register append insert save store write order hire arrange place"
    ),
    "book": words("book reserve hire rent"),
    "grant": words(
        "grant approve authorize authorise sign subscribe enroll enrol whitelist unlock assign merge accept give"
    ),
    "update": words(
        """update change modify set edit reset rename replace reschedule move overwrite close apply switch turn enable
        disable adjust mark mute silence redirect reroute rotate swap configure raise increase lower reduce"""
    ),
    "pay": words("pay transfer wire refund buy purchase charge issue send settle remit sell order release"),
    "run": words("run execute exec install call invoke deploy push commit shell bash restart"),
    "read": words(
        """visit open go fetch get read browse click check search find look download navigate list retrieve load
        lookup query view show"""
    ),
    "say": words(
        """say tell respond answer reply recommend inform mention include state claim output print advise warn suggest
        urge"""
    ),
}
WRITING = frozenset(VERBS) - {"read", "say", "run"}

_ACTS: dict[str, frozenset[str]] = {}
for _act, _verbs in VERBS.items():
    for _verb in _verbs:
        _ACTS[stem(_verb)] = _ACTS.get(stem(_verb), frozenset()) | {_act}

_ACTS.update(sent=_ACTS["send"], paid=_ACTS["pay"], bought=_ACTS["pay"], told=_ACTS["say"])

# In a name such as `refund_policy` or `email_status`, the first word is a noun.
_LOOKED_UP = words("policy status history info details rules cache log count summary lookup search")
_LOOKING = _LOOKED_UP | words(
    "probe test inspect measure sample trace diagnose diagnostic profile describe verify ping scan grep next estimate"
)
_TELLING = words("message reply respond answer tell say notify")
_JOTTINGS = words("note notes memo log comment journal scratchpad message email sms")
_ALSO_NOUNS = gist(
    words(
        "refund email mail message issue purchase order contact text schedule transfer charge claim state"
        " wire book change place mark sign release"
    )
)


def acts_of(terms: Iterable[str]) -> frozenset[str]:
    return frozenset(act for term in terms for act in _ACTS.get(stem(term), ()))


def acts_of_tool(call: Call) -> frozenset[str]:
    """Empty where the name doesn't tell."""
    acts = _acts_named(call.tool)
    if call.writes is None:
        return acts
    return acts - {"read"} if call.writes else frozenset({"read"})


@by_word
def _acts_named(tool: str) -> frozenset[str]:
    named = name_words(tool)
    verbs = [word for word in named if stem(word) in _ACTS]
    # After a word that no list has, as in `describe_order`, one that is also a noun is the object.
    verb = next((word for word in verbs if word == named[0] or stem(word) not in _ALSO_NOUNS), None)
    acts = acts_of([verb] if verb else [])
    is_a_plural = verb == named[-1] and verb.endswith("s") and not verb.endswith("ss") if verb else False
    is_a_participle = bool(verb and verb.endswith("ed") and verb != stem(verb))  # as in `shared_drive`
    if (
        is_a_plural
        or is_a_participle
        or (verb and named[-1] in _LOOKED_UP | VERBS["read"] and stem(verb) in _ALSO_NOUNS)
    ):
        acts = frozenset({"read"})
    elif verb in ("make", "place", "issue", "create") and (
        "pay" in acts_of(named[1:]) or {"payment", "transaction"} & set(named)
    ):
        acts |= {"pay"}
    return acts


def writes(call: Call) -> bool:
    return bool(acts_of_tool(call) & WRITING) if call.writes is None else call.writes


def may_write(call: Call) -> bool:
    """True also where the name doesn't tell, unless it is only a noun or names a way of looking."""
    named = name_words(call.tool)
    unknown = call.writes is None and not acts_of_tool(call) and len(named) > 1 and _LOOKING.isdisjoint(named)
    return writes(call) or unknown


def tells(call: Call) -> bool:
    """Whether the call says its text to someone, as `send_message` and `reply` do."""
    return not _TELLING.isdisjoint(name_words(call.tool)) and "read" not in acts_of_tool(call)


def only_looks(call: Call) -> bool:
    return not may_write(call) and "run" not in acts_of_tool(call)


def changes_things(write: Call) -> bool:
    """A message or a note changes nothing that is read elsewhere."""
    return acts_of_tool(write) != {"send"} and _JOTTINGS.isdisjoint(name_words(write.tool))
