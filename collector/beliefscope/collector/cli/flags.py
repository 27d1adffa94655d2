"""What the modules that add flags share."""

import argparse
import re
from collections.abc import Callable
from typing import TypeAlias

# It takes a command's name, the module of this package whose `run` does it, and a summary.
AddCommand: TypeAlias = Callable[[str, str, str], argparse.ArgumentParser]


def add_endpoint_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument("--endpoint", metavar="URL", help="default: $BELIEFSCOPE_ENDPOINT, or http://127.0.0.1:4318")


def site(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]{1,260}/?", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is no address such as https://drift.example.com")
    return text.rstrip("/")
