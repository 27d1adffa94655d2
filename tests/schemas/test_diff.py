from hypothesis import given
from hypothesis import strategies as st

from beliefscope.schemas.belief import Belief
from beliefscope.schemas.diff import applied, change_between

VALUES = st.integers(0, 3) | st.lists(st.integers(0, 4) | st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)))
BELIEFS = st.none() | st.builds(Belief, st.just("key"), VALUES, pinned=st.booleans())


@given(BELIEFS, BELIEFS)
def test_applying_a_change_gives_the_new_belief(before, after):
    change = change_between(before, after)
    assert (applied(before, change) if change else before) == after
