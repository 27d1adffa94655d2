from hypothesis import example, given
from hypothesis import strategies as st

from beliefscope.collector.analysis.read.observations import Heard
from beliefscope.schemas.text import as_text

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8)


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner), max_leaves=6))
@example({"a": "é,\n", "b": 1.5, "c": None})
@example([True, "]"])
def test_quotes_index_into_the_text_that_is_shown(value):
    assert Heard("tool", value).text == ("" if value is None else as_text(value))
