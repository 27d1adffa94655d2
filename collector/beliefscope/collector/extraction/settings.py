"""Which model is asked, and about what."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from beliefscope.collector.errors import Refusal

KEY_VARIABLE = "BELIEFSCOPE_EXTRACT_KEY"


@dataclass(frozen=True, slots=True)
class ExtractionSettings:
    """Raises Refusal, which never repeats the URL or the key. With no `agents`, all are extracted from."""

    url: str = field(repr=False)
    model: str
    tokens_a_day: int
    agents: tuple[str, ...] = ()
    key: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not (self.url and self.model):
            raise Refusal("Extraction needs both --extract-url and --extract-model.")
        try:
            parts = urlsplit(self.url)
            is_whole = parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna")
        except ValueError:
            is_whole = False
        if not is_whole or not re.fullmatch(r"[!-~]+", self.url):
            raise Refusal("--extract-url takes the base of an OpenAI-compatible API, as in http://localhost:11434/v1.")
        if "@" in parts.netloc:
            raise Refusal(f"--extract-url can't hold a user or a password; put the key in {KEY_VARIABLE}.")
        if not re.fullmatch(r"[!-~]*", self.key):
            raise Refusal(f"{KEY_VARIABLE} has a space or another character in it that no key has.")

    @property
    def host(self) -> str:
        """All of the URL that may be shown."""
        return urlsplit(self.url).netloc

    def covers(self, agent: str) -> bool:
        return not self.agents or agent in self.agents
