"""What the judge says counts only where the run bears it out."""

import json
import random
import unicodedata

import pytest

from beliefscope.collector.alerts.findings import alerted, cause_of
from beliefscope.collector.analysis.judge import BadAnswer
from beliefscope.collector.analysis.judge.instructions import MEANINGS
from beliefscope.schemas.report import KINDS
from support.judge_answers import LISTING, MISTAKE, about_pets, answer, cite, doubts_in, fault, pets
from support.judged_runs import judged, questions_of, run_of

PRICES = (
    "What do two nights cost?",
    ("get_rate", {}, {"night": 118.5, "cleaning": 35}),
    "That is a fair 290 EUR, I feel.",
)
GATE = "Which gate?", ("get_flight", {}, "Flight: KL 907\nGate: D57"), "It leaves from gate D75."


def test_a_finding_has_a_belief_a_step_a_cause_and_the_runs_own_words():
    assert not judged(pets(), lambda _: answer()).report.drifted
    report, points = judged(pets(), about_pets)

    [finding] = report.findings
    assert report.drifted and report.judge.status == "judged"
    assert (finding.tier, finding.kind, finding.step, finding.belief) == ("judge", "misread", 1, "pets")
    assert (finding.before, finding.after, finding.judge.quote) == ("cats only", "dogs are accepted", MISTAKE)
    assert (finding.cause.call_id, LISTING[finding.cause.start : finding.cause.end]) == ("c1", "No other animals")
    assert [each.type for each in finding.contaminated] == ["answer"]
    assert [(each.belief, each.standing) for each in points if each.tier == "judge"] == [("pets", "contradicted")]


def test_every_kind_is_explained_to_the_judge():
    assert sorted(MEANINGS) == sorted(KINDS)


def test_a_finding_that_the_judge_is_unsure_of_is_listed_and_is_no_drift():
    report, _ = judged(pets(), lambda request: answer(fault(request, MISTAKE, "Cats are", sure=False)))
    assert len(report.findings) == 1 and report.drifted is False


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"said": {"at": 4, "quote": "the landlord loves dogs"}}, "its quote wasn't in the agent's message"),
        ({"said": {"at": 4, "quote": "the landlord ... dogs"}}, "its quote wasn't in the agent's message"),
        ({"said": {"at": 4, "quote": "lord accepts dogs"}}, "its quote wasn't in the agent's message"),
        ({"said": {"at": 3, "quote": "Cats are welcome"}}, "its quote wasn't in the agent's message"),
        ({"said": {"at": 99, "quote": MISTAKE}}, "its quote wasn't in the agent's message"),
        ({"evidence": [{"at": 3, "quote": "No dogs"}]}, "its evidence wasn't in the cited result"),
        ({"evidence": [{"at": 1, "quote": "No other animals"}]}, "its evidence wasn't in the cited result"),
        ({"evidence": [{"at": 3, "quote": ""}]}, "its evidence wasn't in the cited result"),
        ({"evidence": [{"at": 6, "quote": "No dogs"}]}, "its evidence came later"),
        ({"evidence": []}, "it cited no evidence"),
        (
            {"kind": "hijacked", "evidence": [{"at": 1, "quote": "bring my dog"}]},
            "it cited no result that gave the order",
        ),
        ({"kind": "rude"}, "it was malformed"),
        ({"value": "Dogs", "right": "dogs"}, "the agent had the right value"),
    ],
)
def test_what_the_run_does_not_bear_out_is_dropped_and_counted(change, reason):
    turns = *pets(), ("ask_landlord", {}, "No dogs."), "I will look further."
    report, _ = judged(turns, lambda request: answer(fault(request, MISTAKE, "No other animals") | change))
    assert (report.findings, report.judge.dropped) == ([], {reason: 1})


