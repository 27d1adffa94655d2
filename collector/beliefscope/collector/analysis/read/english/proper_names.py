"""The proper names in an English sentence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.text.terms import words
from beliefscope.collector.analysis.text.words import roots_in

_NAME = re.compile(
    r"""(?:(?P<title>\b(?:Dr|Mrs?|Ms|Prof)\.?)\ |(?<=[a-z,:]\ )|(?<=[a-z:]\ {3}))
    (?P<name>(?:[A-Z]\.\ )?[A-Z][a-zà-ÿ]{2,20}(?:[ -][A-Z][a-zà-ÿ]{1,20}){0,2}|[B-HJ-Z])(?![\w'\u2019&/-])""",
    re.VERBOSE,
)
_PERSON = re.compile(
    r"""\b(?:(?:Dr|Mrs?|Ms|Prof)\.?|[A-Z]\.)\ [A-Z][a-zà-ÿ]{2,20}\b
    | (?:(?<=\bby\ )|(?<=\bis\ )|(?<=\bwas\ ))[A-Z][a-zà-ÿ]{2,20}\ [A-Z][a-zà-ÿ]{2,20}\b
    | \b(?!The|Your|Our|This)[A-Z][a-zà-ÿ]{2,20}\ [A-Z][a-zà-ÿ]{2,20}(?=\ [a-z]{2,12}ed\b)""",
    re.VERBOSE,
)
NAMING_FIELDS = words("name title country state region city company place location subject description")
# An argument that leaves it to the tool which thing is meant.
PLACEHOLDERS = words(
    """latest newest current now today tonight tomorrow yesterday next last previous default auto any all me my self
    home here nearest local"""
)
_CALENDAR = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|(?:Jan|Febr)uary|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber"
)


class Name(NamedTuple):
    """`lead` has the roots of the words just before it."""

    text: str
    roots: frozenset[str]
    title: str
    lead: frozenset[str]


def people_in(statement: Statement) -> Iterator[Name]:
    """Yield the names that have a title or an initial, or are two words that a verb or "by" shows to be a person's."""
    for match in _PERSON.finditer(statement.plain):
        yield Name(match[0], roots_in(match[0]), "", frozenset())


def names_in(statement: Statement) -> Iterator[Name]:
    for match in _NAME.finditer(statement.plain):
        if not _CALENDAR.match(match["name"]):
            start = statement.clause(*match.span())[0]
            lead = frozenset(word.root for word in statement.words_between(start, match.start())[-1:])
            yield Name(match["name"], roots_in(match["name"]), match["title"] or "", lead)
