"""The input and output files of OpenAI's Batch API."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from beliefscope.collector.analysis.judge import BadAnswer, Question
from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats.records import Problem, records_of
from beliefscope.collector.formats.sources import Source
from beliefscope.collector.models.errors import Rejected
from beliefscope.collector.models.formats import Answer, read_answer
from beliefscope.collector.models.judge.asking import MALFORMED
from beliefscope.schemas.belief import Json
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.text import preview

MISSING = "the results have no answer for it"

# What the API takes in one file.
_MOST_REQUESTS, _MOST_BYTES = 50_000, 200 * 10**6
_REQUEST = re.compile(rb'\{"custom_id": "[\w-]+", "method": "POST"')


class BatchRequests:
    """Past the API's limits, `requests.jsonl` goes on in `requests.2.jsonl`."""

    def __init__(self, path: Path, model: str) -> None:
        self.paths, self.size = [path], 0
        self._model, self._ids = model, set[str]()
        self._file, self._count, self._bytes = _opened(path), 0, 0

    def __len__(self) -> int:
        return len(self._ids)

    def close(self) -> None:
        self._file.close()

    def add(self, question: Question) -> None:
        """It sets no temperature and no limit on the answer, since a batch gets no second try in another form."""
        if question.id in self._ids:
            return
        body = {"model": self._model, "messages": question.messages, "response_format": {"type": "json_object"}}
        request = {"custom_id": question.id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        line = f"{json.dumps(request, ensure_ascii=False).translate(_LINE_BREAKS)}\n".encode(errors="replace")
        if self._count == _MOST_REQUESTS or self._bytes + len(line) > _MOST_BYTES:
            self._file.close()
            self.paths.append(self.paths[0].with_stem(f"{self.paths[0].stem}.{len(self.paths) + 1}"))
            self._file, self._count, self._bytes = _opened(self.paths[-1]), 0, 0
        try:
            self._file.write(line)
            self._file.flush()
        except OSError as error:
            raise Refusal(f"{self.paths[-1]} can't be written: {error.strerror}.") from None
        self._ids.add(question.id)
        self._count, self._bytes, self.size = self._count + 1, self._bytes + len(line), self.size + len(line)


class BatchResults:
    """The answers in some output and error files, in any order. `report` is told of each line that is neither."""

    def __init__(self, paths: Iterable[Path], model: str, report: Callable[[Problem], object]) -> None:
        self._model, self._answers = model, dict[str, list[Answer | str]]()
        for where, line in (each for path in paths for each in records_of(Source(path))):
            if isinstance(line, Problem):
                report(line)
            elif not isinstance(line, dict) or not isinstance(line.get("custom_id"), str):
                report(Problem(where, 'expected a line of Batch output, with a "custom_id"'))
            elif "response" not in line and "method" in line:
                raise Refusal(f"{where} is a request; --judge-batch-in takes the file of results.")
            else:
                self._answers.setdefault(line["custom_id"], []).append(_answer_in(line))
        self.unused = set(self._answers)

    def __contains__(self, question: Question) -> bool:
        return question.id in self._answers

    def judgement(self, question: Question) -> Judgement:
        """Return the last usable answer, or raise Rejected."""
        self.unused.discard(question.id)
        reason = MISSING
        for each in reversed(self._answers.get(question.id, [])):
            if isinstance(each, str):
                reason = each
                continue
            try:
                return question.judgement(each.text, self._model, each.input_tokens, each.output_tokens)
            except BadAnswer:
                reason = MALFORMED if each.ending == "done" else "the model ran out of tokens before its answer's end"
        raise Rejected(reason)


# JSON allows these in a string, but some readers of lines break at them.
_LINE_BREAKS = {each: f"\\u{each:04x}" for each in (0x85, 0x2028, 0x2029)}


def _opened(path: Path) -> BinaryIO:
    """OpenAI calls the results "output", so they are easily named here by mistake, and they have been paid for."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                if (start := file.read(200)) and not _REQUEST.match(start):
                    advice = "give --judge-batch-out another name, and results to --judge-batch-in"
                    raise Refusal(f"{path} holds something other than requests; {advice}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")
    except OSError as error:
        raise Refusal(f"{path} can't be written: {error.strerror}.") from None


def _answer_in(line: dict[str, Json]) -> Answer | str:
    """Return the answer, or why there is none."""
    response = line["response"] if isinstance(line.get("response"), dict) else {}
    body, status = response.get("body"), response.get("status_code", 200)
    if status not in (200, "200") or line.get("error"):
        error = line.get("error") or (body.get("error") if isinstance(body, dict) else None)
        code = error.get("code") if isinstance(error, dict) else None
        return f"its request failed with {preview(code or f'HTTP {status}', 60)}"
    if (answer := read_answer("openai", body if isinstance(body, str) else json.dumps(body))) is None:
        return "its line in the results is no chat completion"
    return "the model declined to answer" if answer.ending == "declined" else answer