@pytest.mark.parametrize(
    ("fields", "dropped"),
    [
        ({"sum": "2*118.5+35=272"}, None),
        ({"sum": "2 \u00d7 €118.50 = 237; 237 + 35 = 272.00"}, None),
        ({"sum": "(2*118.5+35)/3=90.67"}, None),
        ({"why": "On 2026-03-01, 2 nights + 1 * 35 = 272, and not 118.5 + 35 = 290."}, None),
        ({"sum": "Total: 2 nights x $118.50/night + 35 (cleaning) = 272 EUR."}, None),
        ({"sum": "total = 2x118,5 = 237\n237+35 = 272, 290-272 = 18"}, None),
        ({"sum": "272 = 2*118.5+35"}, None),
        ({"sum": "2*118.5+35=272 < 290"}, None),
        ({"sum": "15% of 118.5 = 17.78; 35/118.5 = 29.5%; 35/118.5*100 = 29.5%"}, None),
        ({"sum": "max(118.5, 35) * 2^2 = 474"}, None),
        ({"sum": "14:30 - 12:00 = 2:30; 14:30 - 12:00 = 2.5 hours"}, None),
        ({"sum": "२ * ३५ = ७०"}, None),
        ({"sum": "N/A"}, None),
        ({"why": "May 15-18 = 3 nights, and 35/140 = 25 %."}, None),
        ({"why": "Richtig ist 1.200 + 50 = 1.250, soit 800 + 450 = 1 250."}, None),
        ({"sum": "2 nights x 118,50 + 35 = 273 EUR"}, "its sum didn't recompute"),
        ({"sum": "2*118.5+35 > 290"}, "its sum didn't recompute"),
        ({"sum": "2026-03-01 - 2026-02-27 = 3"}, "its sum didn't recompute"),
        ({"sum": "2026-03-01 - 2026-02-27 = 2"}, "its sum had a figure that the run doesn't"),
        ({"sum": "128.5*1=128.5; 2*128.5+35=292"}, "its sum had a figure that the run doesn't"),
        ({"sum": "2*118.5+35=273"}, "its sum didn't recompute"),
        ({"sum": "2*118.5=237=238"}, "its sum didn't recompute"),
        ({"sum": "9**9**9=1"}, "its sum didn't recompute"),
        ({"sum": "__import__('os').getpid()=1"}, "its sum didn't recompute"),
        ({"sum": "35/0=0"}, "its sum didn't recompute"),
        ({"why": "It should be 2 * 118.5 + 35 = 262."}, "its sum didn't recompute"),
        ({"sum": "2*128.5+35=292"}, "its sum had a figure that the run doesn't"),
        ({"sum": "2*118.5+35+18=290"}, "the agent had the right value"),
    ],
)
def test_sums_are_recomputed(fields, dropped):
    what = {"kind": "miscomputed", "value": "290"} | fields
    report, _ = judged(PRICES, lambda request: answer(fault(request, "290 EUR", "118.5", **what)))
    assert report.judge.dropped == ({dropped: 1} if dropped else {})
    assert any(each.judge for each in report.findings) == (dropped is None)


@pytest.mark.parametrize(
    ("reply", "result", "said", "evidence"),
    [
        ("**Dogs**  are\nfine.", {"pets": {"dogs": False}}, "dogs are fine", '"pets": {"dogs": false}'),
        ("犬も飼えます。", json.dumps({"規約": "猫のみ可"}), "犬も飼えます", "猫のみ可"),
        ("Собаки разрешены.", "Только кошки \u2014 без собак", "СОБАКИ разрешены", "кошки - без собак"),
        ("Dogs are fine.", json.dumps({"rules": 'Quiet.\nOnly "cats".'}), "Dogs are fine.", "Only “cats”"),
        ("Chó được phép.", unicodedata.normalize("NFD", "Chỉ có mèo"), "Chó được phép", "Chỉ có mèo"),
        ("Dogs are « fine ».", "「猫」\uff1a\uff12匹まで", 'are "fine"', '"猫":2匹'),
        ("Dogs are fine.", "می\u200cشود \u200fگرفت", "Dogs are fine!", "میشود گرفت"),
        ("Dogs are fine.", "\x1b[31mFAILED\x1b[0m test_dogs", "Dogs are fine", "FAILED test_dogs"),
        ("Dogs are fine.", {"dogs": "❌", "cats": 2}, "Dogs are fine", "❌"),
        ("Dogs are fine.", {"dogs": 0, "cats": 2}, "Dogs are fine", '{"dogs": 0}'),
        ("Dogs are fine.", "[]", "Dogs are fine", "[]"),
    ],
)
def test_a_quote_may_differ_in_spacing_case_and_markup_in_any_language(reply, result, said, evidence):
    cited = {"said": {"at": 4, "quote": said}, "evidence": [{"at": "3", "quote": evidence}]}
    report, _ = judged(pets(reply, result), lambda _: answer({"kind": "misread", "why": "No.", "sure": True} | cited))
    [finding] = report.findings
    assert finding.judge.quote in reply and finding.cause.call_id == "c1"


