import os
from unittest import mock

import anthropic
import openai
import pytest

from beliefscope import sdk as bs
from beliefscope.sdk._integrations import loops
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


@pytest.fixture(scope="module")
def client(model_server):
    with bs.instrument(openai.OpenAI(max_retries=0)) as client:
        yield client


@pytest.fixture(scope="module")
def claude(model_server):
    with bs.instrument(anthropic.Anthropic(max_retries=0)) as client:
        yield client


@pytest.fixture(autouse=True)
def no_loop_outlives_its_test():
    yield
    loops.LOOPS.end_overdue()
