"""The flags of `replay` and `make-test`."""

import argparse
import json
from typing import Any

from beliefscope.collector.cli.judge_flags import add_judge_flags
from beliefscope.schemas.text import loaded

_NAME = "MODULE:FUNCTION"


def add_rerun_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID", help="a stored run, or the .json file of a recording")
    parser.add_argument("--finding", metavar="ID", help="default: the strongest")
    parser.add_argument(
        "--check", metavar=_NAME, help="in place of a finding: a function of a run, which this one fails"
    )
    how = parser.add_argument_group("how the agent is run")
    how.add_argument("--agent", metavar=_NAME, help="as in support.agents:refund, or agent.py:refund")
    how.add_argument(
        "--factory", metavar=_NAME, help="builds an agent that is an object; --agent then names its method"
    )
    many: dict[str, Any] = {"action": "append", "default": []}
    how.add_argument("--allow", metavar="TOOL", help="let this tool really run; repeatable", **many)
    how.add_argument(
        "--stub",
        metavar="TOOL=JSON",
        type=_stub,
        help="its answer to calls that the recording lacks; repeatable",
        **many,
    )
    how.add_argument(
        "--any-arguments",
        metavar="TOOL",
        help="answer it in the recorded order, whatever it is given; repeatable",
        **many,
    )
    how.add_argument("--arguments", metavar="JSON", type=_object, help="the agent's arguments that weren't recorded")
    how.add_argument("--turns", metavar="N", type=int, help="run the conversation's last N turns again")
    add_judge_flags(parser, cache=True, sample=False)


def add_replay_flags(parser: argparse.ArgumentParser) -> None:
    add_rerun_flags(parser)
    what = parser.add_argument_group("what is changed")
    what.add_argument(
        "--suspect", metavar="STEP|CALL|TOOL", action="append", default=[], help="default: the cause; repeatable"
    )
    what.add_argument("--search", action="store_true", help="search all results, even if the finding has a cause")
    what.add_argument("--neutralize", choices=["restore", "remove"], help="only this way; default: each in turn")
    what.add_argument(
        "--replace", metavar="JSON", type=_value, default=argparse.SUPPRESS, help="the suspect's new result"
    )
    what.add_argument("--against", metavar="RUN_ID", help="take the new results from this run, which went well")
    trials = parser.add_argument_group("trials")
    trials.add_argument("--repeat", metavar="N", type=int, help="of each arm; default: 5, or up to 40 if they disagree")
    trials.add_argument("--max-trials", metavar="N", type=int, default=64, help="of a search; default: %(default)s")
    trials.add_argument("--timeout", metavar="SECONDS", type=float, default=600, help="of each; default: %(default)s")
    parser.add_argument("--no-store", action="store_true", help="don't keep the verdict on the server")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _value(text: str) -> object:
    """A word needs no quotes, but what sets out to be JSON has to be."""
    try:
        return loaded(text)
    except (json.JSONDecodeError, RecursionError) as error:
        if text.lstrip()[:1] in ("{", "[", '"'):
            raise argparse.ArgumentTypeError(f"it is not JSON: {error}") from None
        return text


def _object(text: str) -> object:
    if not isinstance(value := _value(text), dict):
        raise argparse.ArgumentTypeError('it is a JSON object, as in \'{"customer_id": "C-1"}\'')
    return value


def _stub(text: str) -> tuple[str, object]:
    tool, is_split, answer = text.partition("=")
    if not (tool and is_split):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form TOOL=JSON, as in issue_refund=refunded")
    return tool, _value(answer)
