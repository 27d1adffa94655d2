"""The text models, in a process of their own: loading and running them can't take the server's time or memory."""

import hashlib
import json
import logging
import queue
import subprocess
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any, TypeAlias

from beliefscope.collector.analysis.read.entailment import Relation
from beliefscope.collector.engine.settings import ModelChoice
from beliefscope.collector.errors import Refusal

Question: TypeAlias = tuple[str, tuple[str, ...], bool]
Answers: TypeAlias = dict[Question, Sequence[Relation]]

MAX_QUESTIONS = 20_000
_ANSWERS_KEPT = 10 * MAX_QUESTIONS
_STARTS = 3

_logger = logging.getLogger("beliefscope")


class Models:
    """`failure` says why they have stopped answering, if they have."""

    def __init__(self, choice: ModelChoice) -> None:
        if find_spec("sentence_transformers") is None:
            raise Refusal(
                "The text models need the semantic extra; in the Beliefscope checkout, run: pip install '.[semantic]'"
            )
        self.failure: str | None = None
        self._choice = choice
        # For each question, the others that are anything but unrelated, by their place.
        self._answers: OrderedDict[bytes, dict[int, Relation]] = OrderedDict()
        self._lock = threading.Lock()
        self._asked: queue.SimpleQueue[tuple[list[Question], Callable[[], None]] | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[str] | None = None
        self._starts = 0
        self._loaded = threading.Event()
        threading.Thread(target=self._work, name="beliefscope-models", daemon=True).start()

    def wait_until_loaded(self) -> None:
        self._loaded.wait()
        if self.failure:
            raise Refusal(f"Nothing was analysed, because {self.failure}.")

    def known(self, question: Question) -> Sequence[Relation] | None:
        digest = _digest(question)
        with self._lock:
            if (answer := self._answers.get(digest)) is None:
                return None
            self._answers.move_to_end(digest)
        return [answer.get(at, "neither") for at in range(len(question[1]))]

    def answers(self, questions: Collection[Question]) -> Answers:
        """Return those that are known by now."""
        return {each: answer for each in questions if (answer := self.known(each)) is not None}

    def ask(self, questions: Collection[Question], then: Callable[[], object] | None = None) -> threading.Event:
        """Returns at once. The event is set, and `then` called, when they are answered or the models have failed."""
        answered = threading.Event()

        def done() -> None:
            answered.set()
            if then:
                then()

        self._asked.put((list(questions), done))
        return answered

    def forget(self) -> None:
        """Has their process drop the texts that it has cached, once it has answered what is asked by now."""
        self._asked.put(([], self._drop_texts))

    def _drop_texts(self) -> None:
        if not self.failure:
            self._exchange(None)

    def close(self) -> None:
        self.failure = self.failure or "they were stopped"
        self._asked.put(None)
        if process := self._process:
            process.kill()
            process.wait()

    def _work(self) -> None:
        self._start()
        self._loaded.set()
        while asked := self._asked.get():
            for question in asked[0]:
                while not self.failure and self.known(question) is None:
                    self._answer(question)
            asked[1]()

    def _answer(self, question: Question) -> None:
        reply = self._exchange(question)
        if "relations" not in reply:
            self._start(reply["error"])
            return
        self._starts = 1
        with self._lock:
            self._answers[_digest(question)] = {
                at: each for at, each in enumerate(reply["relations"]) if each != "neither"
            }
            if len(self._answers) > _ANSWERS_KEPT:
                self._answers.popitem(last=False)

    def _start(self, trouble: str = "") -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._starts += 1
        if self.failure:
            return
        if self._starts <= _STARTS:
            trouble = self._launch()
            if not trouble:
                return
        if not self.failure:
            self.failure = trouble
            _logger.warning("The text models are off, because %s.", trouble)

    def _launch(self) -> str:
        """Returns what went wrong, if anything."""
        command = [sys.executable, "-m", "beliefscope.collector.engine.worker"]
        try:
            # In a session of its own, Ctrl+C doesn't reach it. It ends when its input does.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
            )
        except OSError as error:
            return f"their process can't be started ({error})"
        return str(self._exchange(asdict(self._choice)).get("error", ""))

    def _exchange(self, message: object) -> dict[str, Any]:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(OSError, ValueError):
            print(json.dumps(message), file=self._process.stdin, flush=True)
            return dict(json.loads(self._process.stdout.readline()))
        return {"error": "their process ended"}


class Questions:
    """The judge of one analysis. It answers from `answers`, and keeps the rest as `open`."""

    def __init__(self, answers: Answers) -> None:
        self.open: dict[Question, None] = {}
        self.are_too_many = False
        self._answers, self._asked = answers, set[Question]()

    def __call__(self, text: str, others: tuple[str, ...], same_matter: bool = False) -> Sequence[Relation] | None:
        question = text, others, same_matter
        if question not in self._asked and len(self._asked) >= MAX_QUESTIONS:
            self.are_too_many = True
            return None
        self._asked.add(question)
        if (answer := self._answers.get(question)) is None:
            self.open[question] = None
        return answer


def _digest(question: Question) -> bytes:
    return hashlib.blake2b(json.dumps(question).encode(), digest_size=16).digest()
