import pytest

from support.hooks import Hook


@pytest.fixture
def hook():
    with Hook() as receiver:
        yield receiver
