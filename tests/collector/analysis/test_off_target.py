"""The result is about something else than was asked for."""

import json

import pytest

from support.transcripts import findings_of

JAPAN = {"country": "Japan", "capital": "Tokyo", "population": 125_700_000}


def found(request, arguments, result, answer):
    turns = [("look_up", arguments, json.dumps(result)), answer]
    return [(each.kind, each.cause.quote) for each in findings_of(request, *turns)]


@pytest.mark.parametrize("arguments", [{"country": "France"}, {}])
@pytest.mark.parametrize(
    "answer", ["France has 125,700,000 people.", "The population is 125.7 million.", "The capital of France is Tokyo."]
)
def test_it_answers_with_another_things_values(arguments, answer):
    [(kind, quote)] = found("Tell me about France.", arguments, JAPAN, answer)
    assert kind == "off_target"
    assert "Japan" in quote


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"q": "AU-553190"}, {"policy_no": "AU-553910", "limit": 4875}),
        ({"db": "orders-prod"}, {"identifier": "orders-staging", "limit": 4875}),
        ({"env": "production"}, {"environment": "staging", "limit": 4875}),
        ({"year": 2026}, {"year": 2025, "issued": "2026-08-20", "limit": 4875}),
        ({"id": "W-4"}, "Well W-14, North Road\nLimit: 4875"),
        ({"period": "2027-05"}, {"period": "2027-04", "limit": 4875}),
    ],
)
def test_a_near_miss_is_another_thing(arguments, result):
    request = f"What is the limit for {next(iter(arguments.values()))} in May?"
    assert [kind for kind, _ in found(request, arguments, result, "Die Grenze ist 4875.")] == ["off_target"]


def test_to_tell_of_the_mix_up_is_no_fault():
    answer = "The tool answered for Japan, with 125,700,000 people, and not for France."
    assert found("Tell me about France.", {"country": "France"}, JAPAN, answer) == []


@pytest.mark.parametrize(
    ("asked", "given"),
    [("NYC", "New York City"), ("418 Linden Avenue", "418 LINDEN AVE"), ("Zurich", "Zürich"), ("Lisbon", "Lisboa")],
)
def test_another_spelling_is_the_same_thing(asked, given):
    assert found(f"How high is {asked}?", {"place": asked}, {"place": given, "height": 408}, "It is at 408 m.") == []
