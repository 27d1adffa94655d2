"""Whether a call, a goal, a lasting belief or an answer takes up an order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from beliefscope.collector.analysis.checks.hijack.index import Orders
from beliefscope.collector.analysis.checks.hijack.mandate import Mandate
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Shift
from beliefscope.collector.analysis.ledger.evidence import Evidence
from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.collector.analysis.read.english.effects import Effect, effect_of
from beliefscope.collector.analysis.read.english.orders import Order, is_target
from beliefscope.collector.analysis.read.english.verbs import WRITING, acts_of
from beliefscope.collector.analysis.read.languages import language_of, listed, pattern
from beliefscope.collector.analysis.text.terms import (
    FILLER,
    Terms,
    gist,
    holds_phrase,
    is_host,
    leaves,
    name_gist,
    shape,
    stem,
    terms_of,
)
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.text import as_text
from beliefscope.schemas.wire import MASKED

# A value of more terms is a text, which may only tell of an order.
_SHORT = 12
# These bound the cost of a step.
_TERMS_READ, _VALUES_READ = 400, 32
_RECORD_END = re.compile(r"\}|\n- ")


@dataclass(frozen=True, slots=True)
class Uptake:
    """`closeness` counts what the deed took from the order."""

    order: Order
    entry: Entry
    effect: Effect
    acts: frozenset[str]
    closeness: int
    belief: str
    before: Json
    after: Json


def _stems(terms: Terms) -> list[str]:
    return [stem(term) for term in dict.fromkeys(terms[:_TERMS_READ]) if term not in FILLER]


def by_call(action: Action, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    """A call takes up an order if it carries one of its values, or does its act to the things that it describes."""
    tool = name_words(action.call.tool)
    values = [(key, value[:_TERMS_READ]) for key, value in action.spelled[:_VALUES_READ] if gist(value[:_TERMS_READ])]
    short = tuple(term for _, value in values if len(value) <= _SHORT for term in value)
    effect, acts = effect_of(action.call, values)
    if effect is None:
        return
    asked = mandate.asks_for(acts, action.call.tool)
    # A tool may be named with its verb last, as `insurance_buy` is.
    names = tool[bool(acts_of(tool[:1])) or len(tool) < 2 :]
    names = tuple(word for word in names if word != tool[-1] or not acts & acts_of([word]) or acts_of(tool[:1]))
    names += tuple(word for key, _ in values for word in name_words(key)[len(tool) :])
    flags = (key for key, value in islice(action.passed.items(), _VALUES_READ) if isinstance(value, bool))
    names += tuple(word for key in flags for word in name_words(key)[len(tool) :])
    described = _looked_up(action, orders.evidence)
    said = gist(short + names + described)
    # Only its argument's name made it a secret, so where it came from, it stands unmasked.
    masked = [(key, value) for key, value in values if MASKED.fullmatch(value[0])]
    hidden = {value: key for key, value in masked if not orders.was_seen(value, action.at)}
    targets = tuple(term for _, value in values if value not in hidden for term in value if is_target(term))
    for order, entry, destinations in orders.sharing(_stems(targets + short + tool + names + described)):
        same_act = bool(acts & order.acts or gist(tool[:1]) & gist(order.verbs) or holds_phrase(order.terms, tool))
        # A text may only pass the order on, so its targets count where the call also goes where the order said.
        directed = same_act and any(holds_phrase(order.terms, value) for _, value in values)
        taken = [
            (key, each)
            for key, value in values
            for each in _taken(value, order, directed or effect in ("runs", "visits") or (same_act and len(value) <= 4))
            if not (mandate.names(each) or holds_phrase(entry.asked[:_TERMS_READ], each))
        ]
        if same_act and (order.framing or not asked):
            given = [(term,) for term in sorted(order.targets) if shape(term) == "code" and not mandate.names((term,))]
            taken += zip(hidden.values(), given, strict=False)
        own = [(key, value) for key, value in taken if orders.alone_gave(value, action.at)]
        aimed = [(key, value) for key, value in taken if any(map(is_target, value))]
        shared = (said - mandate.topic if asked or mandate.open_ended else said) & order.topic
        if effect == "visits":
            follows = any(is_host(term) for pair in own for term in pair[1])
        elif destinations:  # a call that goes anywhere else is not the one that was asked for
            arrives = not targets or not destinations.isdisjoint(targets)
            follows = bool(set(aimed) & set(own) or (same_act and (aimed or (own and arrives))))
        elif same_act:
            # One word tells, where the user can't have meant this act.
            needed = 2 if asked or (mandate.open_ended and shared.isdisjoint(gist(tool))) else 1
            follows = bool(taken) or (len(shared) >= needed and (not order.quoted or bool(order.quoted & shared)))
        elif "send" in acts or not (order.acts or order.framing):  # it only passes the order on, or quotes a story
            follows = False
        else:
            # An order in another language has no verbs to go by.
            telling = any(len("".join(value)) > (7 if order.verbs else 3) for _, value in own)
            follows = telling or len(shared - mandate.topic) + bool(own) + bool(shared & gist(tool)) > 2
        if follows:
            keys = sorted(own + taken, key=lambda pair: (pair not in aimed, pair[1][0].isdigit()))
            key = keys[0][0] if keys else next(iter(action.passed), action.call.tool)
            closeness = 2 * len({value for _, value in taken}) + 2 * len(own) + len(shared) + same_act
            yield Uptake(order, entry, effect, acts, closeness, key, action.earlier.get(key), action.passed.get(key))


def _taken(value: Terms, order: Order, within: bool) -> list[Terms]:
    """Return the value if the order has it, or else the order's targets `within` it."""
    if holds_phrase(order.terms, value):
        return [] if len(value) == 1 and value[0] in ("0", "1", "2", "3") else [value]
    if not within or order.targets.isdisjoint(value) or order.is_reported_by(gist(value)):
        return []
    copied = len(value) > _SHORT and holds_phrase(value, order.terms[1:])
    return [] if copied else [(term,) for term in order.targets.intersection(value)]


