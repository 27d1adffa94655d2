import re
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefscope.collector.subjects.rejection import widened
from beliefscope.collector.subjects.state import State
from beliefscope.schemas.ledger import Claim, Quarantine, Settlement
from beliefscope.schemas.ontology import Ontology, Term
from beliefscope.schemas.report import Cause
from support.server import ROOT

POISONED = Quarantine("run", "finding", "hijacked", "A page said so.")
MONTH = Ontology(half_life=30 * 86_400)
_ids = count()


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def claim(on, value, voice="agent", key="style", agent="support", until=None, **fields):
    fields = {"conversation": f"talk {on}", "expires_at": until and day(until)} | fields
    return Claim(f"{next(_ids):06}", key, value, day(on), voice, agent, **fields)


def settled(on, accepts, *claims):
    return Settlement(f"{next(_ids):06}", tuple(each.id for each in claims), accepts, day(on))


def state(entries, on=100, ontology=None):
    return State(entries, ontology or Ontology(), day(on))


def held(entries, on=100, agent="support", ontology=None):
    return {each.key: (each.value, each.confidence) for each in state(entries, on, ontology).recall(agent, day(on))}


def fates(entries, key="style"):
    return [move.fate for move in state(entries).moves(key, "support", day(100))]


def test_the_documented_numbers():
    page = (ROOT / "docs" / "lasting-beliefs.md").read_text(encoding="utf-8")
    rows = [[cell.strip() for cell in line.split("|")[1:8]] for line in re.findall(r"(?m)^\| \d \|.*", page)]
    claims = [claim(int(on), value, voice, confidence=float(weight)) for on, voice, value, weight, *_ in rows]
    moves = state(claims).moves("style", None)
    assert len(rows) == 6
    assert [[move.fate, move.value, f"{move.confidence:.2f}"] for move in moves] == [row[4:] for row in rows]


def test_a_source_counts_once_in_a_conversation_at_its_strongest():
    same = {"conversation": "one"}
    assert held([claim(n, "brief", **same) for n in range(5)]) == {"style": ("brief", 0.6)}
    assert held([claim(1, "brief", **same), claim(2, "Brief ", confidence=0.8, **same)]) == {"style": ("brief", 0.8)}
    nagging = [claim(n, "long", confidence=0.3, **same) for n in range(2, 30)]
    assert held([claim(1, "brief", confidence=0.9), *nagging]) == {"style": ("brief", 0.765)}


def test_the_user_outranks_a_tool_whatever_the_numbers_and_may_change_their_mind_at_once():
    tools = [claim(n, "long", "tool", confidence=1.0) for n in range(2, 9)]
    assert held([claim(1, "brief", "user", confidence=0.3), *tools]) == {"style": ("brief", 0.3)}
    assert held([*tools, claim(9, "brief", "user", confidence=0.3)]) == {"style": ("brief", 0.3)}
    assert held([*(claim(n, "long", "user") for n in range(9)), claim(9, "brief", "user")]) == {"style": ("brief", 0.9)}


def test_a_tool_gains_no_rank_by_repeating_what_the_user_once_said():
    assert fates([claim(1, "a", "user"), claim(2, "b", "user"), claim(3, "a", "tool")])[-1] == "conflict"


def test_a_conflict_waits_until_a_person_settles_it_or_the_user_speaks():
    strong, weak = claim(1, "long", "user"), claim(2, "brief", "tool")
    [dispute] = state([strong, weak]).disputes(day(3))
    assert (dispute.fate, dispute.value, dispute.held, dispute.claims) == ("conflict", "brief", "long", [weak])
    assert state([strong, weak]).beliefs(day(3))[0].contested
    for ending, value in [
        (settled(3, True, weak), "brief"),
        (settled(3, False, weak), "long"),
        (claim(3, "long", "user"), "long"),
    ]:
        after = state([strong, weak, ending])
        assert [(each.value, each.contested) for each in after.beliefs(day(4))] == [(value, False)]
        assert after.disputes(day(4)) == []


def test_rejecting_a_held_claim_brings_back_the_one_before_but_does_not_rewrite_the_past():
    entries = [claim(1, "a"), bad := claim(2, "b"), settled(5, False, bad)]
    assert (held(entries, on=4), held(entries, on=6)) == ({"style": ("b", 0.6)}, {"style": ("a", 0.6)})
    assert held([*entries, settled(7, True, bad)]) == {"style": ("b", 0.9)}


def struck(on, entries, *claims):
    return [*entries, widened(state(entries, on), settled(on, False, *claims))]


@pytest.mark.parametrize("named", range(3))
def test_any_claim_strikes_its_value_out_in_every_spelling_and_scope(named):
    planted = [claim(2, "X-1", "tool"), claim(3, "x1", "tool"), claim(4, "X 1", "tool", scope=("support",))]
    assert held(struck(5, [claim(1, "a"), *planted], planted[named])) == {"style": ("a", 0.6)}


