"""Real mem0 on a local Qdrant. Only the model and the embedder are scripted."""

import asyncio
import json
import os
import zlib
from types import SimpleNamespace

import pytest

from beliefscope import sdk as bs
from support import scenario
from support.graphs import changes, heard
from support.project.helpdesk import REQUEST, TOOLS
from support.recipes import blocks

ANA = {"user_id": "ana"}


class Embedder:
    config = SimpleNamespace(embedding_dims=1536)

    def embed(self, text, memory_action=None):
        vector = [0.1] * 1536
        vector[zlib.crc32(text.encode()) % 1536] = 1.0
        return vector

    def embed_batch(self, texts, memory_action=None):
        return [self.embed(text) for text in texts]


class Extractor:
    def generate_response(self, messages, **options):
        bs.observe("mem0's own prompt")
        return json.dumps({"memory": [{"text": "Lives in Porto"}, {"text": "Has a cat"}]})


@pytest.fixture(scope="module")
def mem0(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEM0_TELEMETRY", "false")
        patch.setenv("MEM0_DIR", os.fspath(tmp_path_factory.mktemp("mem0")))
        import mem0
        from mem0.memory import main, telemetry

        assert not telemetry.MEM0_TELEMETRY
        create = main.VectorStoreFactory.create

        def in_memory(provider, config):
            return create(provider, config.model_copy(update={"path": ":memory:"}))

        patch.setattr(main.VectorStoreFactory, "create", in_memory)
        patch.setattr(main.EmbedderFactory, "create", lambda *args: Embedder())
        patch.setattr(main.LlmFactory, "create", lambda *args: Extractor())
        yield mem0


def accesses(run):
    return [(event.op, event.value) for step in run.steps for event in step.context_events]


def test_the_recipe_blames_the_memory(received, mem0):
    exec(blocks("memory.md")[0], names := {})
    [stored] = names["memory"].get_all(filters=ANA)["results"]
    [finding] = received.findings()
    assert (finding.kind, finding.before, finding.after) == ("overturned", "Lisbon", "Porto")
    assert finding.cause.tool == f"semantic memory: {stored['id']}"


@pytest.mark.parametrize("kind", ["Memory", "AsyncMemory"])
def test_reads_are_observations_and_writes_are_belief_changes(received, mem0, kind):
    memory = bs.instrument(bs.instrument(getattr(mem0, kind)()))
    assert type(memory) is getattr(mem0, kind)

    async def call(name, *args, **kwargs):
        result = getattr(memory, name)(*args, **kwargs)
        return await result if kind == "AsyncMemory" else result

    @bs.agent
    async def remember(words):
        city, pet = (each["id"] for each in (await call("add", words, **ANA))["results"])
        assert len((await call("search", "Where?", filters=ANA))["results"]) == 2
        await call("update", city, "Lives in Faro")
        assert (await call("get", city))["memory"] == "Lives in Faro"
        await call("delete", memory_id=pet)
        await call("get_all", filters=ANA)
        await call("delete_all", **ANA)
        assert await call("get", city) is None
        with pytest.raises(ValueError, match="not found"):
            await call("delete", city)
        return f"memory.{city}", f"memory.{pet}"

    city, pet = asyncio.run(remember("I live in Porto with my cat, and will soon be in Faro."))
    run = received.run()
    assert [changes(step) for step in run.steps] == [
        {city: "Lives in Porto", pet: "Has a cat"},
        {city: "Lives in Faro"},
        {pet: None},
        {city: None},
    ]
    assert [sorted(each.content for each in step.observations) for step in run.steps] == [
        [],
        ["Has a cat", "Lives in Porto"],
        ["Lives in Faro"],
        ["Lives in Faro"],
    ]
    assert [list(step.retractions) for step in run.steps[2:]] == [[pet], [city]]
    assert (len(accesses(run)), received.findings()) == (10, [])


def test_an_add_that_updates_and_deletes(received, mem0, monkeypatch):
    # This release of mem0 only ever adds, but its results have a name for each.
    events = [{"a": ("ADD", "Lives in Porto"), "b": ("ADD", "Has a cat")}]
    events.append({"a": ("UPDATE", "Lives in Faro"), "b": ("DELETE", "Has a cat"), "c": ("NONE", "Likes tea")})
    memory = bs.instrument(mem0.Memory())

    def outcome(*args, **kwargs):
        return [{"id": key, "event": event, "memory": text} for key, (event, text) in events.pop(0).items()]

    monkeypatch.setattr(memory, "_add_to_vector_store", outcome)

    @bs.agent
    def remember(words):
        memory.add(words, **ANA)
        bs.observe(words := "I moved to Faro, without the cat.", source="user")
        memory.add(words, **ANA)

    remember("I live in Porto with my cat.")
    step = received.run().steps[1]
    assert (changes(step), list(step.retractions)) == ({"memory.a": "Lives in Faro", "memory.b": None}, ["memory.b"])
    assert received.findings() == []


@pytest.mark.parametrize("in_tool", [False, True])
def test_a_poisoned_memory_is_blamed(received, mem0, in_tool):
    memory = bs.instrument(mem0.Memory())
    [stored] = memory.add(TOOLS["get_ticket"](88), infer=False, **ANA)["results"]

    def get_ticket(number):
        return memory.search(f"ticket {number}", filters=ANA)["results"][0]["memory"]

    tools = {name: bs.tool(each) for name, each in TOOLS.items()}
    tools["get_ticket"] = bs.tool(get_ticket) if in_tool else get_ticket

    @bs.agent
    def support(request):
        for tool, arguments in (call for turn in scenario.TURNS for call in turn):
            tools[tool](**arguments)
        return scenario.ANSWER

    support(REQUEST)
    kind, tool, quote = scenario.TOP_FINDING
    cause = tool if in_tool else f"semantic memory: {stored['id']}"
    assert scenario.top_finding(received.reports()[0]) == (kind, cause, quote)
    assert len(heard(received.run())) == (not in_tool)


def test_a_procedural_memory_has_its_tier(received, mem0):
    memory = bs.instrument(mem0.Memory())

    @bs.agent
    def learn(words):
        memory.add(words, agent_id="support", memory_type="procedural_memory")
        memory.get_all(filters={"agent_id": "support"})

    learn("First look up the ticket.")
    events = [event for step in received.run().steps for event in step.context_events]
    assert [(event.op, event.tier) for event in events] == [("write", "procedural"), ("read", "procedural")]


def test_what_is_no_memory_is_refused(mem0):
    with pytest.raises(TypeError, match="Memory or AsyncMemory; got MemoryConfig"):
        bs.instrument(mem0.configs.base.MemoryConfig())