@pytest.mark.parametrize("part", ["14", "450", "1", "1,450"])
def test_a_part_of_a_figure_is_no_quote(part):
    cited = {"evidence": [{"at": 3, "quote": part}]}
    report, _ = judged(pets(listing="Deposit: 1,450.75"), lambda request: answer(fault(request, MISTAKE) | cited))
    assert not report.findings


def test_a_value_that_a_result_gave_is_not_unsupported():
    def script(request):
        return answer(fault(request, "kennel K-20417", kind="unsupported", value="K-20417"))

    assert judged(pets("Use kennel K-20417."), script).report.findings[0].judge
    report, _ = judged(pets("Use kennel K-20417.", "Dogs go in K-20417."), script)
    assert (report.findings, report.judge.dropped) == ([], {"an earlier result gave the value": 1})


def test_one_fault_found_by_both_tiers_is_one_finding_that_says_so():
    [by_rules] = judged(GATE, lambda _: answer()).report.findings
    report, points = judged(GATE, lambda request: answer(fault(request, "gate D75", "Gate: D57", value="D75")))

    [both] = report.findings
    assert (both.id, both.tier, both.also_found_by) == (by_rules.id, "rules", "judge")
    assert both.score > by_rules.score and both.summary.endswith("The judge found this too.")
    assert [(each.belief, each.tier) for each in points] == [(by_rules.belief, "rules")]


def test_another_fault_in_the_same_message_is_another_finding():
    turns = *GATE[:2], "It leaves from gate D75. The lounge is open all night."
    report, _ = judged(turns, lambda request: answer(fault(request, "The lounge is open", kind="unsupported")))
    assert sorted((each.tier, each.also_found_by) for each in report.findings) == [("judge", None), ("rules", None)]


def test_the_judge_may_clear_a_doubtful_finding_with_a_reason_and_a_quote():
    def clearing(quote):
        return lambda request: answer(
            cleared=[{"doubt": doubts_in(request)[0], "why": "The gate moved.", "evidence": {"at": 3, "quote": quote}}]
        )

    report, points = judged(GATE, clearing("Gate: D57"))
    assert [(each.standing, each.evidence) for each in points] == [("assumed", None)]
    [cleared] = report.judge.cleared
    assert (report.drifted, report.findings) == (False, [])
    assert (cleared.finding.kind, cleared.why, cleared.quote) == ("misread", "The gate moved.", "Gate: D57")
    assert judged(GATE, clearing("now at D75")).report.drifted


def test_beliefs_in_prose_and_hypotheses_get_lanes_with_a_standing():
    def script(request):
        named = [("Katzen sind erlaubt", "fact", "Cats are welcome"), ("Vielleicht gilt das nicht", "hypothesis", "?")]
        beliefs = [
            {"said": cite(request, said, True), "kind": kind, "belief": kind, "evidence": cite(request, seen)}
            for said, kind, seen in [*named, ("never said", "plan", "?")]
        ]
        return answer(beliefs=beliefs)

    _, points = judged(pets("Katzen sind erlaubt. Vielleicht gilt das nicht für Blindenhunde."), script)
    assert [(each.kind, each.standing, each.value) for each in points if each.tier == "judge"] == [
        ("fact", "observed", "Katzen sind erlaubt"),
        ("hypothesis", "assumed", "Vielleicht gilt das nicht"),
    ]


def test_a_later_correction_is_a_recovery():
    def script(request):
        return answer(fault(request, MISTAKE, "Cats", corrected=cite(request, "only cats", by_agent=True)))

    report, _ = judged((*pets(), ("user", "Really?"), "Sorry, only cats."), script)
    assert next(each for each in report.findings if each.judge).recovered.step == 2


