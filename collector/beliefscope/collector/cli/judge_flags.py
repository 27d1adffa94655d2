"""The flags that turn the judge on, and cap what models may cost."""

import argparse
import re
from pathlib import Path

from beliefscope.collector.errors import Refusal
from beliefscope.collector.models.budget import TOKENS_A_DAY
from beliefscope.collector.models.endpoint import key_variable, named_endpoint
from beliefscope.collector.models.judge.settings import (
    JUDGE_WAIT,
    SMALLEST_WINDOW,
    TOKENS_WITH_JUDGE,
    WINDOW_TOKENS,
    JudgeSettings,
)

_NAMES = "url", "model", "cap", "sample", "window", "cache", "batch_out", "batch_in"


def add_judge_flags(
    command: argparse.ArgumentParser, batch: bool = False, cache: bool = False, sample: bool = True
) -> None:
    flags = command.add_argument_group(
        "judge", f"Have a language model read the masked runs too. A key is read from ${key_variable('judge')}."
    )
    flags.add_argument(
        "--judge-url", metavar="URL", help="an OpenAI-compatible API or Anthropic's, as in https://api.openai.com/v1"
    )
    flags.add_argument("--judge-model", metavar="NAME", help="the model, by the name that it has there")
    flags.add_argument(
        "--judge-cap",
        type=tokens,
        metavar="TOKENS",
        help=f"the most to spend in a UTC day; default: {TOKENS_WITH_JUDGE}",
    )
    if sample:
        flags.add_argument(
            "--judge-sample",
            type=_sample,
            action="append",
            metavar="[AGENT=]RATE",
            help="the share of runs to judge, beside those that failed or are in doubt; repeatable; default: 1",
        )
    flags.add_argument(
        "--judge-window",
        type=tokens,
        metavar="TOKENS",
        help=f"the most of a run in one request; default: {WINDOW_TOKENS}",
    )
    if not (batch or cache):
        flags.add_argument(
            "--judge-wait",
            type=_seconds,
            default=JUDGE_WAIT,
            metavar="SECONDS",
            help="how long a live run's words may wait to be judged with what follows; default: %(default)g",
        )
    if batch or cache:
        flags.add_argument(
            "--judge-cache",
            type=Path,
            metavar="FILE",
            help="where answers are kept; default: $BELIEFSCOPE_JUDGE_CACHE, or ~/.cache/beliefscope/judge.sqlite",
        )
    if batch:
        flags.add_argument(
            "--judge-batch-out", type=Path, metavar="FILE", help="write the requests as OpenAI Batch input"
        )
        flags.add_argument(
            "--judge-batch-in", type=Path, action="append", metavar="FILE", help="read OpenAI Batch output; repeatable"
        )


def judge_settings(arguments: argparse.Namespace) -> JudgeSettings | None:
    given = {name: value for name in _NAMES if (value := getattr(arguments, f"judge_{name}", None)) is not None}
    if not given:
        return None
    url, model, is_batch = given.get("url", ""), given.get("model", ""), "batch_out" in given or "batch_in" in given
    if is_batch and (url or not model):
        raise Refusal("A batch file takes the place of --judge-url, and needs --judge-model.")
    if not url and not is_batch and hasattr(arguments, "judge_batch_in"):
        raise Refusal("The judge needs --judge-model, with --judge-url, --judge-batch-out or --judge-batch-in.")
    if (window := given.get("window", WINDOW_TOKENS)) < SMALLEST_WINDOW:
        raise Refusal(f"--judge-window must be {SMALLEST_WINDOW} tokens or more.")
    endpoint = None if is_batch else named_endpoint(url, model, "judge")
    samples = dict(given.get("sample", ()))
    return JudgeSettings(endpoint, model, window, samples.pop("", 1.0), samples)


def tokens_a_day(arguments: argparse.Namespace) -> int:
    """Return the one cap that the judge and extraction share."""
    caps = {cap for name in ("judge_cap", "extract_cap") if (cap := getattr(arguments, name, None)) is not None}
    if len(caps) > 1:
        raise Refusal("The judge and extraction share one cap; give --judge-cap or --extract-cap, not both.")
    return int(caps.pop()) if caps else TOKENS_WITH_JUDGE if arguments.judge_model else TOKENS_A_DAY


def tokens(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number of tokens")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no number of seconds under 100000")
    return float(text)


def _sample(text: str) -> tuple[str, float]:
    agent, _, given = text.rpartition("=")
    try:
        rate = float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError(f"{given!r} is no rate from 0 to 1, such as 0.1 or 10%")
    return agent, rate
