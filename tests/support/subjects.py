from urllib.parse import quote

from beliefscope import sdk as bs
from support.tools import run


def tell(who, key, value, /, name="support", conversation=None, **options):
    """A run in which the user says the value, and the agent keeps it."""
    say = run(f"My {key} is {value} from now on.", name=name, subject=who, conversation=conversation)
    say(lambda: bs.believe(key, value, **{"source": "user", "lasting": True} | options))


def recalled(who, **options):
    return {each.key: each.value for each in bs.recall(who, **options)}


def overview(server, who, **query):
    assert bs.flush()
    return server.get(f"/subjects/{quote(who, safe='')}/overview", **query)


def moves(server, who, key):
    assert bs.flush()
    return [point["move"] for point in server.get(f"/subjects/{who}/trajectory", key=key)["points"]]


def decide(server, who, accept, *claims):
    decision = {"claims": [each["id"] for each in claims], "accept": accept}
    return server.http.post(f"/api/v1/subjects/{who}/settlements", json=decision).raise_for_status().json()


def findings(server, who):
    """Of the subject's runs, oldest first."""
    assert bs.flush()
    runs = server.get("/runs", subject=who)["runs"][::-1]
    return [finding for each in runs for finding in server.report(each["run_id"])["findings"]]
