"""Environments for the peers that benchmarks run beside Beliefscope. Each is made once, from PyPI."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path


def environment(name: str, *requirements: str) -> Path:
    """The python of a virtual environment that holds `requirements`. It is made anew when they change."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "beliefscope" / "peers"
    home.mkdir(parents=True, exist_ok=True)
    folder, wanted = home / name, "\n".join([sys.version, *requirements])
    python, receipt = folder / "bin" / "python", folder / "requirements.txt"
    with (home / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
            print(f"Installing {' '.join(requirements)} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            _install(folder, python, requirements)
            # Last, so that an install that was cut short is done again.
            receipt.write_text(wanted)
    return python


def _install(folder: Path, python: Path, requirements: tuple[str, ...]) -> None:
    if uv := shutil.which("uv"):
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
        # Compiled as pip would, or a peer's first start would be slower than its users find it.
        subprocess.run([uv, "pip", "install", "--quiet", "--compile", "--python", python, *requirements], check=True)
    else:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
