"""One page of a list that is in hand. Its number is a parameter of the address."""

from collections.abc import Sequence
from typing import TypeVar

from dash import html

from beliefscope.dashboard.address import Address
from beliefscope.schemas.paths import link

T = TypeVar("T")


def paged(items: Sequence[T], size: int, address: Address, parameter: str) -> tuple[Sequence[T], html.Div | None]:
    """With the links to the other pages, if there are any."""
    if len(items) <= size:
        return items, None
    pages = -(-len(items) // size)
    page = min(address.number(parameter) or 1, pages)

    def turn(label: str, to: int) -> html.A | html.Span:
        if not 1 <= to <= pages or to == page:
            return html.Span(label)
        return html.A(label, href=link("#", **{parameter: to}))

    first = (page - 1) * size
    where = html.Span(f"{first + 1:,} to {min(first + size, len(items)):,} of {len(items):,}", className="range")
    turns = [turn("First", 1), turn("Previous", page - 1), turn("Next", page + 1), turn("Last", pages)]
    return items[first : first + size], html.Div([where, *turns], className="pager")
