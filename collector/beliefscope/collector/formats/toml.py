"""Reads a settings file."""

import tomllib
from pathlib import Path
from typing import Any

MAX_SIZE = 2**20


def read_toml(path: Path) -> dict[str, Any]:
    """Raises ValueError with the reason."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SIZE + 1)
        if len(content) <= MAX_SIZE:
            return tomllib.loads(content.decode("utf-8-sig"))
        reason = f"it is over {MAX_SIZE >> 20} MiB"
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
    except UnicodeError:
        reason = "it is not UTF-8 text"
    except tomllib.TOMLDecodeError as error:
        reason = f"it is not TOML ({error})"
    except RecursionError:
        reason = "it is nested too deeply"
    raise ValueError(reason)
