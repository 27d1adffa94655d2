"""Settings: `configure` first, then BELIEFSCOPE_* variables, then OTEL_* ones."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.util.re import parse_env_headers

from beliefscope.schemas.masking import Mask
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.wire import fitted

DEFAULT_ENDPOINT = "http://127.0.0.1:4318"
TRACES_PATH = "/v1/traces"
_DEFAULT_SPOOL_MB = 256


@dataclass(frozen=True, slots=True, eq=False)
class Settings:
    url: str = DEFAULT_ENDPOINT + TRACES_PATH
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 10.0
    certificate: str | None = None
    project: str = DEFAULT_PROJECT
    capture_content: bool = True
    mask: Mask | None = None
    mask_secrets: bool = True
    mask_key: str | None = field(default=None, repr=False)
    disabled: bool = False
    # What has disabled it, if that wasn't its own switch. Guarded tools then have no verdict.
    disabled_by: str | None = None
    # Where this machine keeps spans and ontologies while the collector is away.
    folder: Path | None = None
    spool_bytes: int = 0

    @property
    def endpoint(self) -> str:
        return self.url.removesuffix(TRACES_PATH)


def resolve(given: Mapping[str, Any]) -> Settings:
    """Raises ValueError for a setting that can't be used."""

    def text(name: str) -> str | None:
        return str(given.get(name) or os.environ.get(f"BELIEFSCOPE_{name.upper()}", "")).strip() or None

    def switch(name: str, default: bool) -> bool:
        return bool(given[name]) if name in given else _switch(f"BELIEFSCOPE_{name.upper()}", default)

    url, otlp = (traces_url(endpoint), {}) if (endpoint := text("endpoint")) else _otlp()
    headers = dict(parse_env_headers(otlp.get("HEADERS", ""), liberal=True))
    if key := text("api_key"):
        if not re.fullmatch(r"[!-~]+", key):
            raise ValueError("the API key must be printable ASCII with no spaces")
        headers["authorization"] = f"Bearer {key}"
    timeout = text("timeout") or otlp.get("TIMEOUT", "")
    disabled = switch("disabled", os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true")
    return Settings(
        url=url,
        headers=headers,
        timeout=float(timeout) if re.fullmatch(r"[1-9]\d{0,5}(\.\d+)?", timeout) else 10.0,
        certificate=text("certificate") or otlp.get("CERTIFICATE"),
        project=fitted(text("project") or DEFAULT_PROJECT),
        capture_content=switch("capture_content", True),
        mask=given.get("mask"),
        mask_secrets=bool(given.get("mask_secrets", True)),
        mask_key=text("mask_key"),
        disabled=disabled,
        disabled_by="OTEL_SDK_DISABLED is set" if disabled and not switch("disabled", False) else None,
        folder=_folder(text("spool_dir")),
        spool_bytes=_spool_bytes(given.get("spool_mb", text("spool_mb") or _DEFAULT_SPOOL_MB)),
    )


def traces_url(endpoint: str) -> str:
    return _checked(endpoint).rstrip("/").removesuffix(TRACES_PATH) + TRACES_PATH


def _checked(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password:
        raise ValueError("the endpoint must not hold a user name or password; set an API key instead")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"the endpoint must be a URL such as {DEFAULT_ENDPOINT}, not {url!r}")
    return url


def _folder(given: str | None) -> Path | None:
    """None for a user who has no home."""
    if given:
        return Path(os.path.abspath(os.path.expanduser(given)))
    caches = (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"))
    return next((Path(cache, "beliefscope") for cache in caches if os.path.isabs(cache)), None)


def _spool_bytes(megabytes: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if megabytes is not True and float(megabytes) >= 0:
            return int(float(megabytes) * 2**20)
    raise ValueError(f"spool_mb (BELIEFSCOPE_SPOOL_MB) must be a number of MiB, or 0 for no spool, not {megabytes!r}")


def _otlp() -> tuple[str, dict[str, str]]:
    """The URL that OTEL_* variables give for traces, and those of them that are meant for it, by their last word."""
    general, for_traces = (
        {name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix) and value}
        for prefix in ("OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_")
    )
    url = _checked(for_traces.get("ENDPOINT") or traces_url(general.get("ENDPOINT", DEFAULT_ENDPOINT)))
    is_same_host = urlsplit(general.get("ENDPOINT", url)).hostname == urlsplit(url).hostname
    return url, general | for_traces if is_same_host else for_traces


def _switch(variable: str, default: bool) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    if value and value not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError(f"{variable} must be true or false, not {value!r}")
    return value in ("1", "true", "yes", "on") if value else default
