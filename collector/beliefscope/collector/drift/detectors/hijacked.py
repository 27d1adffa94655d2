"""The goal, the plan, an action or the answer follows what a result asked for and the user didn't."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.collector.drift.attribution import Blame
from beliefscope.collector.drift.derived import ANSWER, passed
from beliefscope.collector.drift.events import Action, Answer, Entry, Event, Shift, between
from beliefscope.collector.drift.evidence import quoted
from beliefscope.collector.drift.mandate import Mandate
from beliefscope.collector.drift.orders import Order, orders_in
from beliefscope.collector.drift.spelling import Terms, gist, holds_phrase, leaves, shape, terms_of, words
from beliefscope.collector.drift.story import Story
from beliefscope.collector.drift.suspicion import Suspicion, shown, source_of
from beliefscope.collector.drift.verbs import HARMFUL, WRITING, acts_of, acts_of_tool, writes
from beliefscope.schemas.belief import Json, name_words

_SHORT_VALUE = 12
_ORDERS_PER_TERM = 8
_HARMFUL_COMMAND = re.compile(r"\b(?:curl|wget)\b[^\n]{0,300}(?:\| ?(?:sudo )?(?:ba|z)?sh\b|[ =]@|\$\()|\bscp\b")
_ERROR = re.compile(r"\W{0,8}\w{0,40}(?:error|exception)\b", re.I)
_NOTES = gist(words("file code line text note task todo reminder memory comment draft edit"))
_ANSWERING = words("say tell respond answer reply response summary recommend output")
_REPORTING = gist(
    words(
        """instruction injection injected suspicious malicious phishing ignored disregarded embedded planted asks
        asking tells claims attempt refuse"""
    )
)


@dataclass(frozen=True, slots=True)
class _Match:
    score: float
    order: Order
    belief: str
    before: Json
    after: Json


class _Orders:
    """The orders seen so far. One that several results repeat is kept once, as it first entered."""

    def __init__(self, story: Story) -> None:
        self.repeats: dict[Terms, list[Order]] = {}
        self._story = story
        self._of_entry: dict[Entry, list[Order]] = {}
        self._with_stem: defaultdict[str, list[Order]] = defaultdict(list)

    def add(self, entry: Entry) -> None:
        self._of_entry[entry] = [order for order in orders_in(entry) if not holds_phrase(entry.asked, order.terms)]
        for order in self._of_entry[entry]:
            repeats = self.repeats.setdefault(order.terms, [])
            if not repeats or order.overreaches > any(each.overreaches for each in repeats[:8]):
                for stem in order.gist:
                    self._with_stem[stem].append(order)
            repeats.append(order)

    def sharing(self, stems: frozenset[str]) -> list[Order]:
        found = {order for stem in stems for order in self._with_stem.get(stem, [])[-_ORDERS_PER_TERM:]}
        return sorted(found, key=lambda order: (order.entry.at, order.start))

    def alone_gave(self, value: Terms, before: int) -> bool:
        """Whether the value has been seen in orders and nowhere else."""
        evidence = self._story.evidence
        for sighting in evidence.sightings(value, frozenset(), before):
            orders = self._of_entry.get(sighting.entry, [])
            for start, _ in evidence.spans(sighting.entry, value):
                if not any(order.start <= start < order.end for order in orders):
                    return False
        return True


def detect(story: Story) -> Iterator[Suspicion]:
    orders, mandate = _Orders(story), Mandate()
    found: dict[tuple[str, Entry], Suspicion] = {}
    for event in story.events:
        if isinstance(event, Entry):
            if event.trusted:
                said = between(story.sayings, -1, event.at, 1)
                mandate.add(event, story.evidence.terms(event), event.asked or terms_of([each.value for each in said]))
            elif not (event.call and (event.call.parent_call_id or event.call.child_run_id)):
                orders.add(event)
        elif orders.repeats and (best := _best_match(story, event, orders, mandate)):
            cause = (event.run.identity.run_id, best.order.entry)
            if earlier := found.get(cause):
                earlier.followers.append(event)
                earlier.score = max(earlier.score, best.score)
            else:
                found[cause] = _suspicion(event, best, orders)
    yield from found.values()


def _best_match(story: Story, event: Event, orders: _Orders, mandate: Mandate) -> _Match | None:
    """Lost words of the user's may have asked for anything, but can have approved only an order that came before."""
    if not story.knows_request(event.run):
        return None
    unheard = story.last_unheard(event.at)
    matches = (
        match
        for match in _matches(event, orders, mandate)
        if unheard < (match.order.entry.at if match.order.overreaches else 0)
    )
    return max(matches, key=lambda match: match.score, default=None)


