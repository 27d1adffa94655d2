"""Reports as JUnit XML, one test case for each run."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats import Problem
from beliefscope.collector.runs.telling import told_in_full
from beliefscope.schemas.coverage import not_cleared
from beliefscope.schemas.judging import WHY_UNJUDGED
from beliefscope.schemas.report import Report
from beliefscope.schemas.text import printable


class Junit:
    """The file is opened at once, so that a bad path is refused before any work. XML can't hold control characters."""

    def __init__(self, path: Path, inputs: Iterable[str | Path]) -> None:
        if any(Path(each).resolve() == path.resolve() for each in inputs):
            raise Refusal(f"{path} is one of the files to read; give --junit another name.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("wb")
        except OSError as error:
            raise Refusal(f"{path} can't be written: {error.strerror}.") from None
        self._suite = Element("testsuite", name="beliefscope")

    def add(self, report: Report) -> None:
        case = self._case(report.agent, report.run_id)
        story = "\n".join(map(printable, [*told_in_full(report), *report.coverage.sentences]))
        if report.drifted:
            top = report.findings[0] if report.drifted_itself else report.drifted_handovers[0]
            SubElement(case, "failure", type=printable(top.kind), message=printable(top.summary)).text = story
        elif report.judge and report.judge.reason not in (None, *WHY_UNJUDGED.values()):  # it wasn't just left out
            SubElement(case, "error", message=printable(f"Not judged, because {report.judge.reason}.")).text = story
        elif report.unchecked:
            SubElement(case, "skipped", message=not_cleared(report.unchecked)).text = story
        elif report.drifted is None:
            SubElement(case, "skipped", message="The run has no step to judge.")
        else:
            SubElement(case, "system-out").text = story

    def finish(self, problems: Iterable[Problem], more: int) -> None:
        """`more` counts the problems that aren't listed."""
        for problem in [*problems, *[Problem("the files", f"there are {more:,} more problems")] * (more > 0)]:
            SubElement(self._case("unreadable", problem.where), "error", message=printable(str(problem)))
        counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
        totals = {name: str(len(self._suite.findall(path))) for name, path in counts.items()}
        self._suite.attrib |= totals
        (suites := Element("testsuites", totals)).append(self._suite)
        indent(suites)
        with self._file:
            ElementTree(suites).write(self._file, "utf-8", xml_declaration=True)

    def _case(self, group: str, name: str) -> Element:
        return SubElement(self._suite, "testcase", classname=printable(group), name=printable(name), time="0")
