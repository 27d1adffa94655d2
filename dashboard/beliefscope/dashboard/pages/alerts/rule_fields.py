"""The fields of the rule form, and the rule that they add up to."""

from dataclasses import dataclass, field
from typing import Any

import dash_mantine_components as dmc
from dash.development.base_component import Component

from beliefscope.dashboard.parts.measures import DRIFT_RATE, MEASURES
from beliefscope.schemas.report import KINDS


@dataclass(frozen=True, slots=True)
class Field:
    """`only` names the sorts of rule, or of channel, that have it. `hint` is its default or an example."""

    name: str
    label: str
    only: str = ""
    hint: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    control: str = "TextInput"

    def applies(self, sort: str) -> bool:
        return not self.only or sort in self.only.split()

    def component(self, group: str, value: Any) -> Component:
        given: dict[str, Any] = {
            "id": {group: self.name},
            "label": self.label,
            "placeholder": self.hint,
            "value": value,
        }
        given["className"] = " ".join(["only", *(f"for-{each}" for each in self.only.split())]) if self.only else ""
        if self.choices:
            data = [{"value": key, "label": label} for key, label in self.choices.items()]
            given |= {"data": data, "allowDeselect": bool(self.hint), "clearable": bool(self.hint)}
        else:
            given |= {"value": "" if value is None else value, "size": "xs"}
            given |= {"data": list(KINDS)} if self.control == "Autocomplete" else {}
            given |= {"hideControls": True} if self.control == "NumberInput" else {}
            given |= {"autoComplete": "new-password"} if self.control == "PasswordInput" else {}
        made: Component = getattr(dmc, "Select" if self.choices else self.control)(**given)
        return made


_FINDINGS = "finding new_cause"
_TRIGGERS = {
    "finding": "Each finding",
    "new_cause": "A cause never seen before",
    "measure": "A measure over a window",
    "no_runs": "An agent gone silent",
}
WHEN = (
    Field("name", "Name"),
    Field("on", "Fires on", choices=_TRIGGERS),
    Field("project", "Project", hint="Any"),
    Field("agent", "Agent", hint="Any"),
    Field("version", "Version", hint="Any"),
    Field("kind", "Kind", _FINDINGS, "Any", control="Autocomplete"),
    Field("tool", "Blamed tool", _FINDINGS, "Any"),
    Field("belief", "Belief", _FINDINGS, "Any"),
    Field("exact", "Tool and belief are", _FINDINGS, choices={"false": "Patterns; * matches", "true": "Exact text"}),
    Field("min_score", "Least score", _FINDINGS, "0.5", control="NumberInput"),
    Field("measure", "Measure", "measure", choices={each.name: each.title for each in (DRIFT_RATE, *MEASURES)}),
    Field("judge", "Counts", "measure", "All runs", {"judged": "Judged runs", "unjudged": "Unjudged runs"}),
    Field("against", "Compared with", "measure", "Nothing", {"previous_version": "The previous version"}),
    Field("above", "Above", "measure", "0.1 is 10%", control="NumberInput"),
    Field("below", "Below", "measure", control="NumberInput"),
    Field("window", "Window", "measure no_runs", "1h"),
    Field("min_runs", "Least runs", "measure", "20", control="NumberInput"),
)
HOW = (
    Field(
        "severity", "Severity", choices={each: each.capitalize() for each in ("critical", "error", "warning", "info")}
    ),
    Field("group_wait", "Gather runs for", _FINDINGS, "0.5s"),
    Field("repeat_every", "Remind every", hint="4h"),
    Field("resolve_after", "Resolve if quiet for", _FINDINGS, "2h"),
    Field("enabled", "State", choices={"true": "On", "false": "Off"}),
)
_CHANNELS = {"webhook": "Webhook", "slack": "Slack", "pagerduty": "PagerDuty", "email": "Email"}
CHANNEL = (
    Field("type", "Add a channel", hint="None", choices=_CHANNELS),
    Field("name", "Its name", "webhook slack pagerduty email", "Optional"),
    Field("url", "URL", "webhook slack", "https://…"),
    Field("secret", "Signing secret", "webhook", "Optional", control="PasswordInput"),
    Field("routing_key", "Integration key", "pagerduty", control="PasswordInput"),
    Field("host", "SMTP host", "email"),
    Field("port", "Port", "email", "587", control="NumberInput"),
    Field("security", "Security", "email", "STARTTLS", {"starttls": "STARTTLS", "tls": "TLS", "none": "None"}),
    Field("username", "User", "email", "Optional"),
    Field("password", "Password", "email", control="PasswordInput"),
    Field("sender", "From", "email"),
    Field("to", "To", "email", "With commas between"),
)


def filled(fields: tuple[Field, ...], values: dict[str, Any], sort: str) -> dict[str, Any]:
    given = {each.name: values.get(each.name) for each in fields if each.applies(sort)}
    return {name: value for name, value in given.items() if value not in (None, "")}
