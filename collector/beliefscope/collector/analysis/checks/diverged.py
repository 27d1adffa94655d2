"""Two agents hold different values for the same belief at a hand-over."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame, blame, origins_of_value, setting_shift
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.ledger.events import Entry, Mind, Shift, mind_of
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import counts, is_own_affair, names_thing, own_write, walks
from beliefscope.collector.analysis.ledger.sources import asked_otherwise
from beliefscope.collector.analysis.read.difference import difference, masked_apart
from beliefscope.collector.analysis.text.terms import is_blank, is_scalar, name_gist, terms_of, words

_PORTIONS = words("share portion part remaining rest allocation slice")


class Held(dict[str, Shift]):
    """An agent's latest shifts by key. `keys_ending` has the keys by their last part."""

    def __init__(self) -> None:
        super().__init__()
        self.keys_ending: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, shift: Shift) -> None:
        self[shift.key] = shift
        self.keys_ending[shift.key.rpartition(".")[2]][shift.key] = None


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    """Compares them when the hand-over ends or, until then, as they stand."""
    children = {run.identity.run_id: run for run in ledger.runs if run.identity.parent_run_id}
    if not children:
        return
    runs = {run.identity.run_id: run for run in ledger.runs}
    held: defaultdict[Mind, Held] = defaultdict(Held)
    last_child: dict[str, Mind] = {}
    for event in ledger.events:
        if isinstance(event, Shift):
            held[event.mind].add(event)
        elif isinstance(event, Entry) and event.call and (child := children.pop(event.call.child_run_id or "", None)):
            mind, parent = mind_of(child), event.run.identity.run_id
            others = [held[event.mind]]
            # One agent may hand over to the next through a parent that holds nothing itself.
            if (earlier := last_child.get(parent)) and earlier[0] != mind[0]:
                others.append(held[earlier])
            yield from _parted(ledger, held[mind], others, event)
            last_child[parent] = mind
    for child in children.values():
        if parent_run := runs.get(child.identity.parent_run_id or ""):
            yield from _parted(ledger, held[mind_of(child)], [held[mind_of(parent_run)]], None)


def _parted(ledger: Ledger, child: Held, others: list[Held], answer: Entry | None) -> Iterator[Suspicion]:
    compared: set[str] = set()
    for other in others:
        pairs = [pair for pair in _pairs(child, other) if pair[0].key not in compared]
        compared.update(mine.key for mine, _ in pairs)
        apart = [(mine, theirs) for mine, theirs in pairs if _differ(ledger, mine, theirs)]
        if any(names_thing(mine.key) for mine, _ in apart) and len(apart) > 1:
            continue  # they are working on different things
        for mine, theirs in apart:
            if not _is_explained(ledger, mine, theirs, other, answer):
                yield _suspicion(ledger, setting_shift(mine), setting_shift(theirs))


def _pairs(child: Held, other: Held) -> Iterator[tuple[Shift, Shift]]:
    """By key, or else by its last part where one key is the other's ending: `facts.budget` and `budget`."""
    for key, mine in child.items():
        alike = list(islice(other.keys_ending[key.rpartition(".")[2]], 2))
        theirs = other.get(key) or (other[alike[0]] if len(alike) == 1 and _is_same_key(key, alike[0]) else None)
        if theirs and mine.after and theirs.after and mine.after.kind not in ("goal", "plan", "hypothesis", "risk"):
            yield mine, theirs


def _is_same_key(one: str, other: str) -> bool:
    return f".{one}".endswith(f".{other}") or f".{other}".endswith(f".{one}")


def _differ(ledger: Ledger, mine: Shift, theirs: Shift) -> bool:
    if not (is_scalar(mine.new) and is_scalar(theirs.new)) or is_blank(mine.new) or not (mine.sure and theirs.sure):
        return False
    if walks(mine.key) or is_own_affair(mine.key):
        return False
    if counts(mine.key) and not any(each.field == name_gist(mine.key) for each in origins_of_value(ledger, mine)):
        return False
    change = difference(mine.key, theirs.new, mine.new, ledger.judge)
    return change is not None and not masked_apart(change)


def _is_explained(ledger: Ledger, mine: Shift, theirs: Shift, other: Held, answer: Entry | None) -> bool:
    value = terms_of(mine.new)
    if ledger.last_gap(answer.at if answer else mine.at) > theirs.at:
        return True
    # The parent takes over what the hand-over found out, or knows the value as something else.
    if theirs.replacement and terms_of(theirs.replacement.new) == value:
        return True
    name = name_gist(mine.key)
    kin = (
        each
        for key, each in islice(reversed(other.items()), 256)
        if name & name_gist(key) and not key.endswith(f".{mine.key.rpartition('.')[2]}")
    )
    if any(terms_of(each.new) == value for each in kin):
        return True
    found, behind = origins_of_value(ledger, mine)[:1], origins_of_value(ledger, theirs)[:1]
    calls = [each.entry for each in found + behind if each.entry.call]
    if len(calls) == 2 and asked_otherwise(*calls):
        return True
    if any(each.entry.relayed and _PORTIONS & set(ledger.evidence.terms(each.entry)) for each in found):
        return True
    looked_up = any(each.entry.call and each.entry.run is mine.run for each in found)
    if looked_up and answer is None:
        return True  # it may yet report what it found
    return bool(mine.previous) and own_write(ledger, mine, terms_of(theirs.new), value, [each.entry for each in found])


def _suspicion(ledger: Ledger, mine: Shift, theirs: Shift) -> Suspicion:
    # They parted where the later of the two values came in.
    later = max(mine, theirs, key=lambda shift: shift.at)
    found = origins_of_value(ledger, later)
    blamed = blame(found, later) if found else _handed_over(ledger, mine)
    at = source_of(blamed.cause, mine).rstrip(",") if blamed.cause and found and not found[0].entry.relayed else None
    parted = f"; they parted at {at or 'the hand-over'}"
    summary = (
        f"{mine.run.identity.agent} held {shown(mine.new)} for {mine.key} "
        f"while {theirs.run.identity.agent} held {shown(theirs.new)}{parted}"
    )
    suspicion = of_shift("diverged", mine, 0.7, summary, blamed)
    suspicion.before = suspicion.right = theirs.new
    return suspicion


def _handed_over(ledger: Ledger, mine: Shift) -> Blame:
    for entry in ledger.evidence.between(-1, mine.at, 256):
        if entry.relayed and entry.run is mine.run:
            return Blame(
                quoted(entry, 0, len(entry.text), "No result gave the value, so they parted at the hand-over.")
            )
    return Blame()
