"""The process that runs the text models. It reads a question a line, and writes an answer a line."""

import json
import os
import sys
from functools import lru_cache
from typing import Any

from beliefscope.collector.analysis.read.entailment import Relation
from beliefscope.collector.engine.settings import ModelChoice

_CLOSEST = 4
_LONGEST = 1000
_IMPLIED = 0.6
# Two values of one belief are known to be on one matter, however little their words share.
_SAME_MATTER = 0.2


class Judge:
    """Similarity can't tell a rewording from a contradiction, and inference alone sees contradictions everywhere.

    So the first model picks the texts on the same topic, and the second judges only those.
    """

    def __init__(self, choice: ModelChoice) -> None:
        import sentence_transformers
        import torch

        torch.set_num_threads(max((os.cpu_count() or 2) // 2, 1))
        self._choice = choice
        self._embedder = _loaded(sentence_transformers.SentenceTransformer, choice.embedding)
        self._inferrer = _loaded(sentence_transformers.CrossEncoder, choice.inference)
        self._labels = [str(label).lower() for _, label in sorted(self._inferrer.model.config.id2label.items())]
        if not {"contradiction", "entailment"} <= set(self._labels):
            raise ValueError(f"{choice.inference} has no labels named contradiction and entailment")
        self._embedding = lru_cache(maxsize=50_000)(self._embed)
        self._inference = lru_cache(maxsize=100_000)(self._infer)

    def forget(self) -> dict[str, int]:
        """Says how many texts and pairs it had."""
        had = self._embedding.cache_info().currsize + self._inference.cache_info().currsize
        self._embedding.cache_clear()
        self._inference.cache_clear()
        return {"forgotten": had}

    def relations(self, text: str, others: list[str], same_matter: bool) -> list[Relation]:
        text, others = text[:_LONGEST], [other[:_LONGEST] for other in others]
        closeness = [float(self._embedding(text) @ self._embedding(other)) for other in others]
        floor = max(
            min(_SAME_MATTER, self._choice.same_topic) if same_matter else self._choice.same_topic,
            *sorted(closeness)[-_CLOSEST:][:1],
        )
        return [
            self._relation(text, other) if close >= floor else "neither"
            for other, close in zip(others, closeness, strict=True)
        ]

    def _relation(self, text: str, other: str) -> Relation:
        forward = self._inference(other, text)
        if forward["entailment"] >= _IMPLIED:
            return "implies"
        # A true contradiction holds both ways round.
        sure = self._choice.contradiction
        both = forward["contradiction"] >= sure and self._inference(text, other)["contradiction"] >= sure
        return "contradicts" if both else "neither"

    def _embed(self, text: str) -> Any:
        return self._embedder.encode(text, normalize_embeddings=True, show_progress_bar=False)

    def _infer(self, premise: str, claim: str) -> dict[str, float]:
        [chances] = self._inferrer.predict([(premise, claim)], apply_softmax=True, show_progress_bar=False)
        return dict(zip(self._labels, map(float, chances), strict=True))


def _loaded(kind: Any, name: str) -> Any:
    try:
        return kind(name, device="cpu", model_kwargs={"dtype": "float32"})  # half precision is slow on a CPU
    except Exception as error:
        raise ValueError(
            f"{name} can't be loaded: {(str(error).strip().splitlines() or [repr(error)])[0][:200]}"
        ) from error


def main() -> None:
    # The libraries may print, and must not do so into the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        judge = Judge(ModelChoice(**json.loads(sys.stdin.readline())))
        print("{}", file=answers)
        for line in sys.stdin:
            question = json.loads(line)
            print(json.dumps({"relations": judge.relations(*question)} if question else judge.forget()), file=answers)
    except BrokenPipeError:
        pass
    except Exception as error:
        print(json.dumps({"error": str(error).rstrip(".")}), file=answers)


if __name__ == "__main__":
    main()
