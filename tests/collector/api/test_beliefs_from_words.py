import pytest

from support.parcels import parcel_chat
from support.transcripts import spans, transcript

STATUS = "parcel P-48213 · status"


@pytest.fixture
def stored(server, request):
    """Sends a transcript, and gives the path of its run."""

    def store(record):
        server.post(spans(record | {"agent": request.node.name}))
        return f"/runs/{record['id']}"

    return store


def test_a_healthy_run_has_a_lane_for_each_thing_said_and_its_arguments_are_plain(server, stored):
    timeline = server.get(f"{stored(parcel_chat())}/timeline")
    shown = {
        lane["key"]: [mark["standing"] for mark in lane["marks"]]
        for lane in timeline["lanes"]
        if not lane["plain_argument"]
    }
    assert timeline["report"]["findings"] == []
    assert shown == {
        "request": [None],
        "answer": [None],
        "total": ["computed"],
        STATUS: ["observed"],
        "parcel P-48213 · postage": ["observed"],
        "parcel P-48213 · insurance": ["observed"],
    }
    assert "get_parcel.parcel_id" in [lane["key"] for lane in timeline["lanes"] if lane["plain_argument"]]


@pytest.mark.parametrize("waits", [0, 250], ids=["short", "long enough to be stored"])
def test_a_point_has_its_words_and_evidence_in_every_view(server, stored, request, waits):
    path, step = stored(parcel_chat("delivered", waits=waits)), waits + 1
    server.analyzed(1, agent=request.node.name)
    timeline, detail = server.get(f"{path}/timeline"), server.get(f"{path}/steps/{step}")
    [finding] = timeline["report"]["findings"]
    assert (finding["belief"], timeline["said"][finding["id"]].rstrip(".")) == (STATUS, "Parcel P-48213 is delivered")

    [entry] = server.get(f"{path}/history", key=STATUS)["entries"]
    change, evidence = entry["change"], entry["evidence"]
    assert change in detail["changes"] and change["evidence"] == evidence
    assert (change["after"], change["standing"], change["place"]) == ("delivered", "contradicted", "reply")
    assert '"status": "pending"' in detail["observations"][0]["text"][evidence["start"] : evidence["end"]]
    held = {each["key"]: each["standing"] for each in server.get(f"{path}/steps/{step}/beliefs")}
    assert held[STATUS] == "contradicted" and "total" not in held
    assert "15.75" in server.get(f"{path}/history", key="total")["entries"][0]["change"]["working"]


def test_like_things_are_one_cause_and_what_was_said_can_be_searched(server, stored, request):
    stored(parcel_chat("delivered", "P-48213")), stored(parcel_chat("delivered", "P-90017"))
    stored(transcript("Hello", "Lovely weather today.", ("user", "Bye"), "Goodbye."))
    server.analyzed(3, agent=request.node.name)
    [cause] = server.get("/causes", agent=request.node.name)["causes"]
    assert (cause["kind"], cause["belief"], cause["runs"]) == ("misread", "parcel * · status", 2)
    assert server.get("/runs", agent=request.node.name, belief=cause["belief"])["total"] == 2
    assert server.get("/runs", agent=request.node.name, search="lovely weather")["total"] == 1


def test_runs_part_on_what_both_spoke_of_and_not_on_what_only_one_did(server, stored):
    quiet = parcel_chat()
    quiet["messages"][3]["content"] = "I have found it."
    good, bad, quiet = (stored(each)[6:] for each in (parcel_chat(), parcel_chat("delivered"), quiet))
    parted = server.get("/comparison", a=bad, b=good)
    assert parted["rows"][parted["beliefs_part_at"]]["parted"] == [{"key": STATUS, "a": "delivered", "b": "pending"}]
    assert server.get("/comparison", a=good, b=quiet)["beliefs_part_at"] is None


def test_a_finding_about_a_deed_has_a_lane_too(server, stored):
    tries = [("upload", {"path": "a.csv"}, "Error: 403 Forbidden")] * 4
    timeline = server.get(f"{stored(transcript('Upload a.csv.', *tries))}/timeline")
    [finding] = timeline["report"]["findings"]
    [lane] = (each for each in timeline["lanes"] if each["key"] == finding["belief"])
    assert (finding["kind"], lane["plain_argument"], lane["marks"][-1]["step"]) == ("stuck", False, finding["step"])
