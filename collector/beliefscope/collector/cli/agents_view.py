"""The doctor's checks of what an agent started here would find: its settings, its spool and its server."""

import gzip
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from beliefscope.collector.cli.access_flags import admin_secret
from beliefscope.collector.upkeep.checks import Check, clock_check
from beliefscope.schemas import __version__
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.sdk._http import Answer, Http, Unreachable
from beliefscope.sdk._settings import Settings, resolve
from beliefscope.sdk._spool import Spool
from beliefscope.sdk._spool_file import SUFFIX

_SECONDS = 10
_ELSEWHERE = "Set BELIEFSCOPE_SPOOL_DIR to a folder of this user's own that outlasts the process."
_WHERE = "Start `beliefscope serve`, or correct BELIEFSCOPE_ENDPOINT."


def checks(endpoint: str | None) -> Iterator[Check]:
    try:
        settings = resolve({"endpoint": endpoint})
        http = Http(settings.url, settings.headers, _SECONDS, settings.certificate)
    except ValueError as error:
        yield Check("settings", "failed", f"They can't be used: {error}.", "Correct that setting.")
        return
    except OSError as error:
        advice = "Correct BELIEFSCOPE_CERTIFICATE or OTEL_*_CERTIFICATE."
        yield Check("settings", "failed", f"The certificate can't be used: {error}.", advice)
        return
    yield _settings(settings)
    yield _spool(settings)
    try:
        yield from _server(settings, http)
    except Unreachable as error:
        yield Check("endpoint", "failed", f"Nothing answers at {_shown(settings.url)} ({error}).", _WHERE)


def _settings(settings: Settings) -> Check:
    if settings.disabled:
        return Check("settings", "warning", "Recording is off.", "Unset BELIEFSCOPE_DISABLED and OTEL_SDK_DISABLED.")
    key = "with" if "authorization" in settings.headers else "without"
    content = "" if settings.capture_content else ", and with no content"
    project = "" if settings.project == DEFAULT_PROJECT else f" of the project {settings.project!r}"
    found = f"Spans{project} go to {_shown(settings.url)}, {key} a key{content}."
    return Check("settings", "ok", found)


