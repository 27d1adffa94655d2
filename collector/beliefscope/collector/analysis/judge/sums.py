"""Recomputes the judge's arithmetic, as models write it: with units, labels, dates and either decimal sign."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {"min": min, "max": max, "abs": abs, "ceil": math.ceil}
_UNEQUAL: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
    "≠": operator.ne,
}
_SIGNS = {"\u00d7": "*", "·": "*", "÷": "/", "\u2212": "-", "\u2013": "-", "^": "**", "==": "="}
_SIGNS |= {"<=": "≤", ">=": "≥", "!=": "≠", "% of ": "% * "}
_RELATION = re.compile("([=≈<≤>≥≠])")
_NUMBER = r"\d+(?:\.\d+)?"
_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"(\d+):(\d\d)(?::00)?"
# A unit or a label, such as "/night", "(2 bags)" or "Total:".
_WORDS = re.compile(rf"(?<=[\w%)]) ?\([\w ]*[^\W\d][\w ]*\)|/?(?<![^\W\d])(?!(?:{'|'.join(_FUNCTIONS)})\()[^\W\d]\w*:?")
# It is whole only if nothing that could be a part of it stands before it, such as "2 bags +" or the "14:" of a time.
_IN_PROSE = re.compile(
    rf"(?<![\w.,:+*/)%=-])(?<![+*/=\d)%-] )\(*-?{_NUMBER}\)*(?: ?[-+*/] ?\(*-?{_NUMBER}\)*){{1,40}}"
    rf" ?= ?-?{_NUMBER}(?![\w:%]|[.,]\d| ?[-+*/] ?[\d(]| %| per ?cent| [mb]illion)"
)
# As in "May 15-18 = 3 nights".
_RANGE = re.compile(rf".*{_DATE}|(?:\d\d?-\d\d?|\d\d?/\d\d? ?- ?\d\d?/\d\d?) ?=")
_LONGEST = 600


class Equation(NamedTuple):
    """A comparison's `result` is NaN."""

    operands: list[float]
    result: float
    holds: bool


def is_sum(text: str) -> bool:
    """A model may fill the field with "N/A", or with words."""
    return bool(_RELATION.search(_readings(text)[0]) and re.search(r"\d", text))


def equations_in(sums: str) -> list[Equation]:
    """Read `1+2=3`, a chain such as `2*(1+2)=2*3=6>5`, or several of them. Raise ValueError unless all hold."""
    for text in _readings(sums) if len(sums) <= _LONGEST else ():
        with suppress(ValueError):
            parts = re.split(r";|[,.] (?![^(]*\))", text)
            equations = [_equation(each) for each in parts if _RELATION.search(each)]
            if all(each.holds for each in equations):
                return equations
    raise ValueError("it doesn't recompute")


def wrong_results_in(prose: str) -> Iterator[float]:
    """Yield the results of the sums in a sentence that hold with neither decimal sign."""
    with_point, with_comma = (list(_equations_in_prose(each)) for each in _readings(prose))
    if not (with_comma and len(with_comma) >= len(with_point) and all(each.holds for each in with_comma)):
        yield from (each.result for each in with_point if not each.holds)


def _equations_in_prose(text: str) -> Iterator[Equation]:
    for found in _IN_PROSE.finditer(text):
        with suppress(ValueError):  # a bracket that belongs to the sentence, say
            if not _RANGE.match(found[0]):
                yield _equation(found[0])


def _readings(text: str) -> tuple[str, str]:
    """With a decimal point, and with a decimal comma."""
    letters = (each for each in unicodedata.normalize("NFKC", text) if unicodedata.category(each) != "Sc")  # no $ or €
    text = "".join(str(unicodedata.decimal(each, each)) for each in letters)
    for sign, plain in _SIGNS.items():
        text = text.replace(sign, plain)
    text = re.sub(r"(?<=[\d) ])x(?= ?[\d(])", "*", re.sub(r"(?<=\d)[ '\u2019](?=\d{3}\b)", "", text))
    with_comma = re.sub(r"(?<=\d),(?=\d)", ".", re.sub(r"(?<=\d)\.(?=\d{3}\b)", "", text))
    return re.sub(r"(?<=\d),(?=(?:\d\d,)*\d{3}\b)", "", text), with_comma


def _equation(text: str) -> Equation:
    parts = [each.strip(" .") for each in _RELATION.split(_WORDS.sub(" ", text))]
    if not parts[0] and len(parts) > 1:  # it was a name
        parts = parts[2:]
    sides, relations = parts[::2], parts[1::2]
    values = [_value_of(each) for each in sides]
    is_bare = [bool(re.fullmatch(rf"-?{_NUMBER} ?%?", each)) for each in sides]
    # A result may be rounded to its last place, but a whole number isn't a cent off.
    result = -1 if is_bare[-1] or not is_bare[0] else 0
    places = len(sides[result].rstrip(" %").partition(".")[2]) if is_bare[result] else 0
    margin = 0.5 * 10 ** -(places or (0 if re.search(r"/ ?[\d(]|≈", text) else 2)) + 1e-6
    holds = True
    for at, relation in enumerate(relations):
        one, other = values[at : at + 2]
        # A share may be worked out in hundredths or not, and a span of time be given in hours.
        scales: list[tuple[float, float]] = [(100, 100), (1, 100)] if sides[at + 1].endswith("%") else [(1, 1)]
        scales += [(1 / 60, 1)] * (":" in sides[at])
        is_equal = any(abs(one * left - other * right) <= margin for left, right in scales)
        holds &= _UNEQUAL[relation](one, other) if relation in _UNEQUAL else is_equal
    given = sides[is_bare.index(False)] if not all(is_bare) else sides[0]
    operands = [float(each) for each in re.findall(_NUMBER, given)]
    return Equation(operands, values[result] if _UNEQUAL.keys().isdisjoint(relations) else math.nan, holds)


def _value_of(side: str) -> float:
    """A date counts in days, and a time in minutes."""
    side = re.sub(_DATE, lambda found: str(date.fromisoformat(found[0]).toordinal()), side)
    side = re.sub(rf"({_NUMBER}) ?%", r"(\1/100)", re.sub(_TIME, r"(\1*60+\2)", side))
    try:
        return _value(ast.parse(re.sub(r"\b(?<!\.)0+(?=\d)", "", side), mode="eval").body)
    except (SyntaxError, ArithmeticError, RecursionError, MemoryError, TypeError):
        raise ValueError("it is no arithmetic") from None


def _value(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        return -_value(node.operand) if isinstance(node.op, ast.USub) else _value(node.operand)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS:
        return _FUNCTIONS[node.func.id](*map(_value, node.args))
    raise SyntaxError
