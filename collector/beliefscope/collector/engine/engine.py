"""Analyses runs under the tuning of their project, and asks the text models what it can't tell by itself."""

import hashlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from beliefscope.collector.analysis import ENGINE_VERSION, Examined, examine
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.engine.frozen import keep_findings
from beliefscope.collector.engine.models import MAX_QUESTIONS, Models, Questions
from beliefscope.collector.engine.plugins import PluginCheck, installed_plugins
from beliefscope.collector.engine.priority import Priority
from beliefscope.collector.engine.settings import ModelChoice, Settings, read_settings
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.report import KINDS, Report
from beliefscope.schemas.run import Run

# The answers to some questions lead to others.
_ROUNDS = 8


class Engine:
    """Raises Refusal where the tuning file, a detector or the `semantic` extra is amiss."""

    def __init__(self, tuning_file: Path | None = None, semantic: bool = False) -> None:
        self._file, self._semantic = tuning_file, semantic
        self.priority = Priority()
        self._plugins = installed_plugins()
        self.kinds = [*KINDS, *(each.name for each in self._plugins)]
        self._settings = self._read()
        choice = self._choice(self._settings)
        self.models = Models(choice) if choice else None

    def reload(self) -> None:
        """Reads the tuning file again. If it is refused, the old tuning stays."""
        settings = self._read()
        if self._choice(settings) != self._choice(self._settings):
            raise Refusal("The [semantic] table of the tuning file has changed, which takes a restart.")
        self._settings = settings

    def close(self) -> None:
        if self.models:
            self.models.close()

    def tuning(self, project: str) -> Tuning:
        return self._settings.of(project)

    def version(self, project: str) -> str:
        """The engine's own, and after a plus a digest of whatever else shapes the verdict."""
        return self._version(self._settings.of(project))

    def versions(self) -> tuple[str, dict[str, str]]:
        """That for any project, and those of the projects with a tuning of their own."""
        settings = self._settings
        return self._version(settings.default), {name: self._version(each) for name, each in settings.projects.items()}

    def analyze(
        self, runs: Sequence[Run], whole: bool = True, wait: float | None = None, memories: Memories | None = None
    ) -> list[Report]:
        return self.examine(runs, whole, wait, memories=memories).reports

    def examine(
        self,
        runs: Sequence[Run],
        whole: bool = True,
        wait: float | None = None,
        when_answered: Callable[[], object] | None = None,
        pause: Callable[[], object] = object,
        memories: Memories | None = None,
        afresh: bool = False,
    ) -> Examined:
        """Waits that many seconds for the models, or for as long as they take.

        After that the reports are the rules' alone, say so, and never call a run healthy.
        """
        runs = [with_stated_beliefs(run) for run in runs]
        tuning = self._settings.of(runs[0].identity.project) if runs else self._settings.default
        deadline = None if wait is None else time.monotonic() + wait
        for _ in range(_ROUNDS):
            questions = Questions(self.models) if self.models else None
            examined = self._examine(
                runs, tuning, whole=whole, entailment=questions, pause=pause, memories=memories, afresh=afresh
            )
            if not (self.models and questions and questions.open):
                break
            if self.models.failure:
                return _without_models(examined, f"The text models were left out, because {self.models.failure}.")
            answered = self.models.ask(questions.open, when_answered)
            if not answered.wait(None if deadline is None else max(deadline - time.monotonic(), 0)):
                for report in examined.reports:
                    report.drifted = report.drifted or None
                return _without_models(examined, "The text models haven't judged this run yet.")
        if questions and (questions.open or questions.asked > MAX_QUESTIONS):
            for report in examined.reports:
                report.notes.append("The text models judged only some of the sentences, since there are too many.")
        return examined

    def _examine(self, runs: Sequence[Run], tuning: Tuning, **options: Any) -> Examined:
        failures: dict[tuple[str, str], str] = {}
        checks = [partial(PluginCheck, plugin, failures) for plugin in self._plugins]
        frozen = {run.identity.run_id: run.frozen for run in runs if run.frozen}
        examined = examine(runs, tuning=tuning, checks=checks, **options | ({"whole": False} if frozen else {}))
        version = self._version(tuning)
        for report in examined.reports:
            if report.run_id in frozen:
                keep_findings(report, frozen[report.run_id], tuning)
            report.engine_version = version
            report.notes += filter(None, (failures.get((report.run_id, each.name)) for each in self._plugins))
        return examined

    def _version(self, tuning: Tuning) -> str:
        plugins = [(plugin.name, plugin.version) for plugin in self._plugins]
        if tuning == Tuning() and not plugins and not self.models:
            return ENGINE_VERSION
        shaping = repr((tuning, plugins, self._choice(self._settings)))
        return f"{ENGINE_VERSION}+{hashlib.sha256(shaping.encode()).hexdigest()[:8]}"

    def _read(self) -> Settings:
        return read_settings(self._file, self.kinds) if self._file else Settings()

    def _choice(self, settings: Settings) -> ModelChoice | None:
        return settings.models or (ModelChoice() if self._semantic else None)


def is_provisional(report: Report) -> bool:
    return report.engine_version.endswith(".rules")


def _without_models(examined: Examined, note: str) -> Examined:
    """Under another version, so that they are worked out again."""
    for report in examined.reports:
        report.engine_version += ".rules"
        report.notes.append(note)
    return examined