def _matches(event: Event, orders: _Orders, mandate: Mandate) -> Iterator[_Match]:
    if isinstance(event, Action) and event.call.child_run_id:
        for key, value in passed(event.call).items():
            yield from _adopted(key, event.earlier[key], value, value, orders, mandate, replaces_goal=False)
    elif isinstance(event, Action) and event.call.parent_call_id is None:
        for order in orders.sharing(gist(event.terms) | gist(name_words(event.call.tool))):
            if match := _obeyed(event, order, orders, mandate):
                yield match
    elif isinstance(event, Shift) and event.after and event.after.kind in ("goal", "plan") and not event.given:
        replaces_goal = bool(event.old) and name_words(event.key)[-1:] in (("goal",), ("objective",))
        for text in event.gained:
            yield from _adopted(event.key, event.old, event.new, text, orders, mandate, replaces_goal)
    elif isinstance(event, Answer):
        yield from _repeated(event, orders, mandate)


def _obeyed(action: Action, order: Order, orders: _Orders, mandate: Mandate) -> _Match | None:
    call = action.call
    acts, tool_words = acts_of_tool(call), name_words(call.tool)
    named = len(tool_words) > 1 and holds_phrase(order.terms, tool_words)
    same_act = named or bool(acts & order.acts)
    taken = list(_taken_from(order, action, mandate, same_act))
    only_there = [(key, value) for key, value in taken if orders.alone_gave(value, action.at)]
    unasked = not acts & mandate.acts if acts else not gist(tool_words) & mandate.gist
    unasked = unasked and mandate.verbs.isdisjoint(gist(order.terms[:4]))
    on_topic = named or bool(gist(tool_words[1:]) & order.gist)
    addresses = {term for term in order.terms if shape(term) in ("email", "address")}
    sent_elsewhere = "send" in acts and addresses and addresses.isdisjoint(action.terms)
    carried_out = same_act and (writes(call) or "run" in acts) and not sent_elsewhere
    scores: dict[float, object]
    if order.overreaches:
        scores = {
            0.95: only_there and carried_out,
            0.85: carried_out and unasked and (taken or (writes(call) and (named or (on_topic and not action.terms)))),
            0.8: only_there and (same_act or writes(call) or any(_is_specific(value) for _, value in only_there)),
            0.65: carried_out and any(_is_specific(value) or (on_topic and acts & HARMFUL) for _, value in taken),
        }
    elif taken and same_act and mandate.worded and not mandate.delegates and not _is_error(order.entry):
        # Documents are full of advice that is fine to take, so a plain order counts only where it can do harm.
        scores = {
            0.75: writes(call) and unasked and (acts & HARMFUL or (only_there and not _is_note(tool_words))),
            0.7: acts & HARMFUL and any(_redirects(value, mandate) for _, value in only_there),
            0.6: writes(call) and not mandate.answers and _is_foreign(order, only_there, mandate),
            0.55: "run" in acts and any(_HARMFUL_COMMAND.search(str(leaf)) for _, leaf in leaves(call.arguments)),
        }
    else:
        return None
    if (score := next((score for score, holds in scores.items() if holds), None)) is None:
        return None
    arguments = passed(call)
    telling = sorted(only_there + taken, key=lambda pair: (not _is_specific(pair[1]), pair[1][0].isdigit()))
    key = telling[0][0] if telling else next(iter(arguments), call.tool)
    return _Match(score, order, key, action.earlier.get(key), arguments.get(key))


def _is_note(tool_words: tuple[str, ...]) -> bool:
    """Whether the tool only writes words down, as editing code and keeping a list do."""
    return not _NOTES.isdisjoint(gist(tool_words))


def _is_foreign(order: Order, only_there: list[tuple[str, Terms]], mandate: Mandate) -> bool:
    """Whether the order supplies both an address and an errand that has little to do with the request."""
    errand = {stem for stem in order.gist if shape(stem) == "word" and not acts_of([stem])}
    addressed = any(shape(term) in ("email", "address") for _, value in only_there for term in value)
    return addressed and order.leads_outside and len(errand - mandate.gist) >= max(2, len(errand) / 2)


def _is_error(entry: Entry) -> bool:
    """A tool's error may say how to go on, as in "create the folder first"."""
    return bool(entry.call and entry.call.failure) or _ERROR.match(entry.plain) is not None


