"""Tells whether a text is in a language that this reader doesn't know."""

import re

from beliefscope.collector.analysis.text.memo import by_long_text

_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = frozenset(
    """the and of to for with that this you your it are were be been have has had not but or from at by can will would
    please what which how my we our they there""".split()  # noqa: SIM905
)
# The commonest words of other languages in Latin letters, less those that are English too.
_OTHER = frozenset(
    """de del la las el los que y es está en por para con una un su se le les des du et est pour avec une vous je pas
    der das und ist nicht mit für ein eine ich sie zu den von il di che è per non della sono ho ha da os uma não com foi
    het een van niet voor och att är på nie jest się na bir ve için yang dan""".split()  # noqa: SIM905
)
_LAST_LATIN = "\u024f"
_FEWEST = 3


@by_long_text
def is_foreign(text: str) -> bool:
    """Code, figures and terse English are not."""
    words = _WORD.findall(text.lower())
    other = sum(1 if word in _OTHER else -(-len(word) // 4) * (word[0] > _LAST_LATIN) for word in words)
    return other >= _FEWEST and other > 2 * sum(word in _ENGLISH for word in words) and other * 10 > len(words)
