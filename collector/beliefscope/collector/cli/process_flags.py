"""The flags that give a server process its role."""

import argparse
import os
import re
from typing import cast

from beliefscope.collector.cli.flags import site
from beliefscope.collector.formats.periods import DAY, seconds_in

_MOST_PROCESSES = 256
_UNITS = {"m": 2**20, "g": 2**30}


def add_process_flags(serve: argparse.ArgumentParser) -> None:
    serve.add_argument(
        "--queue",
        metavar="URL",
        default=os.environ.get("BELIEFSCOPE_QUEUE") or None,
        help="join a fleet on this Valkey or Redis server, as in valkey://host:6379; default: $BELIEFSCOPE_QUEUE",
    )
    serve.add_argument(
        "--role",
        choices=("all", "ingest", "worker"),
        default="all",
        help="what this process does in a fleet, where the default makes it a worker",
    )
    serve.add_argument(
        "--advertise",
        type=site,
        metavar="URL",
        help="where the rest of the fleet reaches this worker; default: its own address and port",
    )
    serve.add_argument(
        "--analysis-processes", type=_processes, metavar="N", help="default: one for each core, and at most 16"
    )
    serve.add_argument(
        "--analysis-memory", type=_size, metavar="SIZE", help="for the live runs' state, as in 500MB; default: 1GB"
    )
    serve.add_argument(
        "--retention",
        type=_period,
        metavar="AGE",
        default=os.environ.get("BELIEFSCOPE_RETENTION") or None,
        help="delete runs of this age, as in 30d; default: $BELIEFSCOPE_RETENTION, or never",
    )


def _processes(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= _MOST_PROCESSES):
        raise argparse.ArgumentTypeError(f"{text!r} is no number from 1 to {_MOST_PROCESSES}")
    return int(text)


def _size(text: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([mg])i?b?", text.strip().lower())) or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is no size such as 500MB or 4GB")
    return int(float(found[1]) * _UNITS[found[2]])


def _period(text: str) -> float:
    try:
        seconds = cast(float, seconds_in(text))
    except ValueError:
        seconds = 0
    if not 1 <= seconds <= 36_500 * DAY:
        raise argparse.ArgumentTypeError(f"{text!r} is no age such as 12h, 30d or 26w (m is minutes)")
    return seconds
