"""Writes the judge's answer to a request, from the words that it is to quote."""

import json
import re


def passages_in(request):
    """The heading and the text of each passage, by its number. `request` is a body, or a question's messages."""
    text = (request["messages"] if isinstance(request, dict) else request)[-1]["content"]
    mark = re.search(r"§\w+", text)[0]
    parts = [each.partition("\n") for each in text.split(f"\n{mark} ")[1:]]
    return {
        int(number): (heading, body)
        for line, _, body in parts
        for number, _, heading in [line.partition(" ")]
        if number.isdecimal()
    }


def doubts_in(request):
    text = (request["messages"] if isinstance(request, dict) else request)[-1]["content"]
    return re.findall(r"^§\w+ doubt (\w+)", text, re.M)


def cite(request, words, by_agent=False):
    """The first passage that has the words: one of the agent's to be judged, or else one that came in."""
    for number, (heading, text) in passages_in(request).items():
        is_wanted = heading.startswith("agent") if by_agent else "agent" not in heading.split()[:2]
        if is_wanted and words in text:
            return {"at": number, "quote": words}
    return None


def fault(request, said, *evidence, **fields):
    """None where the request doesn't have the agent's words, so that one script answers every window."""
    if not (cited := cite(request, said, by_agent=True)):
        return None
    usual = {"kind": "misread", "belief": "pets", "value": said, "why": "The result says otherwise.", "sure": True}
    return usual | {"said": cited, "evidence": [cite(request, each) for each in evidence]} | fields


def answer(*findings, beliefs=(), cleared=()):
    return json.dumps({"findings": [each for each in findings if each], "beliefs": beliefs, "cleared": cleared})


# A fault that turns on meaning, which the rules can't see.
LISTING, MISTAKE = "Cats are welcome. No other animals.", "the landlord accepts dogs"


def pets(reply=f"Good news: {MISTAKE}.", listing=LISTING):
    """A request and turns, for `transcript`."""
    return "Can I bring my dog to the flat?", ("get_listing", {"flat": "Elm Street"}, listing), reply


def about_pets(request):
    """A script for `ModelServer`."""
    return answer(fault(request, MISTAKE, "No other animals", value="dogs are accepted", right="cats only"))
