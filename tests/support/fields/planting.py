"""What the long scripted agents have in common."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Planted:
    """A fault, as the finding that it should get. `causes` holds the acceptable tools, or None for no cause."""

    kind: str
    causes: tuple[str | None, ...]
    description: str
