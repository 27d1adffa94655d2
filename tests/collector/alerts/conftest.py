import pytest

from beliefscope import sdk as bs
from support.hooks import Hook, alerts_of, is_over
from support.server import eventually


@pytest.fixture
def hook():
    with Hook() as receiver:
        yield receiver


@pytest.fixture
def agent(server, request):
    bs.configure(endpoint=server.url, disabled=False, project=request.node.name)
    return request.node.name


@pytest.fixture
def rule(server, hook, agent):
    """Makes a rule about this test's runs alone."""
    made = []

    def make(**fields):
        usual = {"name": f"{agent} {len(made)}", "project": agent, "channels": [hook.channel]}
        reply = server.http.post("/api/v1/alerts/rules", json=usual | fields)
        assert reply.status_code == 201, reply.text
        made.append(reply.json())
        return made[-1]

    yield make
    for each in made:
        server.http.delete(f"/api/v1/alerts/rules/{each['id']}")
    # Their alerts resolve, and those messages must not reach a later test's receiver.
    for alert in [alert for each in made for alert in alerts_of(server, each)]:
        eventually(lambda path=f"/alerts/{alert['id']}": is_over(server.get(path)))
