"""Writes a stored run as a test, with its recording beside it. Agents' text enters the code only as literals."""

import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from beliefscope.collector.models.endpoint import key_variable
from beliefscope.schemas.masking import Masker
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import preview, printable
from beliefscope.testing._agent import resolved
from beliefscope.testing._damage import obstacle
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._judged_drift import CANNOT_TELL
from beliefscope.testing._recordings import Recordings, Source, as_file
from beliefscope.testing._repetition import Repetition
from beliefscope.testing._rerun import drift_to_test
from beliefscope.testing._stage import Setup, opened, staged
from beliefscope.testing._trial_judge import NAME_THE_JUDGE

_TEST = '''"""The agent on a recorded run. Each @bs.tool is answered from the recording, and all else runs live."""

from pathlib import Path

from beliefscope.testing import rerun

RECORDING = Path(__file__).with_suffix(".json")
PROJECT = (Path(__file__).parent / {project}).resolve()


def test_{name}():
{story}    run = rerun(
{arguments}    )
    run.assert_no_drift()
'''


def write_test(
    source: Source,
    setup: Setup,
    finding: str | None,
    check: str | None,
    out: Path | None,
    force: bool,
    endpoint: str | None,
    project: str | None,
) -> tuple[Path, Path]:
    """The agent is imported, to refuse now what the test would refuse later, but it isn't run."""
    if check and finding:
        raise ReplayError("Give either --finding or --check.")
    if (url := setup.judge.url) and Masker().text(url) != url:
        raise ReplayError(f"The test would hold the secret in --judge-url; put it in {key_variable('judge')}.")
    with opened(Recordings(endpoint, project).load(source), setup) as (runs, judge):
        run, found = (runs.asked, None) if check else runs.finding(finding)
        name = _name(run, found)
        test = out if out and out.suffix == ".py" else (out or Path("tests")) / f"test_{name}.py"
        if not force and (taken := next(filter(Path.exists, (test, test.with_suffix(".json"))), None)):
            raise ReplayError(f"{taken} is there already; pass --force to replace it, or --out for another name.")
        with staged(setup, runs, run, found, judge) as stage:
            if reason := obstacle(stage.script, found, needs_values=False):
                raise ReplayError(f"No test was written. {reason}")
            stage.check_requests()
            if check:
                resolved(check, stage.folder)
            elif found and found.tier == "judge":
                drift_to_test(found, stage)
            if not (check or judge):
                _check_can_pass([(run, found), *(() if finding else stage.script.found_by_judge_alone)], found)
    given = {
        "agent": setup.agent,
        "factory": setup.factory,
        "finding": finding,
        "check": check,
        "allow": list(setup.allow),
        "stubs": dict(setup.stubs),
        "any_arguments": list(setup.any_arguments),
        "arguments": dict(setup.arguments),
        "turns": setup.turns,
        "semantic": setup.semantic,
        "judge_url": setup.judge.url,
        "judge_model": setup.judge.model,
        "judge_cap": setup.judge.cap,
        "judge_window": setup.judge.window,
    }
    arguments = ["RECORDING", *(f"{key}={_literal(value)}" for key, value in given.items() if value), "folder=PROJECT"]
    arguments += [f"tuning=PROJECT / {_relative(setup.tuning, stage.folder)}"] if setup.tuning else []
    code = _TEST.format(
        project=_relative(stage.folder, test.resolve().parent),
        name=name,
        story="".join(
            f"    # {line}\n" for line in textwrap.wrap(printable(preview(found.summary, 300)) if found else "", 80)
        ),
        arguments="".join(f"        {each},\n" for each in arguments),
    )
    try:
        test.parent.mkdir(parents=True, exist_ok=True)
        test.with_suffix(".json").write_text(as_file(runs.recording), encoding="utf-8")
        test.write_text(code, encoding="utf-8")
    except OSError as error:
        raise ReplayError(f"{error.filename} can't be written: {error.strerror}.") from None
    return test, test.with_suffix(".json")


def _check_can_pass(findings: Sequence[tuple[Run, Finding | None]], tested: Finding | None) -> None:
    for run, finding in findings:
        if finding and finding.tier == "judge" and not Repetition(finding, run).can_clear:
            other = ", or --finding for another one" * (finding is not tested)
            raise ReplayError(
                f"No test was written, since it could never pass. {finding.summary} {CANNOT_TELL} "
                f"Pass {NAME_THE_JUDGE}, or a --check{other}."
            )


def _name(run: Run, finding: Finding | None) -> str:
    about = f"{finding.belief} not {finding.kind}" if finding else f"run {run.identity.run_id[:8]}"
    return "_".join(re.findall(r"[a-z0-9]+", f"{run.identity.agent[:30]} {about[-60:]}".lower())) or "run"


def _relative(path: str | os.PathLike[str], start: Path) -> str:
    return _literal(Path(os.path.relpath(Path(path).resolve(), start)).as_posix())


def _literal(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) and re.fullmatch(r"[\w./: -]*", value, re.ASCII) else repr(value)
