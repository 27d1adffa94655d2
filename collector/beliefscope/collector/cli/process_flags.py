"""The flags that give a server process its role."""

import argparse
import os
import re
from typing import cast

from beliefscope.collector.cli.flags import site
from beliefscope.collector.formats.periods import DAY, seconds_in

_MAX_SHARES = 1000


def add_process_flags(serve: argparse.ArgumentParser) -> None:
    serve.add_argument(
        "--role",
        choices=("all", "ingest", "worker", "owner"),
        default="all",
        help="what this process does, where several share a ClickHouse server; default: %(default)s",
    )
    serve.add_argument(
        "--share", type=_share, metavar="K/N", help="the share of runs that this worker or owner analyses, as in 1/3"
    )
    serve.add_argument("--owner", type=site, metavar="URL", help="where this process passes requests to /api on to")
    serve.add_argument(
        "--retention",
        type=_period,
        metavar="AGE",
        default=os.environ.get("BELIEFSCOPE_RETENTION") or None,
        help="delete runs of this age, as in 30d; default: $BELIEFSCOPE_RETENTION, or never",
    )


def _share(text: str) -> tuple[int, int]:
    if (
        not (found := re.fullmatch(r"(\d{1,4})/(\d{1,4})", text))
        or not 0 < int(found[1]) <= int(found[2]) <= _MAX_SHARES
    ):
        raise argparse.ArgumentTypeError(f"{text!r} is no share such as 1/3, which counts from 1 up to {_MAX_SHARES}")
    return int(found[1]), int(found[2])


def _period(text: str) -> float:
    try:
        seconds = cast(float, seconds_in(text))
    except ValueError:
        seconds = 0
    if not 1 <= seconds <= 36_500 * DAY:
        raise argparse.ArgumentTypeError(f"{text!r} is no age such as 12h, 30d or 26w (m is minutes)")
    return seconds
