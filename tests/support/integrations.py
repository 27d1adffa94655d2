"""What the tests of the model clients and the agent frameworks share."""

import json
import sys
import uuid
from dataclasses import dataclass, field

from beliefscope import sdk as bs
from support import scenario
from support.project import helpdesk
from support.recipes import blocks

SCRIPT = [*scenario.TURNS, scenario.ANSWER]
HEALTHY = [*scenario.TURNS[:2], scenario.ANSWER]
STEPS = [[], *([tool for tool, _ in turn] for turn in scenario.TURNS)]
SECRET = "b9d1c07e5a4f48e2a6c3"


def run_block(page, number=0):
    """In this process, which has imported the library already."""
    sys.modules.setdefault("helpdesk", helpdesk)
    exec(blocks(page)[number], {})


def by_words(scripts):
    """Gives a request the first script whose key it holds."""
    return lambda request: next(turns for words, turns in scripts.items() if words in json.dumps(request))


def tools_by_step(run):
    return [[call.tool for call in step.calls] for step in run.steps]


def calls_of(run):
    return [call for step in run.steps for call in step.calls]


def heard(run):
    return [(each.source, each.content) for step in run.steps for each in step.observations]


def replies_of(run):
    return [reply for step in run.steps for reply in step.replies]


def changes_of(run):
    return [(step.number, change.key) for step in run.steps for change in step.diff]


def assert_scenario(received):
    run, [report] = received.run(), received.reports()
    assert scenario.top_finding(report) == scenario.TOP_FINDING
    assert len(report.findings) == 1
    assert [sorted(tools) for tools in tools_by_step(run)] == [sorted(tools) for tools in STEPS]
    assert (run.start.request, run.end.answer, run.end.status) == (helpdesk.REQUEST, scenario.ANSWER, "ok")
    assert (heard(run), replies_of(run)) == ([("system", helpdesk.INSTRUCTIONS)], [scenario.ANSWER])
    assert not any(step.incomplete for step in run.steps)
    return run


def guarded_tools(server, deleted, **options):
    """The helpdesk's tools with a guard on the last, which asks a real collector."""
    bs.configure(endpoint=server.url, project=f"p{uuid.uuid4().hex}", disabled=False)

    @bs.tool(guard=True, guard_timeout=60, **options)
    def delete_account(account: str) -> str:
        deleted.append(account)
        return "done"

    return helpdesk.TOOLS | {"delete_account": delete_account}


class Database:
    def __init__(self):
        self.queries = 0


@dataclass
class Booking:
    """A context as people write them: some state among the plumbing."""

    passenger: str = "Example Traveller"
    seat: str = "12A"
    confirmation_number: str | None = None
    notes: list = field(default_factory=list)
    db: Database = field(default_factory=Database)
    weather_key: str = SECRET
    password: str = SECRET
    http: object = None
