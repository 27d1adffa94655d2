"""Where a model is, which API it speaks, and how the key is sent."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from beliefscope.collector.errors import Refusal

Purpose = Literal["judge", "extract"]
Api = Literal["openai", "anthropic"]

_ROUTES: dict[Api, str] = {"openai": "/chat/completions", "anthropic": "/messages"}
_AZURE_HOST = re.compile(r"\.azure\.(com|us|cn)$")
_GEMINI_HOST = "generativelanguage.googleapis.com"
_VERSION = re.compile(r"/v\d|/deployments/")


def key_variable(purpose: Purpose) -> str:
    return f"BELIEFSCOPE_{purpose.upper()}_KEY"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Raises Refusal, which never repeats the URL or the key."""

    url: str = field(repr=False)
    model: str
    key: str = field(default="", repr=False)
    purpose: Purpose = "judge"

    def __post_init__(self) -> None:
        flag, variable = f"--{self.purpose}", key_variable(self.purpose)
        if not (self.url and self.model):
            user = "The judge" if self.purpose == "judge" else "Extraction"
            raise Refusal(f"{user} needs both {flag}-url and {flag}-model.")
        try:
            parts = urlsplit(self.url)
            is_whole = parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna")
        except ValueError:
            is_whole = False
        if not is_whole or not re.fullmatch(r"[!-~]+", self.url):
            raise Refusal(
                f"{flag}-url takes the base of an OpenAI-compatible API or of Anthropic's, "
                "as in http://localhost:11434/v1 or https://api.anthropic.com."
            )
        if "@" in parts.netloc:
            raise Refusal(f"{flag}-url can't hold a user or a password; put the key in {variable}.")
        if not re.fullmatch(r"[!-~]*", self.key):
            raise Refusal(f"{variable} has a space or another character in it that no key has.")

    @property
    def host(self) -> str:
        """All of the URL that may be shown."""
        return urlsplit(self.url).netloc

    @property
    def is_loopback(self) -> bool:
        try:
            address = ipaddress.ip_address(self._hostname)
        except ValueError:
            return self._hostname.rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified

    @property
    def api(self) -> Api:
        path = self._path
        is_named = self._hostname == "api.anthropic.com" or "anthropic" in path.lower().split("/")
        is_anthropic = path.endswith(_ROUTES["anthropic"]) or (is_named and not path.endswith(_ROUTES["openai"]))
        return "anthropic" if is_anthropic else "openai"

    @property
    def addresses(self) -> list[str]:
        """Return where to post, the likeliest first. A base that names no version may or may not need /v1."""
        path, route = self._path, _ROUTES[self.api]
        if path.endswith(route):
            bases = [path.removesuffix(route)]
        elif self._hostname == _GEMINI_HOST and not path.endswith("/openai"):
            bases = ["/v1beta/openai"]
        elif _AZURE_HOST.search(self._hostname) and path in ("", "/openai"):
            bases = ["/openai/v1", path]
        elif self.api == "anthropic":
            bases = [path.removesuffix("/v1") + "/v1"]
        elif _VERSION.search(path):
            bases = [path]
        else:
            bases = [path, f"{path}/v1"] if path else ["/v1", ""]
        return [urlsplit(self.url)._replace(path=base + route, fragment="").geturl() for base in bases]

    @property
    def key_headers(self) -> dict[str, str]:
        """Gateways differ in which header they read, so the provider's own is sent beside the usual one."""
        if not self.key:
            return {}
        headers = {"Authorization": f"Bearer {self.key}"}
        if self.api == "anthropic":
            headers["x-api-key"] = self.key
        elif _AZURE_HOST.search(self._hostname) or re.search(r"/openai/(v1|deployments)|[?&]api-version=", self.url):
            headers["api-key"] = self.key
        return headers

    @property
    def _hostname(self) -> str:
        return (urlsplit(self.url).hostname or "").removesuffix(".")

    @property
    def _path(self) -> str:
        return urlsplit(self.url).path.rstrip("/")


def named_endpoint(url: str | None, model: str | None, purpose: Purpose) -> Endpoint:
    """Return the one that the flags name, with its key from the environment."""
    return Endpoint(url or "", model or "", os.environ.get(key_variable(purpose), "").strip(), purpose)
