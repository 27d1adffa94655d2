"""Finds the structure of a result's text: JSON, a Python repr, YAML, XML, CSV, a table, a log or prose.

No parser gives the offsets that quotes need, or reads the cut and mixed output that tools print.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from beliefscope.collector.analysis.text.sentences import sentences

_TOKEN = re.compile(
    r"""(?P<open>[\[{]|[\w.]{0,40}+\()|(?P<close>[\]})])|(?P<colon>[:=])|(?P<comma>,)
    | "(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>(?:[^'\\]|\\.)*+)'
    | (?P<bare>[^\s,:=\[\]{}()]+)""",
    re.VERBOSE | re.S,
)
_WRAPPED = re.compile(r"""\b\w{1,40}+\((['"][^'"\n]*['"])\)""")
_NESTED = re.compile(r"""^[ \t]*(?:[\[(]\s*[\[{("'\d]|\{\s*["'\d]|[A-Z]\w+\(\w+=|\[\w+\(\w+=)""", re.M)
_LOG_STAMP = re.compile(r"\s*\[[\d :.,TZ/-]+\]\s*[^\s,\]]|\s*\(\d+ \w+\)")
_TAG = re.compile(r"<(?P<end>/)?(?P<name>[\w:.-]+)(?P<attributes>[^<>]*+)>(?P<text>[^<]*+)")
_PAIR = re.compile(r"""(?<![\w.-])([^\W\d][\w.-]{0,40}+)=(?:"([^"\n]*+)"|([^\s|,;&]++))""")
_LABELLED = re.compile(
    r"""(?P<indent>[ \t]*+(?P<dash>[-*] +)?)(?P<key>[^\W\d][\w ./()#-]{0,40}?)(?::(?: +|$)|\uff1a| = )"""
)
_CELLS = tuple(
    map(
        re.compile,
        (
            r"[^|│┬]+",
            r"[^\t]+",
            r'"[^"]*"|[^;]+|(?<=;)(?![^;])',
            r'"[^"]*"|[^,]+|(?<=,)(?![^,])',
            r"\S+(?: \S+)*",
            r"\S+",
        ),
    )
)
_LINE = re.compile(r"(?<![^\n])[ \t]*+\S(?:[^\n]*\S)?|\S(?:[^\n]*\S)?")
_RULE = re.compile(r"[\s|:+=─┼┌┐└┘├┤┬┴-]*|\(\d+ rows?\)")
_THOUSANDS = re.compile(r" [$€£¥]?\d{1,3},\d{3}(?!\d)")
_COMMA_IN_TEXT = re.compile(r", |[ $€£]\d{1,3},\d{3}\b")
_MAX_DEPTH = 32


@dataclass(slots=True)
class Node:
    """A value under its key, which is empty in a list. A leaf has no `children`."""

    key: str
    start: int
    end: int
    children: list["Node"] | None = None


def layout_of(text: str) -> Node:
    if text.lstrip().startswith("<") and text.rstrip().endswith(">"):
        return _tagged(text)
    nested = next((each for each in _NESTED.finditer(text) if not _LOG_STAMP.match(text, each.start())), None)
    if nested is None or nested.start() > 2000:
        return _lined(text, 0, len(text))
    root = _nested(text, nested.start())
    rest = [*(_lined(text, 0, nested.start()).children or ()), *(root.children or ())]
    return rest[0] if len(rest) == 1 and rest[0].children else Node("", 0, len(text), rest)


def _nested(text: str, start: int) -> Node:
    """JSON, JSON Lines and Python's reprs. Lines that follow the last bracket are read as lines."""
    stack, key, last = [Node("", start, len(text), [])], "", None
    # Decimal('1.5') is its text. Blanks keep the offsets.
    plain = _WRAPPED.sub(lambda match: match[1].rjust(len(match[0]) - 1) + " ", text)
    for token in _TOKEN.finditer(plain, start):
        kind, siblings = token.lastgroup or "", stack[-1].children
        assert siblings is not None
        if len(stack) == 1 and kind not in ("open", "comma"):
            siblings += _lined(text, token.start(), len(text)).children or ()
            break
        if kind == "open" and len(stack) < _MAX_DEPTH:
            siblings.append(Node(key, token.start(), len(text), []))
            stack.append(siblings[-1])
        elif kind == "close":
            stack.pop().end = token.end()
        elif kind == "colon" and last:
            key, last = text[last.start : siblings.pop().end], None
            continue
        elif kind in ("double", "single", "bare"):
            siblings.append(last := Node(key, *token.span(kind)))
            key = ""
            continue
        key, last = "", None
    return stack[0]


def _tagged(text: str) -> Node:
    stack = [Node("", 0, len(text), [])]
    for tag in _TAG.finditer(text):
        if tag["end"]:
            if len(stack) > 1:
                stack.pop().end = tag.start("text")
            continue
        node = Node(tag["name"], tag.start(), tag.end(), list(_pairs(text, *tag.span("attributes"))))
        assert node.children is not None and stack[-1].children is not None
        stack[-1].children.append(node)
        node.children += [Node(tag["name"], *tag.span("text"))] if tag["text"].strip() else []
        stack += [node] if not tag["attributes"].endswith("/") and len(stack) < _MAX_DEPTH else []
    return stack[0]


def _lined(text: str, start: int, end: int) -> Node:
    """Lines of `key: value` nest by their indent, as in YAML. Any other line is a row, a log entry or prose."""
    lines = [each.span() for each in _LINE.finditer(text, start, end)]
    lines = [line for line in lines if not _RULE.fullmatch(text, *line)]
    stack, at = [(-1, Node("", start, end, []))], 0
    while at < len(lines):
        first, last = lines[at]
        labelled = _LABELLED.match(text, first, last)
        indent = len(labelled["indent"]) if labelled else last - first - len(text[first:last].lstrip(" -"))
        while stack[-1][0] >= indent - bool(labelled and labelled["dash"]):
            stack.pop()
        siblings = stack[-1][1].children
        assert siblings is not None
        if not labelled and (table := _table(text, lines, at)):
            siblings.append(table[0])
            at = table[1]
            continue
        if not labelled:
            siblings += _line(text, first, last)
        else:
            if labelled["dash"] and len(stack) < _MAX_DEPTH:
                siblings.append(Node("", first, last, []))
                stack.append((indent - 1, siblings[-1]))
            opens = labelled.end() == last and len(stack) < _MAX_DEPTH
            node = Node(labelled["key"], first if opens else labelled.end(), last, [] if opens else None)
            holder = stack[-1][1].children
            assert holder is not None
            holder.append(node)
            stack += [(indent, node)] * opens
        for _, parent in stack[1:]:
            parent.end = last
        at += 1
    return stack[0][1]


def _line(text: str, start: int, end: int) -> Iterator[Node]:
    if pairs := list(_pairs(text, start, end)):
        lead = pairs[0].start - len(pairs[0].key) - 1
        yield Node("", start, end, [Node("", start, lead)] * (lead > start + 1) + pairs)
        return
    for first, last in sentences(text[start:end]):
        span = start + first, start + last
        yield Node("", *span, [Node("", *span)])


def _pairs(text: str, start: int, end: int) -> Iterator[Node]:
    return (Node(pair[1], *pair.span(pair.lastindex or 0)) for pair in _PAIR.finditer(text, start, end))


def _table(text: str, lines: list[tuple[int, int]], at: int) -> tuple[Node, int] | None:
    """The table that begins at this line, and the line after it."""
    for cell in _CELLS:
        header = _cells(cell, text, *lines[at])
        if len(header) < 2 or max(end - start for start, end in header) > 40:
            continue
        names = [text[start:end] for start, end in header]
        is_named = not any(name[:1].isdigit() or "=" in name for name in names)
        if cell is _CELLS[3] and _THOUSANDS.search(text, *lines[at]):
            continue
        if cell is _CELLS[-1] and not (is_named and all(_is_a_heading(name) for name in names)):
            continue
        below = (_cells(cell, text, *lines[each]) for each in range(at + 1, len(lines)))
        rows = list(takewhile(partial(_fits, cell, len(header)), below))
        if not rows or (cell is _CELLS[3] and _COMMA_IN_TEXT.search(text, *lines[at]) and " " in "".join(names)):
            continue
        rows, names = (rows, names) if is_named else ([header, *rows], [""] * len(names))
        made = [
            Node("", row[0][0], row[-1][1], [Node(name, *span) for name, span in zip([*names, ""], row, strict=False)])
            for row in rows
        ]
        return Node("", lines[at][0], made[-1].end, made), at + len(rows) + is_named
    return None


def _is_a_heading(word: str) -> bool:
    return word == "on" or (word[:1].isupper() and not word.endswith(","))


def _fits(cell: re.Pattern[str], columns: int, row: list[tuple[int, int]]) -> bool:
    """Where only spaces part them, a header may have two words, and a row a remark at its end."""
    return len(row) - columns in ((0, -1) if cell is _CELLS[-1] else (0, 1) if cell is _CELLS[-2] else (0,))


def _cells(cell: re.Pattern[str], text: str, start: int, end: int) -> list[tuple[int, int]]:
    found = []
    for match in cell.finditer(text, start, end):
        kept = match[0].strip(' "─┌┐┬')
        first = match.start() + match[0].find(kept)
        found.append((first, first + len(kept)))
    return found
