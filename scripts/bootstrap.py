"""Installs Beliefscope into .venv with the pinned versions, then runs it. It needs nothing but Python.

python3 scripts/bootstrap.py demo          any beliefscope command, with its arguments
python3 scripts/bootstrap.py test [ARGS]   the tests; ARGS go to pytest
python3 scripts/bootstrap.py lint          ruff, mypy and import-linter
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON = (3, 11)


def run(*command: object) -> int:
    return subprocess.call([str(part) for part in command], cwd=ROOT)


def install(extras: str) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f"installed-{hashlib.sha256(recipe + f'{ROOT}{extras}'.encode()).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV}, which takes a minute or two the first time.", flush=True)
    if not (BIN / "pip").exists() and run(sys.executable, "-m", "venv", VENV):
        sys.exit("Python could not make a virtual environment; on Debian or Ubuntu, install python3-venv.")
    pip = (BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    if run(*pip, "--constraint", "constraints.txt", "--editable", f".[{extras}]"):
        sys.exit("pip could not install Beliefscope; its message is above.")
    has_browser = any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if "test" in extras and not has_browser and run(BIN / "playwright", "install", "chromium", "--no-shell"):
        print("Chromium could not be downloaded, so the browser tests will be skipped.", flush=True)
    stamp.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Beliefscope needs Python 3.11 or newer.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        # The text models' libraries take gigabytes, so their tests skip unless they are asked for.
        install("server,test,semantic" if os.environ.get("CI") else "server,test")
        return run(BIN / "python", "-m", "pytest", *arguments[1:])
    if arguments[0] == "lint":
        install("server,test,lint")
        checks = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
        return max([run(BIN / tool, *options) for tool, *options in checks])
    install("server,semantic" if "--semantic" in arguments else "server")
    return os.execv(BIN / "beliefscope", ["beliefscope", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
