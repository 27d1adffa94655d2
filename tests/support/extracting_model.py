"""A stand-in model for extraction, which reads "The X is Y." as a fact."""

import json
import re

from support.model_server import ModelServer, text_of
from support.transcripts import transcript


def asked(request):
    return json.loads(text_of(request))


def refund(**fields):
    """The cache overturns the policy, and only the agent's words show it."""
    return transcript(
        "Can order 1041 be refunded?",
        ("get_policy", {"region": "EU"}, '{"window_days": 30}'),
        "The window days is 30.",
        ("read_cache", {"key": "policy"}, '{"window_days": 14}'),
        "The days window is 14.",
        **fields,
    )


class ExtractingModel(ModelServer):
    def __init__(self):
        super().__init__(_read)
        self.flags = ("--extract-url", self.url, "--extract-model", "stand-in")


def _read(request):
    text = "\n".join(each["text"] for each in asked(request)["step"])
    found = [
        {"quote": each[0], "kind": "fact", "key": each[1], "value": each[2]}
        for each in re.finditer(r"The ([\w ]+) is (.+?)\.", text)
    ]
    invented = {"quote": "the moon is cheese", "kind": "fact", "key": "moon", "value": "cheese"}
    return json.dumps({"beliefs": [*found, invented]})
