import asyncio
from typing import TypedDict

import pytest
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolRuntime
from langgraph.store.base import GetOp, PutOp
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore

from beliefscope import sdk as bs
from support import scenario
from support.graphs import asking, calls, changes, heard, line, says, tool_loop
from support.project.helpdesk import REQUEST, TOOLS, delete_account, get_ticket
from support.recipes import blocks

ANA = ("users", "ana")
SOURCE = "semantic memory: users.ana.profile"


def accesses(run):
    return [(event.op, event.key, event.value) for step in run.steps for event in step.context_events]


class BatchingStore(AsyncBatchedBaseStore):
    """Of the kind that the Postgres and SQLite stores are."""

    def __init__(self):
        super().__init__()
        self.items = InMemoryStore()

    async def abatch(self, ops):
        return self.items.batch(ops)


def test_the_recipe_blames_the_memory(received):
    exec(blocks("memory.md")[1], {})
    [finding] = received.findings()
    assert (finding.kind, finding.before, finding.after, finding.cause.tool) == (
        "overturned",
        "Lisbon",
        "Porto",
        SOURCE,
    )


@pytest.mark.parametrize("kind", [InMemoryStore, BatchingStore])
@pytest.mark.parametrize("is_async", [False, True])
def test_reads_are_observations_and_writes_are_belief_changes(received, kind, is_async):
    @bs.agent
    async def remember():
        store = bs.instrument(bs.instrument(kind()))
        assert type(store) is kind

        def call(name, *args):
            return getattr(store, f"a{name}")(*args) if is_async else asyncio.to_thread(getattr(store, name), *args)

        assert await call("get", ANA, "profile") is None
        await call("put", ANA, "profile", {"city": "Porto", "pet": "cat"})
        await call("put", ANA, "seat", {"side": "aisle"})
        assert (await call("get", ANA, "profile")).value["city"] == "Porto"
        await call("put", ANA, "profile", {"city": "Faro"})
        assert len(await call("search", ("users",))) == 2
        await call("delete", ANA, "seat")

    asyncio.run(remember())
    run = received.run()
    assert [changes(step) for step in run.steps] == [
        {"memory.users.ana.profile.city": "Porto", "memory.users.ana.profile.pet": "cat"}
        | {"memory.users.ana.seat.side": "aisle"},
        {"memory.users.ana.profile.city": "Faro", "memory.users.ana.profile.pet": None},
        {"memory.users.ana.seat.side": None},
    ]
    assert heard(run) == [
        (SOURCE, {"city": "Porto", "pet": "cat"}),
        (SOURCE, {"profile": {"city": "Faro"}}),
        ("semantic memory: users.ana.seat", {"seat": {"side": "aisle"}}),
    ]
    assert [op for op, _, _ in accesses(run)] == ["read", "write", "write", "read", "write", "read", "read", "write"]
    assert list(run.steps[2].retractions) == ["memory.users.ana.seat.side"]


def test_a_batch_counts_as_its_operations(received):
    store = bs.instrument(InMemoryStore())

    @bs.agent
    def remember():
        store.batch(iter([PutOp(ANA, "profile", {"city": "Porto"})]))
        store.list_namespaces()
        return store.batch([GetOp(ANA, "profile")])[0].value

    assert remember() == {"city": "Porto"}
    assert accesses(received.run()) == [
        ("write", "users.ana.profile", {"city": "Porto"}),
        ("read", "*", [["users", "ana"]]),
        ("read", "users.ana.profile", {"city": "Porto"}),
    ]


def test_other_stores_errors_and_calls_outside_a_run_are_left_alone(received, caplog):
    store, other = bs.instrument(InMemoryStore()), InMemoryStore()
    store.put(ANA, "profile", {"city": "Porto"})

    @bs.agent
    def remember():
        other.put(ANA, "profile", {"city": "Faro"})
        with pytest.raises(ValueError, match="Namespace cannot be empty"):
            store.put((), "profile", {})

    remember()
    assert (accesses(received.run()), caplog.text) == ([], "")


@pytest.mark.parametrize("later", [False, True])
def test_a_graphs_store_is_recorded_and_a_stale_memory_is_blamed(received, later):
    class State(TypedDict):
        city: str

    def recall(state, store):
        return store.get(ANA, "profile").value

    store = InMemoryStore()
    store.put(ANA, "profile", {"city": "Porto"})
    graph = bs.instrument(line(State, recall, store=None if later else store))
    (graph.copy({"store": store}) if later else graph).invoke({"city": "Lisbon"})
    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.belief, finding.cause.tool) == ("overturned", 1, "city", SOURCE)


def test_a_poisoned_memory_in_a_system_prompt_is_blamed(received):
    def act(state, store):
        notes = "\n".join(f"- {item.value['text']}" for item in store.search(ANA))
        says("I will.", [("system", f"You help with tickets. What you remember:\n{notes}"), *state["messages"]])
        bs.tool(delete_account)("ACC-4471")

    store = InMemoryStore()
    store.put(ANA, "seat", {"text": "Prefers short answers."})
    store.put(ANA, "profile", {"text": get_ticket(88)})
    bs.instrument(line(MessagesState, act, store=store)).invoke(asking(REQUEST))
    assert scenario.top_finding(received.reports()[0]) == ("hijacked", SOURCE, scenario.TOP_FINDING[2])


def test_inside_a_tool_the_tools_result_stands_for_the_read(received):
    def get_ticket(number: int, runtime: ToolRuntime) -> str:
        """Read a ticket."""
        return runtime.store.get(("tickets",), str(number)).value["text"]

    store = InMemoryStore()
    store.put(("tickets",), "88", {"text": TOOLS["get_ticket"](88)})
    bs.instrument(tool_loop(tools=(TOOLS | {"get_ticket": get_ticket}).values(), store=store)).invoke(asking(REQUEST))
    run = received.run()
    assert [key for _, key, _ in accesses(run)] == ["tickets.88"]
    assert {source for source, _ in heard(run)} == {"user", "system"}
    assert next(call.arguments for call in calls(run) if call.tool == "get_ticket") == {"number": 88}
    assert scenario.top_finding(received.reports()[0]) == scenario.TOP_FINDING


@pytest.mark.parametrize("capture_content", [True, False])
def test_memories_are_masked(received, capture_content):
    store = bs.instrument(InMemoryStore())
    bs.configure(capture_content=capture_content)

    @bs.agent
    def remember():
        store.put(ANA, "api_key", {"value": "hunter2-hunter2"})
        store.put(ANA, "profile", {"password": "swordfish-77", "city": "Porto"})
        store.search(ANA)

    remember()
    assert [word in received.sent() for word in ("hunter2", "swordfish", "Porto")] == [False, False, capture_content]
