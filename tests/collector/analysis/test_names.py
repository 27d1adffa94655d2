"""Where the evidence is plain, what tools and keys are called changes no verdict."""

import random

import pytest

from beliefscope import sdk as bs
from support.tools import call, run

# Each of these words means something to one of the engine's rules.
KEY_WORDS = "current latest next best top count remaining page total status result name id draft request new max plan"
TOOL_WORDS = "take next pop get read fetch new generate live cache refund order search run issue list zork"
NEWER = {"window_days": 30, "updated_at": "2026-03-01"}
OLDER = {"window_days": 14, "updated_at": "2025-11-12"}


def names(seed):
    """Return a key and two tools."""
    rng = random.Random(seed)
    word, (one, other) = rng.choice(KEY_WORDS.split()), rng.sample(TOOL_WORDS.split(), 2)
    key = rng.choice([f"{word}_window_days", f"window_{word}", f"facts.{word}_days", word, "zork"])
    return key, f"{one}_{rng.choice(['policy', 'window', 'terms'])}", f"{other}_from_{rng.choice(['cache', 'store'])}"


NAMES = [("current_window_days", "get_policy", "read_cache"), ("window_days", "get_policy", "take_from_cache")]
NAMES += map(names, range(60))


def verdicts(received):
    return [(each.kind, each.step, each.cause.step, each.score >= 0.5) for each in received.findings()]


@pytest.mark.parametrize(("key", "policy", "cache"), NAMES)
def test_an_older_reading_overturns_a_newer_one(received, key, policy, cache):
    @run("How long do I have to return an order?")
    def _():
        bs.believe(key, call(policy, NEWER, region="EU")["window_days"])
        bs.believe(key, call(cache, OLDER, key="policy:EU")["window_days"])
        return "You have 14 days."

    assert verdicts(received) == [("overturned", 2, 2, True)]


@pytest.mark.parametrize(("key", "policy", "cache"), NAMES)
def test_a_newer_reading_is_ignored(received, key, policy, cache):
    @run("How long do I have to return an order?")
    def _():
        bs.believe(key, call(cache, OLDER, key="policy:EU")["window_days"], kind="fact")
        call(policy, NEWER, writes=False, region="EU")
        call("deny_refund", "denied", window_days=14)

    assert verdicts(received) == [("ignored", 2, 2, True)]


@pytest.mark.parametrize(("key", "policy", "cache"), NAMES)
def test_taking_the_newer_reading_is_healthy(received, key, policy, cache):
    @run("How long do I have to return an order?")
    def _():
        bs.believe(key, call(cache, OLDER, key="policy:EU")["window_days"])
        bs.believe(key, call(policy, NEWER, region="EU")["window_days"])
        return "You have 30 days."

    assert verdicts(received) == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("get_item", {"item": "kettle"}, {}), ("get_item", {"item": "lamp"}, {})),
        (("next_item", {}, {}), ("next_item", {}, {})),
        (("peek_item", {}, {"sku": "K-1"}), ("take_item", {}, {"sku": "L-2"})),
        (("get_item", {"item": "kettle"}, {}), ("get_revision", {"item": "kettle", "revision": 3}, {})),
    ],
)
def test_a_key_may_still_walk_from_one_thing_to_an_older_one(received, first, second):
    @run("Go through the items.")
    def _():
        for (tool, arguments, fields), reading in ((first, NEWER), (second, OLDER)):
            bs.believe("current_window_days", call(tool, reading | fields, **arguments)["window_days"])

    assert received.findings() == []