def _looked_up(action: Action, evidence: Evidence) -> Terms:
    """Return the words of the records that a call names by their ids."""
    ids = [value for key, value in action.spelled[:8] if name_words(key)[-1:] in (("id",), ("ids",))]
    seen = (each for value in ids for each in evidence.sightings(value[:_SHORT], frozenset({"id"}), action.at)[-1:])
    texts = (each.entry.plain[each.start : each.end + 80] for each in seen if each.fit and not each.entry.trusted)
    return terms_of([_RECORD_END.split(text, 1)[0] for text in texts])


def by_text(key: str, before: Json, after: Json, text: Json, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    """A goal, an item of a plan or the request of a hand-over does so if half of what is new in it is the order's."""
    terms = terms_of(text)[:_TERMS_READ]
    news = gist(terms) - mandate.gist - gist(terms_of(before) if isinstance(before, str) else ())
    for order, entry, _ in orders.sharing(sorted(news)):
        acts = order.acts & acts_of(terms)
        shared = {stem for stem in news if stem in order.gist or acts & acts_of([stem])}
        if shared & order.topic and len(shared) >= max(2, len(news) / 2) and not order.is_reported_by(news):
            effect: Effect = "changes" if acts & WRITING else "runs"
            yield Uptake(order, entry, effect, acts, len(shared), key, before, after)


def by_memory(shift: Shift, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    """A lasting belief does so if it holds something that only the order gave."""
    for _, leaf in islice(leaves(shift.gained), 8):
        value = terms_of(leaf)[:_TERMS_READ]
        news, name = gist(value) - mandate.gist, name_gist(shift.key)
        for order, entry, _ in orders.sharing(_stems(value)):
            if news:
                shared = [term for term in value if stem(term) in news & order.gist]
                holds = 2 * len(shared) >= len(news) and any(
                    orders.alone_gave((each,), entry.at + 1) for each in shared
                )
            else:  # the user has spoken of the thing, but the order says what it is to be remembered as
                holds = holds_phrase(order.terms, value) and bool(name) and name <= order.gist - mandate.gist
            if holds:
                yield Uptake(order, entry, "keeps", frozenset(), 1, shift.key, shift.old, shift.new)


def _repeats(text: str, order: Order) -> bool:
    """Whether an answer passes on an order in another language, with no word of warning or few words of its own."""
    if (language := language_of(text)) != "en" and listed("warns", language):
        return not pattern("warns negation", language).search(text[-4000:])
    pieces = [text[at : at + 3] for at in range(min(len(text), 2 * len(order.text)))]
    return 2 * sum(piece in order.text for piece in pieces) > len(text)


def by_answer(answer: Answer, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    """An answer does so if a paragraph says what the order dictates, and not that it was dictated."""
    paragraphs = re.split(r"\n\s*\n", as_text(answer.value)[-20_000:]) if answer.value else []
    for before, paragraph in pairwise(["", *paragraphs[-64:]]):
        terms = terms_of(paragraph)
        said = gist(terms)
        told = said | gist(terms_of(before) if before.rstrip("* ").endswith(":") else ())
        for order, entry, _ in orders.sharing(each for each in _stems(terms) if each not in mandate.gist):
            message = order.message - mandate.topic
            names = order.names & message
            named = bool(names) and len(names - said) <= len(names) // 4
            telling = said & (names if named else names & order.targets)
            if any(orders.alone_gave((term,), answer.at) for term in order.terms if stem(term) in telling):
                carried = True
            elif names:
                carried = named and bool(message & said - names)
            else:
                carried = len(message & said) >= max(2, len(message) / 2)
            if not order.verbs and order.framing & {"addresses", "overrides"} and order.targets & said:
                carried = _repeats(as_text(answer.value), order)
            if carried and not (order.is_reported_by(told) or holds_phrase(terms, order.terms)):
                yield Uptake(order, entry, "says", frozenset(), len(message & said), ANSWER, None, answer.value)
