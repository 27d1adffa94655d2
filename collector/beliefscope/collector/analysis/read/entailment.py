"""What the engine asks of the text models, where there are any."""

from collections.abc import Sequence
from typing import Literal, Protocol

# What another text does to the one asked about.
Relation = Literal["implies", "contradicts", "neither"]


class Entailment(Protocol):
    def __call__(self, text: str, others: tuple[str, ...], same_matter: bool = False) -> Sequence[Relation] | None:
        """One relation for each of the others, or None where the models haven't answered.

        Texts on different matters don't contradict each other. `same_matter` says that these are known to be on one.
        """