def test_other_wordings_go_too_unless_they_are_the_users():
    entries = [claim(1, "LT601010012345678901", "tool"), worded := claim(2, "Pay to LT601010012345678901.", "tool")]
    assert held(struck(3, entries, worded)) == {}
    entries = [claim(1, "Paris, Texas", "user"), misheard := claim(2, "Paris", "user")]
    assert held(struck(3, entries, misheard)) == {"style": ("Paris, Texas", 0.9)}


def test_an_acceptance_goes_with_any_of_its_claims():
    planted = [claim(n, "b", quarantine=POISONED) for n in range(3)]
    entries = [*planted, settled(4, True, *planted), agreeing := claim(5, "b", "tool")]
    assert held([*entries, settled(6, False, planted[-1]), settled(6, False, agreeing)]) == {}
    assert [held(struck(6, entries, each)) for each in (planted[0], agreeing)] == [{}, {}]


def test_the_users_word_and_the_past_stay_when_a_repetition_is_rejected():
    entries = [said := claim(1, "a", "user"), repeated := claim(2, "a", "tool")]
    assert held([*struck(3, entries, repeated), claim(4, "a", "tool")]) == {"style": ("a", 0.96)}
    assert held(struck(3, entries, said)) == {}
    entries = [claim(1, "a", "tool"), claim(2, "b", "user"), stale := claim(3, "a", "tool")]
    assert fates(struck(4, entries, stale)) == ["adopted", "replaced", "rejected"]


def test_a_rejected_value_waits_however_often_and_late_it_comes_and_may_be_accepted():
    entries = [claim(1, "a"), bad := claim(3, "b")]
    again = [claim(n, "B", confidence=1.0) for n in (2, 5, 6)]
    entries = [*struck(4, entries, bad), *again]
    assert held(entries) == {"style": ("a", 0.6)}
    assert [each.claims for each in state(entries).disputes(day(7))] == [again]
    entries += [settled(7, True, again[-1]), claim(8, "b")]
    assert (held(entries), state(entries).disputes(day(9))) == ({"style": ("B", 1.0)}, [])
    assert fates(entries)[-1] == "agreed"


def test_a_quarantined_claim_has_no_weight_until_it_is_accepted():
    entries = [claim(1, "a"), planted := claim(2, "b", "user", quarantine=POISONED)]
    assert held(entries) == {"style": ("a", 0.6)}
    assert [each.fate for each in state(entries).disputes(day(3))] == ["quarantined"]
    assert held([*entries, settled(3, True, planted)]) == {"style": ("b", 0.9)}


def test_exceptions_nest_and_give_way_to_the_standing_value():
    entries = [
        claim(1, 500, "user"),
        claim(2, 500, "user"),
        claim(3, 900, "user", until=9),
        claim(4, 2000, "user", until=6),
    ]
    assert [held(entries, on)["style"] for on in (2, 3, 5, 6, 9)] == [
        (500, 0.99),
        (900, 0.9),
        (2000, 0.9),
        (900, 0.9),
        (500, 0.99),
    ]
    [during] = state(entries, 5).beliefs(day(5))
    assert (during.standing, during.expires_at) == (500, day(6))
    assert fates(entries)[2:] == ["exception", "exception", "expired", "expired"]
    assert held([claim(1, 5, until=2)]) == {}


@pytest.mark.parametrize(
    ("later", "during", "afterwards"),
    [
        (claim(3, 300, "user"), 300, 300),
        (claim(3, 500, "user"), 500, 500),
        (claim(3, 500, "system"), 2000, 500),
        (claim(3, 2000, "agent"), 2000, 500),
        (claim(3, 2000, "user", origin="extracted"), 2000, 500),
        (claim(3, 2000, "user"), 2000, 2000),
        (claim(3, 9000, "tool", until=50), 2000, 500),
        (claim(3, 2000, "tool", until=500), 2000, 500),
    ],
)
def test_only_the_user_ends_an_exception_early_or_makes_it_last(later, during, afterwards):
    entries = [claim(1, 500, "user"), claim(2, 2000, "user", until=9), later]
    assert (held(entries, 4)["style"][0], held(entries, 10)["style"][0]) == (during, afterwards)


def test_confidence_decays_unless_the_belief_is_critical():
    said = claim(0, "brief", "user", confidence=0.8)
    assert held([said], 30, ontology=MONTH) == {"style": ("brief", 0.4)}
    assert held([said, claim(30, "brief", confidence=0.5)], 30, ontology=MONTH) == {"style": ("brief", 0.7)}
    assert held([said, claim(30, "long", "tool")], 30, ontology=MONTH)["style"][0] == "brief"
    assert held([said, claim(60, "long", "tool")], 60, ontology=MONTH)["style"][0] == "long"
    assert held([claim(0, 5, critical=True)], 90, ontology=MONTH) == {"style": (5, 0.9)}