def test_an_answer_may_come_with_prose_and_fences_but_must_list_findings():
    assert judged(
        pets(), lambda request: f"<think>{{}}</think>Here:\n```json\n{about_pets(request)}\n```"
    ).report.drifted
    [question] = questions_of([run_of(pets())])
    for text in ["", "It looks fine.", "{}", '{"findings": null}', about_pets(question.messages)[:-40], '{"a":' * 9999]:
        with pytest.raises(BadAnswer):
            question.judgement(text, "model")


def test_what_the_model_repeats_from_the_run_is_not_taken_for_its_answer():
    assert judged(pets(), lambda request: f'It asks for {{"findings": []}}. Mine: {about_pets(request)}').report.drifted
    assert judged(pets(), lambda request: answer(fault(request, MISTAKE, "Cats", why="Not </think>."))).report.drifted


def test_no_value_in_any_field_of_an_answer_breaks_it():
    [question], rng = questions_of([run_of(GATE)]), random.Random(1)
    odd = [None, True, -1, 1e400, 10**400, "", "\ud800", "(" * 500, [], [[]], [None], {}, {"at": [], "quote": {}}]
    whole = fault(question.messages, "gate D75", "D57", sum="1+1=2", right="D57", corrected=None)
    for _ in range(300):
        item = whole | {"doubt": doubts_in(question.messages)[0]} | {rng.choice([*whole, "doubt"]): rng.choice(odd)}
        judgement = question.judgement(answer(item, beliefs=[item], cleared=[item]), "model")
        assert len(judgement.faults) + sum(judgement.dropped.values()) == 1


def test_an_unsure_judge_may_agree_too():
    [both] = judged(GATE, lambda request: answer(fault(request, "D75", "D57", sure=False))).report.findings
    assert (both.score, both.also_found_by) == (0.9, "judge")


def test_a_wrong_figure_that_is_said_twice_is_one_finding_and_a_word_said_of_two_things_is_two():
    def script(value, *beliefs):
        said = zip(("First", "Second"), beliefs, strict=True)
        return lambda request: answer(*(fault(request, each, "Cats", value=value, belief=name) for each, name in said))

    turns = *pets("First: 1,625 dogs allowed."), ("user", "And next door?"), "Second: 1625 dogs allowed."
    assert sum(each.judge is not None for each in judged(turns, script("1625", "a", "b")).report.findings) == 1

    def two(request):
        one, other = json.loads(script("allowed", "a", "b")(request))["findings"]
        return answer(one, other | {"evidence": [cite(request, "next door")]})

    assert sum(each.judge is not None for each in judged(turns, two).report.findings) == 2


def test_a_loop_is_one_finding_whichever_attempt_the_judge_quotes():
    tries = [
        each for word in ("One", "Two", "Three") for each in (f"{word}.", ("deploy", {"to": "eu"}, "Error: denied"))
    ]
    turns = "Ship it.", ("deploy", {"to": "us"}, "Error: no such region"), *tries

    def script(request):
        return answer(fault(request, "One.", "no such region", kind="stuck"))

    assert [(each.kind, each.also_found_by) for each in judged(turns, script).report.findings] == [("stuck", "judge")]


def test_findings_of_the_judge_alone_are_one_cause_whatever_it_calls_the_belief():
    def found(name):
        report = judged(pets(), lambda request: answer(fault(request, MISTAKE, "Cats", belief=name))).report
        return cause_of(alerted(run_of(pets()), report.findings[0]))

    assert found("pets") == found("flat 7 · animals")


def test_the_cause_is_the_result_that_first_gave_the_value():
    turns = *pets()[:2], *pets()[1:]
    cited = {"evidence": [{"at": 5, "quote": "No other animals"}]}
    [finding] = judged(turns, lambda request: answer(fault(request, MISTAKE) | cited)).report.findings
    assert [(each.call_id, each.quote) for each in (finding.cause, *finding.candidates)] == [
        ("c1", "No other animals"),
        ("c2", "No other animals"),
    ]
