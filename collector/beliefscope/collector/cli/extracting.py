"""The flags of `beliefscope serve` that turn extraction on."""

import argparse
import os

from beliefscope.collector.models.budget import TOKENS_A_DAY
from beliefscope.collector.models.endpoint import Endpoint, key_variable
from beliefscope.collector.models.extraction.settings import ExtractionSettings

_KEY_VARIABLE = key_variable("extract")


def add_extraction_flags(serve: argparse.ArgumentParser) -> None:
    flags = serve.add_argument_group(
        "extraction", f"Send each step's text to a language model. A key is read from ${_KEY_VARIABLE}."
    )
    flags.add_argument(
        "--extract-url", metavar="URL", help="an OpenAI-compatible API or Anthropic's, as in http://localhost:11434/v1"
    )
    flags.add_argument("--extract-model", metavar="NAME", help="the model, by the name that it has there")
    flags.add_argument(
        "--extract-cap", type=_count, metavar="TOKENS", help=f"the most to spend in a UTC day; default: {TOKENS_A_DAY}"
    )
    flags.add_argument(
        "--extract-agent", action="append", default=[], metavar="NAME", help="only this agent's runs; repeatable"
    )


def extraction_settings(arguments: argparse.Namespace) -> ExtractionSettings | None:
    url, model, cap, agents = (getattr(arguments, f"extract_{name}") for name in ("url", "model", "cap", "agent"))
    if (url, model, cap, agents) == (None, None, None, []):
        return None
    key = os.environ.get(_KEY_VARIABLE, "").strip()
    return ExtractionSettings(Endpoint(url or "", model or "", key, "extract"), tuple(agents))


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number of tokens")
    return int(text)
