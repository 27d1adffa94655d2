"""Recomputes the judge's arithmetic."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SIGNS = str.maketrans({"\u00d7": "*", "x": "*", "÷": "/", "\u2212": "-", "\u2013": "-"} | dict.fromkeys("$€£¥"))
_NUMBER = r"\d+(?:\.\d+)?"
# It is whole only if nothing that could be a part of it stands before it, such as "2 bags +" or the "14:" of a time.
_IN_PROSE = re.compile(
    rf"(?<![\w.,:+*/)%=-])(?<![+*/=\d)%-] )\(*-?{_NUMBER}\)*(?: ?[-+*/] ?\(*-?{_NUMBER}\)*){{1,40}}"
    rf" ?= ?-?{_NUMBER}(?![\w:%]|[.,]\d| ?[-+*/] ?[\d(])"
)
_LONGEST = 600


class Equation(NamedTuple):
    operands: list[float]
    result: float
    holds: bool


def equations_in(sums: str) -> list[Equation]:
    """Read `1+2=3`, a chain such as `2*(1+2)=2*3=6`, or several with semicolons. Raise ValueError for anything else."""
    if len(sums) > _LONGEST:
        raise ValueError("it is too long")
    return [_equation(each) for each in _plain(sums).split(";") if each.strip()]


def equations_in_prose(text: str) -> Iterator[Equation]:
    for found in _IN_PROSE.finditer(_plain(text)):
        with suppress(ValueError):  # a bracket that belongs to the sentence, say
            if not re.search(r"\d{4}-\d\d-\d\d", found[0]):
                yield _equation(found[0])


def _plain(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.translate(_SIGNS))


def _equation(text: str) -> Equation:
    sides = [each.strip() for each in re.split("[=≈]", text)]
    if len(sides) < 2:
        raise ValueError("it has no result")
    try:
        values = [_value(ast.parse(re.sub(r"\b(?<!\.)0+(?=\d)", "", each), mode="eval").body) for each in sides]
    except (SyntaxError, ArithmeticError, RecursionError, MemoryError):
        raise ValueError("it is no arithmetic") from None
    # A result may be rounded to its last place, but a whole number isn't a cent off.
    places = len(sides[-1].partition(".")[2])
    is_rounded = places or "/" in text or "≈" in text
    margin = 0.5 * 10**-places * bool(is_rounded) + 1e-6
    holds = all(abs(one - other) <= margin for one, other in pairwise(values))
    return Equation([float(each) for each in re.findall(_NUMBER, sides[0])], values[-1], holds)


def _value(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        return -_value(node.operand) if isinstance(node.op, ast.USub) else _value(node.operand)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    raise SyntaxError
