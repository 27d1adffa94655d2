"""What the address picks out of a run, and what is picked until the user chooses."""

import re
from dataclasses import dataclass
from functools import cached_property

from dash import html

from beliefscope.dashboard.address import Address
from beliefscope.dashboard.api import Api, RunApi
from beliefscope.dashboard.figures.calls import LABELLED
from beliefscope.dashboard.figures.lanes import contaminated_marks
from beliefscope.schemas.paths import link
from beliefscope.schemas.report import Cause, Finding
from beliefscope.schemas.text import counted
from beliefscope.schemas.views import Lane, Timeline

FOLDED_LANES = 12
MAX_LANES = 300

# Step, observation, start and end.
_QUOTE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})-([0-9]{1,9})-([0-9]{1,9})")


@dataclass
class Selection:
    api: RunApi
    address: Address
    timeline: Timeline

    @classmethod
    def at(cls, api: Api, address: Address) -> "Selection":
        run = api.run(address.run_id, address.get("project"), address.revision)
        return cls(run, address, run.timeline())

    @cached_property
    def finding(self) -> Finding | None:
        findings = self.timeline.report.findings
        return next(
            (each for each in findings if each.id == self.address.get("finding")), findings[0] if findings else None
        )

    @cached_property
    def first_step(self) -> int:
        """The finding's step, else the one at which it failed, else where a live run has got to, else the first."""
        report = self.timeline.report
        failure = self.api.measures().failure if self.timeline.run.fault and not self.finding else None
        if failure and failure.step is not None:
            return failure.step
        return self.finding.step if self.finding else 0 if report.status == "ok" else report.steps - 1

    @cached_property
    def step(self) -> int:
        chosen = self.address.number("step")
        return min(self.first_step if chosen is None else chosen, self.timeline.report.steps - 1)

    @cached_property
    def window(self) -> range:
        """The steps that the lanes show. It moves by thirds, and not with every step."""
        steps = self.timeline.report.steps
        width = min(max(self.address.number("span") or LABELLED, 10), steps)
        third = max(width // 3, 1)
        first = max(min((self.step // third - 1) * third, steps - width), 0)
        return range(first, first + width)

    @property
    def key(self) -> str | None:
        """The belief that was clicked, else the finding's."""
        return self.address.get("key") or (self.finding.belief if self.finding else None)

    @property
    def quote(self) -> Cause | None:
        """The span of one of this step's results that a link to evidence points at."""
        numbers = _QUOTE.fullmatch(self.address.get("quote") or "")
        if numbers is None or int(numbers[1]) != self.step:
            return None
        observation, start, end = map(int, numbers.groups()[1:])
        return Cause(self.timeline.run.run_id, "", None, self.step, "", observation, start, end)

    @cached_property
    def plain_arguments(self) -> set[tuple[str, str]]:
        """By origin and key. An argument that was given a drifted value is not plain."""
        touched = {(origin, key) for origin, key, _ in self._contaminated}
        plain: set[tuple[str, str]] = {(lane.origin, lane.key) for lane in self.timeline.lanes if lane.plain_argument}
        return plain - touched

    @property
    def folded_arguments(self) -> set[tuple[str, str]]:
        return set() if self.address.get("arguments") else self.plain_arguments

    @cached_property
    def _contaminated(self) -> set[tuple[str, str, int]]:
        return contaminated_marks(self.timeline)

    @cached_property
    def lanes(self) -> list[Lane]:
        """Drifted, then contradicted, then contaminated, then changed, then those that were only set once."""
        findings, window = self.timeline.report.findings, self.window
        drifted = {(each.origin, each.belief): rank for rank, each in reversed(list(enumerate(findings, 1)))}
        drifted |= {(self.finding.origin, self.finding.belief): 0} if self.finding else {}
        touched = {(origin, key) for origin, key, step in self._contaminated if step in window}

        def rank(lane: Lane) -> tuple[int, ...]:
            drift = drifted.get((lane.origin, lane.key))
            changes = [mark.step for mark in lane.marks if mark.op != "inherit"]
            in_view = any(step in window for step in changes)
            # In a long run, findings elsewhere would crowd out all that happens here.
            leads = drift is not None and (in_view or drift == 0 or len(window) == self.timeline.report.steps)
            first = drift if leads and drift is not None else len(findings) + 1
            said = {(mark.preview, mark.standing) for mark in lane.marks if mark.standing}
            return (
                first,
                not any(mark.standing == "contradicted" and mark.step in window for mark in lane.marks),
                (lane.origin, lane.key) not in touched,
                not in_view,
                lane.origin == "derived",
                lane.origin == "derived" and not said,
                bool(said) and lane.kind not in ("hypothesis", "constraint"),
                all(mark.tier != "judge" for mark in lane.marks),  # it names only what drives the run
                len(said) == 1,
                len(lane.marks) < 2,
                drift is None,
                -len(lane.marks) if said else 0,
                -lane.marks[-1].step if said else 0,  # an agent comes to its conclusions last
            )

        folded, asked = self.folded_arguments, self.address.get("key")
        kept = (each for each in self.timeline.lanes if (each.origin, each.key) not in folded or each.key == asked)
        return sorted(kept, key=rank)

    @cached_property
    def marks(self) -> dict[tuple[str, str], str]:
        """By origin and key: the beliefs that have drifted or been contaminated by the selected step."""
        marks: dict[tuple[str, str], str] = {}
        standing = [
            each
            for each in reversed(self.timeline.report.findings)
            if each.step <= self.step
            and not (
                each.recovered
                and each.recovered.run_id == self.timeline.run.run_id
                and each.recovered.step <= self.step
            )
        ]
        for finding in standing:
            reached = (each for each in finding.contaminated if each.type == "belief" and not each.run_id)
            marks |= {("declared", each.name): "contaminated" for each in reached if each.step <= self.step}
        return marks | {(each.origin, each.belief): each.kind for each in standing}

    def history_link(self, key: str, origin: str) -> str:
        return link("#", tab="history", key=key, origin=origin)


def arguments_fold(count: int) -> list[html.A | str]:
    return [f"{counted(count, 'tool argument')} folded away. ", html.A("Show arguments", href="#?arguments=shown")]
