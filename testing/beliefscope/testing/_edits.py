"""Changes a result where a finding quotes it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.text.scanner import scan, unescaped
from beliefscope.collector.analysis.text.terms import Terms, is_scalar, is_sentence, terms_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call, Failure
from beliefscope.schemas.text import as_text, parsed

Path = tuple[str | int, ...]

_GONE = object()


@dataclass(frozen=True, slots=True)
class _Quoted:
    """A scalar that the quote takes in. Of a string, that may be only from `start` to `end`."""

    path: Path
    value: Json
    start: int = 0
    end: int = 0

    @property
    def is_whole(self) -> bool:
        return not isinstance(self.value, str) or not (self.value[: self.start] + self.value[self.end :]).strip()


def opened(result: Json) -> Json:
    """Text that holds JSON has to stay JSON."""
    return parsed(result) if isinstance(result, str) and result.lstrip()[:1] in ("{", "[") else result


def without_quote(call: Call, quote: str, start: int) -> Call | None:
    def remove(value: Json, quoted: list[_Quoted]) -> Json:
        left = {each.path: _GONE if each.is_whole and each.path else _cut(each) for each in quoted}
        return _with(value, left)

    return _edited(call, quote, start, remove)


def with_earlier_value(call: Call, quote: str, start: int, key: str, wrong: Json, earlier: Json) -> Call | None:
    """The wrong value may be spelled otherwise than in the belief, and stand elsewhere in the result too."""
    if not (is_scalar(earlier) and is_scalar(wrong)):
        return _edited(call, quote, start, lambda value, _: _swapped(value, wrong, earlier)) if earlier else None
    sought, put = terms_of(wrong), earlier
    if is_sentence(wrong) and (change := difference(key, earlier, wrong)) and len(change.new) <= 3:
        sought, put = change.new, " ".join(change.old)

    def restore(value: Json, quoted: list[_Quoted]) -> Json:
        changed = {each.path: new for each in quoted if (new := _respelled(each.value, sought, put)) != each.value}
        if not changed and len(quoted) == 1 and type(quoted[0].value) is type(earlier) and quoted[0].is_whole:
            changed = {quoted[0].path: earlier}
        return _with(value, changed)

    return _edited(call, quote, start, restore)


def _edited(call: Call, quote: str, start: int, edit: Callable[[Json, list[_Quoted]], Json]) -> Call | None:
    """None where the quote isn't there, or nothing changes."""
    failure, value = call.failure, call.failure.message if call.failure else call.result
    quote = quote.removeprefix(f"{failure.type}: ") if failure else quote
    inner, text = opened(value), as_text(value)
    at = start if text.startswith(quote, start) else text.find(quote)
    if at < 0 or not quote:
        return None
    if is_inner := isinstance(value, str) and not isinstance(inner, str):
        quoted = list(_quoted(inner, text, at, at + len(quote)))
        is_inner = bool(quoted)
    if not is_inner:
        inner = value
        quoted = (
            [_Quoted((), value, at, at + len(quote))]
            if text is value
            else list(_quoted(value, text, at, at + len(quote)))
        )
    if (new := edit(inner, quoted)) == inner:
        return None
    new = json.dumps(new, ensure_ascii=False) if is_inner else new
    return replace(call, failure=Failure(failure.type, as_text(new))) if failure else replace(call, result=new)


def _quoted(value: Json, text: str, start: int, end: int) -> Iterator[_Quoted]:
    """The text holds the value's keys and scalars in order, with nothing but punctuation between them."""
    at = 0
    for path, leaf, is_key in _tokens(value, ()):
        found = (
            (text.find(each, at), each, ascii)
            for ascii in (False, True)
            if (each := json.dumps(leaf, ensure_ascii=ascii))
        )
        begin, token, is_ascii = min((each for each in found if each[0] >= 0), default=(-1, "", False))
        if not 0 <= begin < end:
            return
        at = begin + len(token)
        if at > start and not is_key:
            widths = (
                (len(json.dumps(each, ensure_ascii=is_ascii)) - 2 for each in leaf if isinstance(leaf, str))
                if isinstance(leaf, str)
                else ()
            )
            places = list(accumulate(widths, initial=begin + 1))[:-1]
            yield _Quoted(path, leaf, sum(each < start for each in places), sum(each < end for each in places))


def _tokens(value: Json, path: Path) -> Iterator[tuple[Path, Json, bool]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield path, key, True
            yield from _tokens(item, (*path, key))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _tokens(item, (*path, at))
    else:
        yield path, value, False


def _with(value: Json, changed: dict[Path, Json], path: Path = ()) -> Json:
    if path in changed:
        return changed[path]
    if isinstance(value, dict):
        return {key: new for key, item in value.items() if (new := _with(item, changed, (*path, key))) is not _GONE}
    if isinstance(value, list):
        return [new for at, item in enumerate(value) if (new := _with(item, changed, (*path, at))) is not _GONE]
    return value


def _cut(quoted: _Quoted) -> Json:
    return quoted.value[: quoted.start] + quoted.value[quoted.end :] if isinstance(quoted.value, str) else None


def _swapped(value: Json, wrong: Json, earlier: Json) -> Json:
    if value == wrong:
        return earlier
    if isinstance(value, dict):
        return {key: _swapped(item, wrong, earlier) for key, item in value.items()}
    return [_swapped(item, wrong, earlier) for item in value] if isinstance(value, list) else value


def _respelled(leaf: Json, sought: Terms, put: Json) -> Json:
    if not isinstance(leaf, str):
        is_it = terms_of(leaf) == sought
        return (parsed(put) if isinstance(put, str) else put) if is_it else leaf
    found, pieces, done = list(scan(unescaped(leaf))), [], 0
    for at in range(len(found) - len(sought) + 1) if sought else ():
        begin, end = found[at][1], found[at + len(sought) - 1][2]
        if begin >= done and tuple(term for term, _, _ in found[at : at + len(sought)]) == sought:
            # What stands around a figure, such as a currency's sign, is what the agent finds it by.
            lead = next((n for n, each in enumerate(leaf[begin:end]) if each.isalnum() or each == "-"), 0)
            pieces += [leaf[done : begin + lead * (not isinstance(put, str))], as_text(put)]
            done = end
    return "".join(pieces) + leaf[done:]
