"""The flags of `beliefscope serve` that turn extraction on."""

import argparse

from beliefscope.collector.cli.judge_flags import tokens
from beliefscope.collector.models.budget import TOKENS_A_DAY
from beliefscope.collector.models.endpoint import key_variable, named_endpoint
from beliefscope.collector.models.extraction.settings import ExtractionSettings


def add_extraction_flags(serve: argparse.ArgumentParser) -> None:
    flags = serve.add_argument_group(
        "extraction", f"Send each step's text to a language model. A key is read from ${key_variable('extract')}."
    )
    flags.add_argument(
        "--extract-url", metavar="URL", help="an OpenAI-compatible API or Anthropic's, as in http://localhost:11434/v1"
    )
    flags.add_argument("--extract-model", metavar="NAME", help="the model, by the name that it has there")
    flags.add_argument(
        "--extract-cap", type=tokens, metavar="TOKENS", help=f"the most to spend in a UTC day; default: {TOKENS_A_DAY}"
    )
    flags.add_argument(
        "--extract-agent", action="append", default=[], metavar="NAME", help="only this agent's runs; repeatable"
    )


def extraction_settings(arguments: argparse.Namespace) -> ExtractionSettings | None:
    url, model, cap, agents = (getattr(arguments, f"extract_{name}") for name in ("url", "model", "cap", "agent"))
    if (url, model, cap, agents) == (None, None, None, []):
        return None
    return ExtractionSettings(named_endpoint(url, model, "extract"), tuple(agents))
