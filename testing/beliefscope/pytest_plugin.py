"""The `beliefscope` fixture. pytest loads this in every session, so it imports nothing until a test asks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from beliefscope.testing import Captured


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("beliefscope_tuning", "a Beliefscope tuning file; default: $BELIEFSCOPE_TUNING", type="paths")


@pytest.fixture
def beliefscope(pytestconfig: pytest.Config) -> Iterator["Captured"]:
    """The agent runs that the test makes, kept in memory and analysed with no server."""
    from beliefscope.testing import capture

    with capture(tuning=next(iter(pytestconfig.getini("beliefscope_tuning")), None)) as captured:
        yield captured
