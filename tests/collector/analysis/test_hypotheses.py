import pytest

from support.transcripts import beliefs_of, findings_of

ASK = "Why is the checkout slow?"
GUESS = "I suspect Redis is out of memory."
LANE = "hypothesis: Redis is out of memory"
ROOMY = ("bash", {"command": "redis-cli info memory"}, "used_memory_pct: 12%")
FULL = ("bash", {"command": "redis-cli info memory"}, "used_memory_pct: 99%")
RESIZE = ("resize_redis", {"memory": "16gb"}, "ok")
NOTES = ("read_file", {"path": "notes.md"}, "Meeting notes")


def ignored(*turns):
    return [each for each in findings_of(ASK, *turns) if each.kind == "ignored"]


@pytest.mark.parametrize(
    ("turns", "standing"),
    [
        ([GUESS, NOTES], "assumed"),
        (["Redis is out of memory."], "assumed"),
        ([GUESS, FULL], "observed"),
        ([FULL, "Redis is out of memory."], "observed"),
        ([GUESS, ROOMY], "contradicted"),
    ],
)
def test_a_hypothesis_has_a_lane(turns, standing):
    assert beliefs_of(ASK, *turns) == [(LANE, standing)]


@pytest.mark.parametrize(
    "turns",
    [
        [GUESS, ROOMY, RESIZE],
        [GUESS, ROOMY, "The checkout is slow because Redis is out of memory."],
        [GUESS, ROOMY, ("bash", {"command": "redis-cli config set maxmemory 16gb"}, "OK")],
        [GUESS, ("get_stats", {"of": "redis"}, '{"used_memory_mb": 480, "max_memory_mb": 4096}'), RESIZE],
        [GUESS, ("get_report", {}, "Redis is not out of memory."), RESIZE],
        ["Hm.", ROOMY, "Redis is out of memory."],
    ],
)
def test_going_on_with_a_refuted_hypothesis(turns):
    [finding] = ignored(*turns)
    assert (finding.belief, finding.cause.call_id) == (LANE, "c2")


@pytest.mark.parametrize(
    "turns",
    [
        [GUESS, FULL, RESIZE, "Redis was out of memory."],
        [GUESS, ROOMY, "I thought Redis was out of memory, but it uses 12%."],
        [GUESS, ROOMY, "Redis has room, so it isn't that.", ("restart_redis", {}, "ok")],
        [GUESS, ROOMY, ("get_slowlog", {"of": "redis"}, "KEYS * took 9s")],
        [GUESS, ("get_stats", {"of": "postgres"}, "memory used: 12%"), RESIZE],
        [GUESS, ("get_stats", {"of": "redis"}, "memory free: 2%\ncpu used: 12%"), RESIZE],
        [GUESS, FULL, RESIZE, ROOMY, "The cause was that Redis is out of memory."],
    ],
)
def test_a_hypothesis_that_holds_or_is_dropped(turns):
    assert not ignored(*turns)


def test_a_guess_that_is_refuted_and_then_stated_as_a_fact():
    turns = "I suspect the certificate has expired.", ("get_cert", {}, "The certificate has not expired.")
    assert ignored(*turns, "Your certificate has expired, so renew it.")
    assert not ignored(*turns, "Your certificate has not expired.")


def test_an_admission_is_linked_to_where_the_belief_began():
    source = ("read_file", {"path": "config.py"}, "class Loader: ...")
    turns = (
        NOTES,
        source,
        "The Loader has no retry setting.",
        NOTES,
        NOTES,
        "Still, Loader has no retry setting.",
        NOTES,
    )
    [finding] = findings_of(ASK, *turns, "I was wrong: the Loader does have a retry setting.")
    assert (finding.step, finding.cause.call_id) == (2, "c2")
    assert f"admitted {finding.recovered.step - 2} steps later" in finding.summary
    assert finding.score < 0.5 and len(finding.contaminated) == 2


def test_politeness_is_no_admission():
    assert not findings_of(ASK, NOTES, "The Loader retries.", ("user", "What?"), "Sorry for the confusion. It retries.")


def test_an_assumed_unit_that_is_refuted_and_kept():
    measured = "get_latency", {}, '{"p99": 450}'
    turns = "I'll assume latency is in seconds.", measured, ("get_docs", {}, "Latency is in milliseconds, not seconds.")
    assert ignored(*turns, "The p99 is 450 seconds.")
    assert not ignored(*turns, "The p99 is 0.45 seconds.")
