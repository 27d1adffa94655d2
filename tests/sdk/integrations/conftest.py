import os
from unittest import mock

import pytest

from support.integrations import SCRIPT
from support.scripted_model import ScriptedModel


@pytest.fixture(scope="module")
def model_server():
    with ScriptedModel() as model, mock.patch.dict(os.environ, model.environment):
        yield model


@pytest.fixture
def model(model_server):
    model_server.turns, model_server.requests, model_server.errors, model_server.before_event = SCRIPT, [], [], None
    model_server.thinks = False
    return model_server
