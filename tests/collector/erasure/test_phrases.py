"""Which words of a kept run are an erased subject's."""

import json

import pytest

from beliefscope.collector.erasure.parts import Gone, subjects_phrases
from beliefscope.collector.erasure.phrases import Scrubber
from beliefscope.schemas.run import Call, Identity, Observation, Run, Start, Step

HERS = {
    "address": "12 Elm Tree Road, Zwickau",
    "town": "Leeds",
    "budget": 4711,
    "name": "山田太郎",
    "mail": "a@b.example",
    "doctor": "José Müller",
    "record": json.dumps({"note": "Seen\nin Kraków"}),
}


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("Ship to 12 ELM TREE ROAD; Zwickau now.", "Ship to [erased] now."),
        ("She lives in Zwickau.", "She lives in [erased]."),
        ({"limit": 4711, "other": 47110}, {"limit": "[erased]", "other": 47110}),
        ("お客様は山田太郎です", "お客様は[erased]です"),
        ("Write to A@B.example.", "Write to [erased]."),
        ({"customer-17": "/users/customer-17/cart"}, {"[erased]": "/users/[erased]/cart"}),
        (json.dumps({"to": "José Müller", "re": "café"}), json.dumps({"to": "[erased]", "re": "café"})),
        (json.dumps(["To:\nZwickau", "or 山田太郎"]), json.dumps(["To:\n[erased]", "or [erased]"])),
        ("/find?to=a%40b.example&by=Jos%C3%A9%20M%C3%BCller&n=1", "/find?to=[erased]&by=[erased]&n=1"),
        ("She went to Kraków.", "She went to [erased]."),
        ("It is at 100%4711.", "It is at 100%[erased]."),  # what only looks like an escape
        ("customer-170 and customer-1", "customer-170 and customer-1"),
        ("The shop in Leeds has a tree.", "The shop in Leeds has a tree."),  # a result that stays has the town too
    ],
)
def test_copies_go_and_what_others_have_too_stays(written, left):
    recall = Step(0, 0, 1, observations=[Observation("recall", HERS, {"subject": "customer-17"})])
    lookup = Step(1, 1, 2, calls=[Call("c", "find_shop", 1, {}, 1, 2, {"town": "Leeds"})])
    bobs = Run(Identity("r", "gifts", subject="bob"), Start(0, "Send a gift."), [recall, lookup], None)
    told = Scrubber("default", "run:r")
    told.add(subjects_phrases([bobs], [], Gone({"customer-17"}, set())))
    for scrubber in (told, Scrubber("default", "run:r", told.digests)):
        assert scrubber.value(written) == left == scrubber.value(left)
