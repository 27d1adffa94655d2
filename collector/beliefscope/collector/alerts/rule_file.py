"""Reads rules from a TOML file."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.rules import InvalidRule, Rule
from beliefscope.collector.formats.toml import read_toml

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def read_rules(path: Path) -> list[Rule]:
    """Raises ValueError or InvalidRule, with the reason."""
    data = read_toml(path)
    if unknown := sorted(data.keys() - {"rules"}):
        raise InvalidRule(unknown[0], "the file holds only [[rules]]")
    # An empty file is more likely half written than meant to end all alerts.
    if not isinstance(listed := data.get("rules"), list):
        raise InvalidRule("rules", "begin each rule with [[rules]], or write rules = [] for none")
    return [_rule(each, f"rules[{at}]") for at, each in enumerate(listed)]


def _rule(given: Any, where: str) -> Rule:
    written = given.get("channels", []) if isinstance(given, dict) else None
    if isinstance(written, list):
        given = given | {"channels": [filled(each, f"{where}.channels[{at}]") for at, each in enumerate(written)]}
    try:
        rule = Rule.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        raise InvalidRule(where + field, fault["msg"].removeprefix("Value error, ")) from None
    for channel, as_written in zip(rule.channels, written or (), strict=True):
        if not isinstance(channel, Channel):
            raise InvalidRule(f"{where}.channels", "a file gives each channel whole")
        channel._in_file = as_written
    return rule


def filled(channel: Any, where: str = "") -> Any:
    """${NAME} is a variable of the server's environment, which keeps secrets out of git."""

    def fill(name: str, text: str) -> str:
        if unset := [each for each in _VARIABLE.findall(text) if not os.environ.get(each)]:
            raise InvalidRule(f"{where}.{name}", f"the environment variable {unset[0]} is not set")
        return _VARIABLE.sub(lambda found: os.environ[found[1]], text)

    if not isinstance(channel, dict):
        return channel
    return {name: fill(name, value) if isinstance(value, str) else value for name, value in channel.items()}
