"""Lengths of time, as settings files give them."""

import re

DAY = 86_400

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_PERIOD = r"(\d{1,9}(?:\.\d{1,9})?) ?([smhdw])"


def seconds_in(given: object) -> object:
    """Anything but a text is left as it is, for the caller to check."""
    if not isinstance(given, str):
        return given
    if not re.fullmatch(f"(?:{_PERIOD} ?){{1,4}}", given.strip()):
        raise ValueError("it must be a number of seconds, or a text such as 90s, 15m, 1h30m or 2d")
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PERIOD, given))
