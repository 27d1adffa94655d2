from beliefscope import sdk as bs
from support.tools import run


def tell(who, key, value, /, name="support", conversation=None, **options):
    """A run in which the user says the value, and the agent keeps it."""
    say = run(f"My {key} is {value} from now on.", name=name, subject=who, conversation=conversation)
    say(lambda: bs.believe(key, value, **{"source": "user", "lasting": True} | options))


def recalled(who, **options):
    return {each.key: each.value for each in bs.recall(who, **options)}


def findings(server, who):
    """Of the subject's runs, oldest first."""
    assert bs.flush()
    runs = server.get("/runs", subject=who)["runs"][::-1]
    return [finding for each in runs for finding in server.report(each["run_id"])["findings"]]
