"""Installs Beliefscope into .venv with the pinned versions, then runs it. It needs nothing but Python.

python3 scripts/bootstrap.py demo          any beliefscope command, with its arguments
python3 scripts/bootstrap.py test [ARGS]   the tests; ARGS go to pytest
python3 scripts/bootstrap.py lint          ruff, mypy and import-linter
python3 scripts/bootstrap.py install       only installs what those two need
"""

import ast
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON = (3, 11)
UV = "uv>=0.13,<0.14"
# This release holds ClickHouse 25.8, the oldest that Beliefscope supports. Those of chdb-core begin at 26.1.
OLDEST_CLICKHOUSE = "chdb==4.0.2"
PIP = (BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile")

# uv reads none of pip's settings, so they are handed over under its own names.
UV_NAMES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "constraint": "UV_CONSTRAINT",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "timeout": "UV_HTTP_TIMEOUT",
    "default-timeout": "UV_HTTP_TIMEOUT",
}


def run(*command: object, env: dict[str, str] | None = None) -> int:
    return subprocess.call([str(part) for part in command], cwd=ROOT, env=env)


def pip_settings() -> dict[str, str]:
    """Those that `pip install` would use."""
    listed = subprocess.run([BIN / "python", "-m", "pip", "config", "list"], capture_output=True, text=True).stdout
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.*)$", listed, re.MULTILINE)
    }


def uv_environment(settings: dict[str, str]) -> dict[str, str]:
    # Like pip, it is to take the best version that any index has.
    env = {**os.environ, "UV_INDEX_STRATEGY": "unsafe-best-match"}
    for name in filter(settings.__contains__, UV_NAMES):
        env[UV_NAMES[name]] = ("," if name == "find-links" else " ").join(settings[name].split())
    return env


def installed_by_uv(wanted: tuple[str, ...]) -> bool:
    """It is several times quicker than pip, which stays for the platforms and settings that uv can't serve."""
    settings = pip_settings()
    if "no-index" in settings or run(*PIP, "--only-binary", "uv", UV):
        return False
    return not run(BIN / "uv", "pip", "install", "--quiet", "--python", VENV, *wanted, env=uv_environment(settings))


def recipe_digest() -> str:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    return hashlib.sha256(recipe + bytes(ROOT)).hexdigest()[:12]


def install(*extras: str) -> None:
    stamps = [VENV / f"installed-{extra}-{recipe_digest()}" for extra in extras]
    if all(stamp.exists() for stamp in stamps):
        return
    print(f"Installing into {VENV}, which may take a minute or two the first time.", flush=True)
    if not shutil.which("pip", path=BIN) and run(sys.executable, "-m", "venv", VENV):
        sys.exit("Python could not make a virtual environment; on Debian or Ubuntu, install python3-venv.")
    wanted = ("--constraint", "constraints.txt", "--editable", f".[{','.join(extras)}]")
    if not installed_by_uv(wanted) and run(*PIP, *wanted):
        sys.exit("pip could not install Beliefscope; its message is above.")
    for stamp in stamps:
        stamp.touch()


def install_oldest_clickhouse() -> None:
    """In a folder of its own, since its module has the name of the present engine's."""
    folder = ROOT / ".oldest-clickhouse"
    if (stamp := folder / OLDEST_CLICKHOUSE).exists():
        return
    if run(*PIP, "--no-deps", "--upgrade", "--target", folder, OLDEST_CLICKHOUSE):
        sys.exit(f"pip could not install {OLDEST_CLICKHOUSE}; its message is above.")
    stamp.touch()


def install_browser() -> None:
    stamp = VENV / f"installed-browser-{recipe_digest()}"
    names = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    if stamp.exists() or any(map(shutil.which, names)):
        return
    if run(BIN / "playwright", "install", "chromium", "--no-shell"):
        print("Chromium could not be downloaded, so the browser tests will be skipped.", flush=True)
    stamp.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Beliefscope needs Python 3.11 or newer.")
    if not arguments:
        sys.exit(__doc__)
    # The install compiles nothing, so each module must be kept compiled from its first import on.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # The text models' libraries take gigabytes, so their tests skip unless they are asked for.
    for_tests = ("server", "test", "semantic") if os.environ.get("CI") else ("server", "test")
    if arguments == ["install"]:
        install(*for_tests, "lint")
        return 0
    if arguments[0] == "test":
        install(*for_tests)
        install_browser()
        if os.environ.get("CI"):
            install_oldest_clickhouse()
        return run(BIN / "python", "-m", "pytest", *arguments[1:])
    if arguments[0] == "lint":
        install("server", "test", "lint")
        checks = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
        return max([run(BIN / tool, *options) for tool, *options in checks])
    install("server", *["semantic"] * ("--semantic" in arguments))
    return os.execv(BIN / "beliefscope", ["beliefscope", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
