"""`beliefscope doctor`. It works in the base install."""

import argparse
import platform
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

from beliefscope.collector.cli import _SERVER_MODULES
from beliefscope.collector.upkeep.checks import Check
from beliefscope.schemas import __version__
from beliefscope.schemas.text import counted, printable

_REINSTALL = "Install Beliefscope again; `pip check` shows what conflicts."
# They are released together, and work only together.
_OPENTELEMETRY = ("api", "sdk", "proto", "exporter-otlp-proto-common")


def run(arguments: argparse.Namespace) -> int:
    statuses = []
    for check in _checks(arguments.endpoint):
        statuses.append(check.status)
        print(printable(f"{check.status:<8} {check.name:<12} {check.found}"), flush=True)
        if check.advice:
            print(printable(f"{'':<21} {check.advice}"))
    failed = statuses.count("failed")
    print(f"\n{counted(failed, 'check')} failed, with {counted(statuses.count('warning'), 'warning')}.")
    return 1 if failed else 0


def _checks(endpoint: str | None) -> Iterator[Check]:
    try:
        import_module("beliefscope.sdk._http")
        versions = {f"opentelemetry-{name}": version(f"opentelemetry-{name}") for name in _OPENTELEMETRY}
    except Exception as error:
        yield Check("install", "failed", f"The SDK can't be imported: {error}", _REINSTALL)
        return
    yield _install(versions)
    # Only now, since it imports the SDK.
    from beliefscope.collector.cli.agents_view import checks

    yield from checks(endpoint)


def _install(opentelemetry: dict[str, str]) -> Check:
    if len(set(opentelemetry.values())) > 1:
        listed = ", ".join(f"{name} {number}" for name, number in opentelemetry.items())
        return Check("install", "failed", f"OpenTelemetry's packages differ in version: {listed}.", _REINSTALL)
    missing = next((name for name in _SERVER_MODULES if find_spec(name) is None), None)
    extra = f"without the server extra ({missing} is missing)" if missing else "with the server extra"
    return Check("install", "ok", f"Beliefscope {__version__} on Python {platform.python_version()}, {extra}.")
