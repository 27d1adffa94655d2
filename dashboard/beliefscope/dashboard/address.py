"""The address holds all that a page shows: its filters, its tab and its selected step."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from urllib.parse import parse_qsl, unquote

from pydantic import TypeAdapter

from beliefscope.schemas.paths import link
from beliefscope.schemas.run import DEFAULT_PROJECT

FILTERS = (
    *("project", "agent", "version", "subject", "last", "since", "until"),
    *("drifted", "unchecked", "failed", "judge", "kind", "cause", "belief", "tool", "search"),
)
LAST = {"1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}

_TIME = TypeAdapter(datetime)


@dataclass(frozen=True, slots=True)
class Address:
    """`revision` is that of the data when the browser last asked."""

    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    revision: str = ""

    @classmethod
    def parse(cls, href: str, revision: str = "") -> "Address":
        path, _, search = href.partition("?")
        return cls(path, dict(parse_qsl(search)), revision)

    @property
    def run_id(self) -> str:
        return self.query.get("id") or unquote(self.path.removeprefix("/runs/"))

    @property
    def subject(self) -> str:
        return self.query.get("id") or unquote(self.path.removeprefix("/subjects/"))

    @property
    def project(self) -> str:
        """For a page that is about one project."""
        return self.query.get("project") or DEFAULT_PROJECT

    @property
    def filters(self) -> dict[str, str]:
        return {name: self.query[name] for name in FILTERS if name in self.query}

    @property
    def api_filters(self) -> dict[str, str]:
        """Every time filter that is shown applies, and a last day counts whole. The API refuses what is no time."""
        filters = self.filters
        with suppress(ValueError, OverflowError):
            filters["until"] = (date.fromisoformat(filters.get("until", "")) + timedelta(1)).isoformat()
        if (last := filters.pop("last", None)) in LAST:
            began = datetime.now(UTC) - timedelta(hours=int(last[:-1]) * (24 if last.endswith("d") else 1))
            with suppress(ValueError):
                since = _TIME.validate_python(filters.get("since", began))
                filters["since"] = max(began, since.replace(tzinfo=since.tzinfo or UTC)).isoformat()
        return filters

    def get(self, name: str) -> str | None:
        return self.query.get(name)

    def number(self, name: str) -> int | None:
        text = self.query.get(name, "")
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else None

    def changed(self, **parameters: object) -> str:
        """None takes a parameter away."""
        return link(self.path, **{**self.query, **parameters})

    def elsewhere(self, path: str, **parameters: object) -> str:
        """Another page, under the same filters."""
        return link(path, **{**self.filters, **parameters})