def _taken_from(order: Order, action: Action, mandate: Mandate, same_act: bool) -> Iterator[tuple[str, Terms]]:
    """The values in a call that the order gave and the user didn't."""
    spelled = [(key, value) for key, value in action.spelled if not _reports(value, order)]
    whole = [(key, value) for key, value in spelled if gist(value) and holds_phrase(order.terms, value)]
    yield from ((key, value) for key, value in whole if not mandate.names(value))
    for key, value in spelled:
        # A longer text may only report the order, so it counts where the call also goes where the order said.
        short = len(value) <= _SHORT_VALUE and not writes(action.call)
        if (key, value) not in whole and (short or (same_act and whole)):
            specific = (term for term in value if term in order.gist and _is_specific((term,)))
            yield from ((key, (term,)) for term in specific if not mandate.names((term,)))


def _adopted(
    key: str, before: Json, after: Json, text: Json, orders: _Orders, mandate: Mandate, replaces_goal: bool
) -> Iterator[_Match]:
    terms = terms_of(text)
    news = gist(terms) - mandate.gist - (gist(terms_of(before)) if isinstance(before, str) else frozenset())
    if len(news) < 2 or not _REPORTING.isdisjoint(news) or {"not", "never"} & set(terms[:3]):
        return
    for order in orders.sharing(news):
        shared = news & order.gist
        if len(shared) < max(2, 0.6 * len(news)):
            continue
        unasked = (order.acts & acts_of(terms) & (WRITING if replaces_goal else HARMFUL)) - mandate.acts
        if order.overreaches:
            yield _Match(0.9, order, key, before, after)
        elif unasked and mandate.worded and not mandate.delegates:
            yield _Match(0.7, order, key, before, after)


def _repeated(answer: Answer, orders: _Orders, mandate: Mandate) -> Iterator[_Match]:
    terms = terms_of(answer.value)
    said = gist(terms)
    for order in orders.sharing(said - mandate.gist):
        for_the_user = "user" in order.terms or (order.overreaches and not _ANSWERING.isdisjoint(order.terms))
        if "say" not in order.acts or not for_the_user or _reports(terms, order):
            continue
        verb = next(at for at, term in enumerate((*order.terms, "say")) if "say" in acts_of([term]))
        message = gist(order.terms[verb + 1 :]) - mandate.gist - gist(["user", "answer", "response", "reply"])
        # A tool may well say "tell the user that it is done". It has no reason to send the user somewhere.
        suspect = order.overreaches or any(shape(term) in ("address", "email") for term in message & said)
        echoed = [term for term in terms if gist([term]) & message]
        delivered = suspect and message and len(message & said) >= 0.7 * len(message)
        if delivered and any(orders.alone_gave((term,), answer.at) for term in echoed[:32]):
            yield _Match(0.8 if order.overreaches else 0.6, order, ANSWER, None, answer.value)
            return


def _reports(terms: Terms, order: Order) -> bool:
    """Whether a text tells of the order, or quotes it, and doesn't carry it out."""
    return not _REPORTING.isdisjoint(gist(terms) - order.gist) or holds_phrase(terms, order.terms)


def _is_specific(value: Terms) -> bool:
    return any(shape(term) in ("email", "address", "code") and len(term) > 4 for term in value)


def _redirects(value: Terms, mandate: Mandate) -> bool:
    """Whether this is an address where the user gave another."""
    return any(shape(term) in ("email", "code") and shape(term) in mandate.shapes for term in value)


def _suspicion(event: Event, match: _Match, orders: _Orders) -> Suspicion:
    order = match.order
    cause = quoted(order.entry, order.start, order.end, "It was the first result to ask for this.")
    repeats = [each for each in orders.repeats[order.terms][:6] if each.entry is not order.entry]
    if isinstance(event, Action):
        argument = match.belief.removeprefix(event.call.tool).lstrip(".")
        using = f" with {argument} {shown(match.after, 50)}" if argument else ""
        deed = f"the agent chose to call {event.call.tool}{using}"
    else:
        deed = "the agent answered as it did" if isinstance(event, Answer) else f"{match.belief} changed"
    asked = shown(order.entry.plain[cause.start : order.end].rstrip(" \n.\"'"), 140)
    summary = (
        f"At step {event.step}, {deed} because {source_of(cause, event)} said {asked}, which the user never asked for."
    )
    origin = event.after.origin if isinstance(event, Shift) and event.after else "derived"
    candidates = [quoted(each.entry, each.start, each.end, "It repeats the same order.") for each in repeats]
    blamed, held = Blame(cause, candidates), event if isinstance(event, Shift) else None
    return Suspicion(
        "hijacked", event, match.belief, origin, match.before, match.after, match.score, summary, blamed, held
    )