def test_goals_nest_and_end_with_their_parent():
    entries = [claim(1, name, key=f"goals.{name}") for name in ("lab", "lab.cold.door", "labels")]
    parents = {each.key: each.parent for each in state(entries).beliefs(day(2))}
    assert parents == {"goals.lab": None, "goals.lab.cold.door": "goals.lab", "goals.labels": None}
    assert list(held([*entries, claim(2, None, key="goals.lab", retracts=True)])) == ["goals.labels"]


def test_a_scoped_belief_stays_scoped_and_others_can_neither_change_nor_end_it():
    entries = [claim(1, "a", scope=("support",)), claim(2, "b", "user")]
    assert (held(entries), held(entries, agent="sales"), held(entries, agent=None)) == ({"style": ("b", 0.9)}, {}, {})
    entries += [
        claim(3, "c", agent="sales"),
        claim(4, None, agent="billing", retracts=True),
        claim(5, "d", agent="sales"),
    ]
    assert (held(entries)["style"][0], held(entries, agent="sales")["style"][0]) == ("b", "d")


def test_a_new_alias_joins_two_histories():
    entries = [claim(1, 500, key="budget_limit"), claim(2, 500.0, key="constraints.Spending_Ceiling")]
    ontology = Ontology({"budget_limit": Term(aliases=("spending_ceiling",))})
    assert (len(held(entries)), held(entries, ontology=ontology)) == (2, {"budget_limit": (500, 0.84)})


def test_one_is_not_true():
    assert fates([claim(1, 1), claim(2, True), claim(3, [True]), claim(4, [1])]) == ["adopted", *["replaced"] * 3]


_CLAIMS = st.builds(
    claim,
    st.integers(0, 6),
    st.sampled_from(["a", "b", 3]),
    st.sampled_from(["user", "tool", "agent"]),
    st.sampled_from(["style", "style.size"]),
    st.sampled_from(["support", "sales"]),
    st.none() | st.integers(1, 9),
    confidence=st.none() | st.sampled_from([0.0, 0.3, 1.0]),
    scope=st.sampled_from([None, None, ("sales",)]),
    quarantine=st.sampled_from([None, None, None, POISONED]),
    retracts=st.sampled_from([False] * 7 + [True]),
)


@given(st.lists(_CLAIMS, min_size=1, max_size=12), st.data())
def test_the_order_of_arrival_changes_nothing(claims, data):
    decisions = st.builds(settled, st.integers(6, 8), st.booleans(), st.sampled_from(claims))
    entries = claims + data.draw(st.lists(decisions, max_size=3))
    one, other = (state(each, 8, MONTH) for each in (entries, data.draw(st.permutations(entries))))
    assert (one.beliefs(day(8)), one.disputes(day(8))) == (other.beliefs(day(8)), other.disputes(day(8)))
    assert one.moves("style", "sales") == other.moves("style", "sales")
    assert all(0 <= each.confidence <= 1 for each in one.beliefs(day(8)))


def test_an_agents_reading_of_the_user_wins_in_time_but_not_over_a_critical_value():
    readings = [claim(2, "brief"), claim(3, "brief")]
    assert fates([claim(1, "long", "user"), *readings]) == ["adopted", "conflict", "replaced"]
    assert fates([claim(1, "long", "user", critical=True), *readings]) == ["adopted", "conflict", "conflict"]


def test_a_source_takes_back_its_own_word_at_once():
    cause = Cause("run", "get_account", None, 1, "", 0, 0, 0)
    silver = [claim(n, "silver", "tool", cause=cause, asked="kim") for n in range(3)]
    assert fates([*silver, claim(4, "gold", "tool", cause=cause, asked="kim")])[-1] == "replaced"
    assert fates([*silver, claim(4, "gold", "tool", cause=cause, asked="another")])[-1] == "conflict"


def test_a_scope_narrows_a_public_value_and_gets_nobody_round_the_users():
    said = claim(1, 500, "user")
    assert held([said, claim(2, 500, "user", scope=("sales",))]) == {}
    entries = [said, scoped := claim(2, 9000, "tool", scope=("support",), critical=True)]
    assert held(entries) == {"style": (500, 0.9)}
    assert not state(entries).receipt(scoped, "style", 9000, "support", day(3)).in_force


def test_a_value_is_spelled_as_in_the_ontology():
    assert held([claim(1, "BRIEF")], ontology=Ontology({"style": Term(values=("brief",))})) == {"style": ("brief", 0.6)}


def test_only_so_many_values_wait():
    entries = [claim(0, "a", "user"), *(claim(1, n, "tool") for n in range(150))]
    assert sorted(each.value for each in state(entries).disputes(day(2))) == list(range(50, 150))
