import pytest

from support.model_server import ModelServer


@pytest.fixture(scope="module")
def running_model():
    with ModelServer() as running:
        yield running


@pytest.fixture
def stand_in(running_model):
    running_model.requests, running_model.before = [], lambda request: None
    return running_model
