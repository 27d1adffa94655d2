"""Analyses runs under the tuning of their project, and asks the text models what it can't tell by itself."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from beliefscope.collector.analysis import ENGINE_VERSION, Examined
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.engine.analysis import ROUNDS, Examination, Rules
from beliefscope.collector.engine.models import Answers, Models, Question
from beliefscope.collector.engine.plugins import installed_plugins
from beliefscope.collector.engine.settings import ModelChoice, Settings, read_settings
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.report import KINDS, Report
from beliefscope.schemas.run import Run


class Engine:
    """Raises Refusal where the tuning file, a detector or the `semantic` extra is amiss."""

    def __init__(self, tuning_file: Path | None = None, semantic: bool = False) -> None:
        self._file, self._semantic = tuning_file, semantic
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

    def rules(self, project: str) -> Rules:
        failure = self.models.failure if self.models else None
        return Rules(self.tuning(project), self.version(project), self.models is not None, failure)

    def analyze(
        self, runs: Sequence[Run], whole: bool = True, wait: float | None = None, memories: Memories | None = None
    ) -> list[Report]:
        return self.examine(runs, whole, wait, memories).reports

    def examine(
        self,
        runs: Sequence[Run],
        whole: bool = True,
        wait: float | None = None,
        memories: Memories | None = None,
        afresh: bool = False,
        run_with: Callable[[Examination], tuple[Examined, list[Question]]] | None = None,
    ) -> Examined:
        """Waits that many seconds for the models, or for as long as they take.

        After that the reports are the rules' alone, say so, and never call a run healthy. `run_with` may do the work
        in another process.
        """
        project, answers = runs[0].identity.project if runs else "", Answers()
        deadline = None if wait is None else time.monotonic() + wait
        for number in range(1, ROUNDS + 1):
            rules = self.rules(project)
            asked = Examination(rules, runs, whole, memories or {}, answers, afresh, is_last_round=number == ROUNDS)
            examined, questions = run_with(asked) if run_with else asked.result(asked.begin(self._plugins))
            if not (self.models and questions) or rules.models_failure:
                break
            if len(self.models.answers(questions)) < len(questions):
                answered = self.models.ask(questions)
                if not answered.wait(None if deadline is None else max(deadline - time.monotonic(), 0)):
                    break
            answers |= self.models.answers(questions)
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
