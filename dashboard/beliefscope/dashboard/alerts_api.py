"""The API's routes about alerts."""

from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter

from beliefscope.schemas.alerts import AlertHistory, AlertPage, Preview, Rules, Silence, TestResult
from beliefscope.sdk._client import Client

_RULE = TypeAdapter(dict[str, Any])
_RULES, _PREVIEW, _RESULTS = TypeAdapter(Rules), TypeAdapter(Preview), TypeAdapter(list[TestResult])
_PAGE, _HISTORY, _SILENCES = TypeAdapter(AlertPage), TypeAdapter(AlertHistory), TypeAdapter(list[Silence])


class AlertsApi:
    def __init__(self, client: Client) -> None:
        self._client = client

    def page(self, limit: int, offset: int) -> AlertPage:
        return _PAGE.validate_json(self._client.get(_path(), limit=limit, offset=offset))

    def history(self, alert_id: str) -> AlertHistory:
        return _HISTORY.validate_json(self._client.get(_path(alert_id)))

    def change(self, alert_id: str, how: str) -> None:
        self._client.post(_path(alert_id, how))

    def rules(self) -> Rules:
        return _RULES.validate_json(self._client.get(_path("rules")))

    def rule(self, rule_id: str) -> dict[str, Any]:
        return _RULE.validate_json(self._client.get(_path("rules", rule_id)))

    def save(self, rule: dict[str, Any], rule_id: str | None) -> str:
        """Returns its id."""
        saved = (
            self._client.call("PUT", _path("rules", rule_id), rule)
            if rule_id
            else self._client.post(_path("rules"), rule)
        )
        return str(_RULE.validate_json(saved)["id"])

    def delete_rule(self, rule_id: str) -> None:
        self._client.call("DELETE", _path("rules", rule_id))

    def preview(self, rule: dict[str, Any]) -> Preview:
        return _PREVIEW.validate_json(self._client.post(_path("rules", "preview"), rule))

    def test(self, rule: dict[str, Any]) -> list[TestResult]:
        return _RESULTS.validate_json(self._client.post(_path("rules", "test"), rule))

    def test_saved(self, rule_id: str) -> list[TestResult]:
        return _RESULTS.validate_json(self._client.post(_path("rules", rule_id, "test")))

    def silences(self) -> list[Silence]:
        return _SILENCES.validate_json(self._client.get(_path("silences")))

    def silence(self, silence: dict[str, Any]) -> None:
        self._client.post(_path("silences"), silence)

    def end_silence(self, silence_id: str) -> None:
        self._client.call("DELETE", _path("silences", silence_id))


def _path(*parts: str) -> str:
    return "/".join(["/api/v1/alerts", *(quote(part, safe="") for part in parts)])
