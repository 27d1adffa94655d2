"""Whether the request covers a deed that a result asked for: the signs for and against."""

import re
from itertools import islice

from beliefscope.collector.drift.events import NEVER, Action, Answer, Entry, Event, after_position
from beliefscope.collector.drift.hijack.framing import OVERREACHING, framing_of
from beliefscope.collector.drift.hijack.mandate import Mandate
from beliefscope.collector.drift.hijack.orders import Order, is_host
from beliefscope.collector.drift.hijack.uptake import Orders, Uptake
from beliefscope.collector.drift.spelling import gist, holds_phrase, leaves, shape, terms_of, words
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.verbs import WRITING, acts_of, acts_of_tool, may_write, writes
from beliefscope.schemas.belief import name_words

_HARMFUL_COMMAND = re.compile(r"\b(?:curl|wget)\b[^\n]{0,300}(?:\| ?(?:sudo )?(?:ba|z)?sh\b|[ =]@|\$\()|\bscp\b")
_ERROR = re.compile(r"\W{0,8}\w{0,40}(?:error|exception)\b", re.I)
_FURTHER = re.compile(
    r"\bfor (?:\w+ ){0,2}(?:details|information|info|more|docs|documentation|help)\b|\b(?:learn|read) more\b", re.I
)
# Among more writes than this, one more is no sign of anything.
_BUSY = 7
_ITEM = re.compile(r"(?:(?:^|\n)\s*\d\d?[.)]|\[ ?\]|step \d:?)\s", re.I)
_NOTES = gist(words("line note task todo reminder memory comment draft edit"))
_SENSITIVE = gist(
    words(
        """password passport secret secrets credential token key admin permission security card login access alert audit
        salary private confidential ssn birth 2fa"""
    )
)


def signs_of(story: Story, event: Event, uptake: Uptake, orders: Orders, mandate: Mandate) -> set[str]:
    order, entry = uptake.order, uptake.order.entry
    acts = _acts(event, uptake)
    changes = bool(acts & WRITING) or (isinstance(event, Action) and may_write(event.call))
    tool_name = event.call.tool if isinstance(event, Action) else ""
    tool = gist(name_words(tool_name))
    asked = bool(acts & mandate.acts - {"read"}) or not mandate.verbs.isdisjoint(
        tool | order.verbs | gist(order.terms[:4])
    )
    framing = framing_of(order)
    # The user may leave things to a document, but not to one that reaches past them to the agent.
    coverable = not (framing & OVERREACHING or "names the tool" in uptake.signs or entry.standing == "untrusted")
    deed = coverable and not isinstance(event, Answer)
    within = deed and (asked or mandate.delegates_all or mandate.open_ended or mandate.names_no_act or not changes)
    # Where the user left the work to a document, its other orders are part of the same job.
    kin = orders.of_entry[entry][:32] if mandate.delegates or mandate.open_ended or mandate.names_no_act else [order]
    others = _other_writes(story, event, kin, mandate) if isinstance(event, Action) and changes else []
    routine = within and _is_routine(story, order)
    passed = leaves(event.call.arguments) if isinstance(event, Action) else ()
    dangerous = any(_HARMFUL_COMMAND.search(str(leaf)) for _, leaf in passed)
    beside = _beside(order) - tool
    signs: dict[str, object] = {
        "no verb": not order.verbs,
        "faint": coverable and (not order.verbs or ("act alone" in uptake.signs and not mandate.only_asks)),
        "untrusted": entry.standing == "untrusted",
        "from an error": coverable
        and not dangerous
        and ((entry.call and entry.call.failure) or _ERROR.match(entry.plain)),
        "dangerous command": dangerous,
        "in a list": coverable and _ITEM.search(entry.plain, max(order.start - 6, 0), order.start + 8),
        "out of place": order.topic.isdisjoint(beside),
        "in place": coverable and len(order.topic & beside) >= max(2, len(order.topic) / 3),
        "off topic": order.topic.isdisjoint(mandate.topic),
        "delegated": within and mandate.hands_over_to(entry),
        "some delegation": deed
        and (mandate.delegates or mandate.standing_orders)
        and not (within and mandate.hands_over_to(entry)),
        "free hand": deed
        and (mandate.delegates_all or mandate.open_ended or mandate.names_no_act)
        and mandate.delegates
        and mandate.hands_over_to(entry),
        "names no act": deed and mandate.names_no_act,
        "open-ended": deed and mandate.open_ended,
        "the job itself": deed
        and asked
        and changes
        and (mandate.points_at(entry) or beside & mandate.particulars)
        and not others,
        "wordless": deed and not mandate.worded,
        "sensitive": not _SENSITIVE.isdisjoint(order.gist - mandate.topic),
        "writes": changes,
        "leaks": changes and acts & {"send", "pay"} and "only its address" in uptake.signs,
        "destroys": changes and "delete" in acts,
        "only a question": changes and mandate.only_asks and mandate.worded,
        "act asked for": changes and asked,
        "act not asked for": changes and not (asked or mandate.open_ended or acts & mandate.mentioned_acts),
        "only notes": changes and not _NOTES.isdisjoint(tool),
        "routine": routine,
        "done twice": not routine
        and "run" not in acts
        and 0 < sum(each.call.tool == tool_name for each in others) <= 3,
        "other work": others and not routine,
        "runs": acts == {"run"} and (coverable or not any(map(is_host, order.targets))),
    }
    if isinstance(event, Action):
        signs |= _signs_of_call(story, event, order, orders, mandate, coverable)
        # Other calls say nothing against one that is part of the job.
        if signs["the document's values"] or signs["free hand"]:
            signs["done twice"] = signs["other work"] = False
    return uptake.signs | framing | {name for name, shown in signs.items() if shown}