def _spool(settings: Settings) -> Check:
    lost = "so spans are lost if the server is away for long"
    if not settings.spool_bytes:
        return Check("spool", "warning", f"It is off, {lost}.", "Unset BELIEFSCOPE_SPOOL_MB.")
    if not settings.folder:
        return Check("spool", "failed", f"This user has no home, {lost}.", _ELSEWHERE)
    spool, waiting, for_others = Spool(settings.folder, settings), 0, 0
    root = spool.root
    try:
        # The doctor may run as another user than the agent, so it leaves no folder behind.
        nearest = next(folder for folder in (root, *root.parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        free = shutil.disk_usage(nearest).free
        if os.name == "posix" and nearest == root and root.stat().st_uid != os.geteuid():
            return Check("spool", "failed", f"{root} belongs to another user, {lost}.", _ELSEWHERE)
        for file in root.glob(f"*/*{SUFFIX}"):
            with suppress(FileNotFoundError):
                waiting += (size := file.stat().st_size)
                for_others += size * (file.parent != spool.folder)
    except OSError as error:
        return Check("spool", "failed", f"{root} can't be written ({error.strerror}), {lost}.", _ELSEWHERE)
    if free + waiting < settings.spool_bytes:
        return Check("spool", "warning", f"The disk of {root} has only {free / 2**20:,.0f} MiB free.", "Make room.")
    if for_others:
        found = f"{for_others / 1000:,.1f} kB of spans wait in {root} for another endpoint, project or key."
        advice = "If only the key has changed, run the same agent again. Else only the old settings can send them."
        return Check("spool", "warning", found, advice)
    if waiting:
        advice = "The next run that is recorded with these settings sends them, once the server takes spans."
        return Check("spool", "warning", f"{waiting / 1000:,.1f} kB of spans wait in {root}.", advice)
    return Check("spool", "ok", f"{root} can be written, and nothing waits in it.")


def _server(settings: Settings, http: Http) -> Iterator[Check]:
    # A request with no spans, so that nothing is stored.
    yield _ingest(http.store_spans(settings.url, gzip.compress(b"")), settings)
    base = settings.endpoint
    asked, ready, answered = time.time(), _object(http.get(f"{base}/readyz")), time.time()
    if not isinstance(clock := ready.get("time"), float):
        found = "It has no /readyz, so it is an older Beliefscope, another OTLP receiver, or behind a proxy."
        yield Check("server", "skipped", found, "To check the server itself, give its address with --endpoint.")
        return
    yield _readiness(ready)
    yield from _key(http.get(f"{base}/api/v1/keys/self"), settings)
    yield clock_check("clock", "The server's", clock - min(max(clock, asked), answered), "this machine's")
    if secret := admin_secret():
        http = Http(base, {**settings.headers, "authorization": f"Bearer {secret}"}, _SECONDS, settings.certificate)
    answer = http.get(f"{base}/api/v1/doctor")
    if answer.status in (401, 403):
        advice = "To check the store too, set BELIEFSCOPE_ADMIN_KEY to an admin key for all projects."
        yield Check("store", "skipped", "The server doesn't show it to this key.", advice)
    elif isinstance(found_there := _object(answer).get("checks"), list):
        yield from (Check(each["name"], each["status"], each["found"], each["advice"]) for each in found_there)
    else:
        yield Check("store", "failed", f"/api/v1/doctor answered {answer.status}.", "Read the server's log.")


def _ingest(answer: Answer, settings: Settings) -> Check:
    has_key = "authorization" in settings.headers
    if answer.ok:
        return Check("endpoint", "ok", f"It takes spans {'with this key' if has_key else 'without a key'}.")
    found = f"It answers spans with {answer.status}. {answer.reason()[:300]}".strip()
    if answer.status in (401, 403):
        advice = "Set BELIEFSCOPE_API_KEY to a key from `beliefscope keys create --role ingest`."
        return Check("endpoint", "failed", found, "Allow that name." if "--allow-host" in found else advice)
    if answer.retryable:
        return Check("endpoint", "failed", found, "It is overloaded, or its store is away. Read the server's log.")
    return Check("endpoint", "failed", found, "BELIEFSCOPE_ENDPOINT must be an OTLP/HTTP address, with no redirect.")


def _key(answer: Answer, settings: Settings) -> Iterator[Check]:
    """A key that is refused has failed already. In a fleet, the question goes on to the leader."""
    key = _object(answer)
    if answer.status in (502, 503):
        found = f"The API fails at this address, and guard checks and recalls may too. {answer.detail()}"
        yield Check("leader", "warning", found, "Check that a worker runs, and can be reached at its --advertise.")
    elif (own := key.get("project")) and settings.project not in (own, DEFAULT_PROJECT):
        found = f"It is for the project {own!r}, so spans of {settings.project!r} are refused."
        yield Check("key", "failed", found, "Unset BELIEFSCOPE_PROJECT, or use that project's key.")
    elif key.get("id"):
        where = f"the project {own!r}" if own else "all projects"
        tied = f", and only for {' and '.join(map(repr, key['agents']))}" if key["agents"] else ""
        yield Check("key", "ok", f"It has the role {key['role']} in {where}{tied}.")


def _readiness(ready: dict[str, Any]) -> Check:
    version = ready.get("version")
    if ready.get("status") != "ok":
        advice = "Check that ClickHouse runs and has room on its disk; the server's log has the error."
        return Check("server", "failed", f"It is not ready. {ready.get('detail')}", advice)
    if version != __version__:
        advice = "That is fine if the server is the newer; else upgrade it."
        return Check("server", "warning", f"It is ready, and is Beliefscope {version}, not {__version__}.", advice)
    return Check("server", "ok", f"Beliefscope {version} is ready.")


def _object(answer: Answer) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(body := json.loads(answer.body), dict):
            return body
    return {}


def _shown(url: str) -> str:
    """Its query may hold a token."""
    return urlsplit(url)._replace(query="").geturl()
