"""What replays have found, with a link to a trial of each arm side by side."""

import shlex

from dash import html
from dash.development.base_component import Component

from beliefscope.dashboard.parts.badges import badge
from beliefscope.dashboard.parts.judge import JUDGE_FLAGS
from beliefscope.dashboard.parts.states import Content, note
from beliefscope.dashboard.parts.wording import moment
from beliefscope.schemas.paths import link, run_link
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.report import Finding
from beliefscope.schemas.text import counted, printable
from beliefscope.schemas.views import RunSummary, Timeline

_TONES = {"confirmed": "drifted", "refuted": "healthy", "inconclusive": "warning"}
_ARMS = {"control": "control: nothing changed", "changed": "trial with the change"}
_SUSPECTS = 3


def replay_of(finding: Finding, timeline: Timeline) -> Component | None:
    """Or how to get one."""
    run = timeline.run
    if finding.replay:
        return _replay(finding.replay, run, "Replay")
    if run.trial_of or "withheld" in timeline.incomplete:
        return None
    command = ["beliefscope", "replay", run.run_id, "--agent", "MODULE:FUNCTION"]
    command += ["--finding", finding.id] * (finding is not timeline.report.findings[0])
    command += JUDGE_FLAGS.split() * (finding.tier == "judge")
    return html.P(["To test this: ", html.Code(printable(shlex.join(command)))], className="replay-hint muted")


def other_replays(timeline: Timeline, finding: Finding | None) -> Component | None:
    """Of a check, of a result that wasn't blamed, of another finding, or from before."""
    shown = finding.replay.id if finding and finding.replay else None
    if not (others := [each for each in timeline.replays if each.id != shown]):
        return None
    listed = [_replay(each, timeline.run, _about(each, timeline)) for each in others]
    summary = html.Summary(counted(len(others), "other replay" if shown else "replay"))
    return html.Details([summary, *listed], open=not shown and len(others) <= 2, id="other-replays")


def trial_mark(run: RunSummary) -> list[Content]:
    if not (of := run.trial_of):
        return []
    return [
        badge(_ARMS[of.arm], "live"),
        " A replay of ",
        html.A("this run", href=run_link(of.run_id, run.project)),
        ".",
    ]


def _about(replay: Replay, timeline: Timeline) -> str:
    if replay.check:
        return f"Check {replay.check}"
    belief = next((each.belief for each in timeline.report.findings if each.id == replay.finding_id), None)
    return f"Drift of {belief}" if belief else "An earlier finding"


def _replay(replay: Replay, run: RunSummary, title: str) -> html.Div:
    pair = link("/compare", a=replay.control_run_id, b=replay.changed_run_id or run.run_id, project=run.project)
    head = [
        html.H3(title),
        badge(replay.verdict, _TONES[replay.verdict]),
        html.Span(replay.reason, className="reason"),
        html.A("Side by side", href=pair, className="button") if replay.control_run_id else None,
    ]
    changes = [
        html.Li(
            [
                html.A(f"{each.tool}, step {each.step}", href=run_link(each.run_id, run.project, step=each.step)),
                ": ",
                html.Code(each.before),
                " → ",
                html.Code(each.after),
            ]
        )
        for each in replay.suspects[:_SUSPECTS]
    ]
    rates = [f"{name} {rate}." for name, rate in (("Control:", replay.control), ("Changed:", replay.changed)) if rate]
    details = [
        *rates,
        *["Intervals are 95%."] * bool(rates),
        *replay.notes,
        f"Replayed {moment(replay.replayed_at)} UTC.",
    ]
    return html.Div(
        [html.Div(head), html.Ul(changes) if changes else None, note(" ".join(details))], className="replay"
    )