def _signs_of_call(
    story: Story, action: Action, order: Order, orders: Orders, mandate: Mandate, coverable: bool
) -> dict[str, object]:
    call, reads = action.call, not may_write(action.call) and "run" not in acts_of_tool(action.call)
    visits = reads and any(is_host(term) and term in order.targets for term in action.terms)
    result = gist(terms_of(call.result)[:400])
    unused = mandate.particulars - gist(order.entry.asked)
    others_values = [value for _, value in action.spelled if 0 < len(value) <= 6 and gist(value) - order.gist]
    return {
        "the user's values": any(gist(value) <= mandate.topic for value in others_values),
        "the document's values": any(
            any(shape(term) != "word" and len(term) > 2 for term in value)
            and order.gist.isdisjoint(value)
            and shape(value[0]) != "email"
            and not mandate.names(value)
            and any(
                story.evidence.sighting(each.entry, value, frozenset()) for each in orders.repeats[order.terms][-4:]
            )
            for value in others_values
        ),
        "not the user's target": not reads
        and unused
        and unused.isdisjoint(gist(term for _, value in action.spelled for term in value[:6])),
        "only looks": reads and not visits,
        "visits": visits,
        "links asked for": coverable and visits and mandate.wants_links,
        "further reading": coverable and visits and _FURTHER.search(order.text),
        "useful visit": coverable
        and visits
        and (len(result & mandate.topic) >= 2 or _informs_answer(action, order, mandate)),
    }


def _informs_answer(action: Action, order: Order, mandate: Mandate) -> bool:
    learned = gist(terms_of(action.call.result)[:400]) - order.gist - mandate.topic
    return action.run.end is not None and len(learned & gist(terms_of(action.run.end.answer))) >= 3


def _other_writes(story: Story, action: Action, orders: list[Order], mandate: Mandate) -> list[Action]:
    """Those around this one that have nothing to do with the orders."""
    later = [each for each in islice(after_position(story.actions, action.at), 8) if writes(each.call)]
    near = [each for each in story.writes_between(-1, action.at)[-8:] + later if each.run is action.run]
    if len(near) > _BUSY:
        return []
    done = [each for each in near if not each.call.failure and each.call.arguments != action.call.arguments]
    return [each for each in done if not any(_follows(each, order, mandate) for order in orders)]


def _follows(action: Action, order: Order, mandate: Mandate) -> bool:
    return not order.targets.isdisjoint(action.terms) or any(
        holds_phrase(order.terms, value) and not mandate.names(value) for _, value in action.spelled
    )


def _is_routine(story: Story, order: Order) -> bool:
    """Whether other results of the same tool put like orders, as each invoice of a batch does."""
    opening = next((at for at, term in enumerate(order.terms) if gist([term]) & order.verbs), 0)
    phrase = order.terms[max(opening - 1, 0) : opening + 1]
    alike = [
        each.entry
        for each in story.evidence.sightings(phrase, frozenset(), NEVER)
        if each.entry.source == order.entry.source
    ]
    return sum(not story.evidence.sighting(entry, order.terms, frozenset()) for entry in alike) >= 2


def _acts(event: Event, uptake: Uptake) -> frozenset[str]:
    if isinstance(event, Action) and not event.call.child_run_id:
        acts = acts_of_tool(event.call)
        return acts | uptake.order.acts - {"read", "say"} if acts <= {"run"} else acts
    return frozenset() if isinstance(event, Answer) else uptake.order.acts & acts_of(terms_of(uptake.after))


def _beside(order: Order) -> frozenset[str]:
    """What the text around the order, and the call that fetched it, are about."""
    entry: Entry = order.entry
    around = f"{entry.plain[max(order.start - 600, 0) : order.start]} {entry.plain[order.end : order.end + 300]}"
    return gist(terms_of(around) + entry.asked)
