"""Reads text in one spelling, so that `$1,200.00` is `1200` and `3 March 2027` is `2027-03-03`."""

import re
from decimal import Decimal
from typing import TypeAlias

from beliefscope.collector.analysis.text.memo import by_word

# Its spelling, and where it starts and ends.
Term: TypeAlias = tuple[str, int, int]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?i:(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)\.?"
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SMALL += " seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORTH = {word: at for at, word in enumerate(_SMALL.split())}
_WORTH |= {word: 10 * at for at, word in enumerate(_TENS.split(), 2)}
_SCALES = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6, "bn": 10**9, "billion": 10**9}
_UNDER_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{'|'.join(_SMALL.split()[1:10])}))?|{_SMALL.replace(' ', '|')})\b"
)
_HUNDREDS = rf"{_UNDER_100}(?: hundred(?: (?:and )?{_UNDER_100})?)?"
_IN_WORDS = re.compile(rf"{_HUNDREDS}(?: (?:thousand|million)(?: (?:and )?{_HUNDREDS})?)?", re.I)
SHORT = 40
_DECORATION = str.maketrans("", "", ",_z$€£")
_TERM = re.compile(
    rf"""(?=[\w\[-])(?:
      (?P<word>(?:[^\W\d_]++(?!\.?\ \d)|(?!{_MONTH}\ \d)[^\W\d_]++)(?![\w+@-]|\.\w|://))
    | (?P<masked>\[masked:[0-9a-f]{{16}}\])
    | (?P<iso>\d{{4}}[-/]\d\d[-/]\d\d(?!\d)
        (?:[T\ ](?P<time>\d\d:\d\d)(?::\d\d(?:\.\d{{1,9}})?)?(?:Z|[+-]\d\d:\d\d)?|T)?)
    | (?P<spoken>(?:\d\d?(?:st|nd|rd|th)?[ -](?:of\ )?{_MONTH}|{_MONTH}\ \d\d?(?:st|nd|rd|th)?),?[ -]\d{{4}}\b)
    | (?<![\d.])(?P<figures>[0-3]?\d(?P<mark>[./])[0-3]?\d(?P=mark)(?:19|20)\d\d\b)
    | (?<![\d:])(?P<clock>[01]?\d(?::[0-5]\d)?\ ?(?i:[ap]m\b|[ap]\.m\.)|\d:[0-5]\d\b)
    | (?P<grouped>[A-Z]{{2}}\d\d(?:\ [A-Z]{{4}})?(?:\ \d{{4}}){{2,7}}(?:\ \d{{1,3}}\b)?
        | \d{{4}}(?:\ \d{{4}}){{3}}\b)
    | (?:https?://)?(?:www\.)?
      (?P<address>(?=[\w+-]{{1,64}}+[.@])(?:\w[\w.+-]{{0,63}}+@)?(?:[^\W_][\w-]{{0,62}}+\.){{1,8}}[a-z]{{2,12}}\b)
    | (?P<scaled>(?<=[$€£])\d{{1,6}}(?:\.\d{{1,3}})?(?i:k|m|bn)\b
        | \d{{1,6}}(?:\.\d{{1,3}})?(?:k|\ (?:thousand|million|billion))\b)
    | (?P<continental>\d{{1,3}}(?:[.\u00a0\u202f\ ]\d{{3}}){{1,4}},\d\d\b|\d{{1,3}}(?:[\u00a0\u202f]\d{{3}}){{1,4}}\b
        | \d{{1,6}},\d\d(?=\s?(?:€|EUR))|(?<=€)\d{{1,6}},\d\d\b)
    | (?P<number>(?:(?<![\w-])-[$€£]?)?
        (?:\d{{1,3}}(?:,\d{{3}}){{1,8}}(?!\d)|(?<!\w)\d{{1,3}}(?:_\d{{3}}){{1,8}}\b|\d{{1,30}}+)
        (?:\.\d{{1,30}}+)?+(?:Z\b|(?![^\W_])))
    | [^\W_]+
    )""",
    re.VERBOSE,
)
# Escapes of JSON and YAML. Each is replaced by as many characters, so that offsets hold.
_ESCAPE = re.compile(r"\\\n *(?:\\(?= ))?|\\[nrt\"]")


def unescaped(text: str) -> str:
    def blank(match: re.Match[str]) -> str:
        return {"\\n": " \n", '\\"': ' "'}.get(match[0], " " * len(match[0]))

    return _ESCAPE.sub(blank, text) if "\\" in text else text


def scan(text: str) -> list[Term]:
    """Return each term of a text, with its offsets."""
    found, at = list[Term](), 0
    # No term reaches across a quotation mark, and most of what stands between those of JSON has been seen before.
    for piece in text.split('"'):
        if len(piece) > SHORT:
            found += _scan(text, at, at + len(piece))
        else:
            for term, start, end in _scan_short(piece):
                found.append((term, at + start, at + end))
        at += len(piece) + 1
    return found


@by_word
def _scan_short(text: str) -> tuple[Term, ...]:
    return tuple(_scan(text, 0, len(text)))


@by_word
def _lowered(term: str) -> str:
    """Return one copy for all who keep the term. What `sys.intern` holds could never be erased."""
    return term if term.islower() else term.lower()


def _scan(text: str, first: int, last: int) -> list[Term]:
    found, done = list[Term](), 0
    for match in _TERM.finditer(text, first, last):
        kind, spelled, (start, end) = match.lastgroup, _lowered(match[0]), match.span()
        if start < done:
            continue
        if kind is None or kind == "word":
            # A lone "one" is more often a pronoun.
            if spelled in _WORTH and (number := _IN_WORDS.match(text, start)) and number[0].lower() != "one":
                spelled, end = _from_words(number[0].lower()), number.end()
                done = end
        elif kind == "iso" and match["time"]:  # seconds and the zone would pass for other times
            found.append((_respelled(kind, spelled), start, start + 10))
            start, end = match.span("time")
            found.append((match["time"][:2], start, start + 2))
            spelled, start = match["time"][3:], start + 3
        elif kind == "clock":
            hour, spelled = _time(spelled)
            found.append((hour, start, end))
        elif not spelled.isdigit():
            spelled = _lowered(match["address"] if kind == "address" else _respelled(kind, spelled))
        found.append((spelled, start, end))
    return found


def _respelled(kind: str, spelled: str) -> str:
    if kind == "number":
        return _plain(spelled.translate(_DECORATION))
    if kind == "grouped":
        return spelled.replace(" ", "")
    if kind == "continental":
        return _plain(re.sub(r"[^\d,]", "", spelled).replace(",", "."))
    if kind == "scaled":
        figure = spelled.rstrip(" abdhiklmnostu")
        return _plain(f"{Decimal(figure) * _SCALES.get(spelled[len(figure) :].strip(), 1):f}")
    if kind == "iso":
        return spelled[:10].replace("/", "-")
    if kind == "spoken":
        day, year = re.findall(r"\d+", spelled)
        month = next((at for at, name in enumerate(_MONTHS, 1) if name in spelled), 0)
        return f"{year}-{month:02}-{int(day):02}"
    if kind == "figures":
        first, second, year = map(int, re.split("[./]", spelled))
        day, month = (first, second) if first > 12 or ("." in spelled and second <= 12) else (second, first)
        return f"{year}-{month:02}-{day:02}"
    return spelled


def _plain(number: str) -> str:
    return number.rstrip("0").rstrip(".") if "." in number else number


def _time(spelled: str) -> tuple[str, str]:
    hour, minute, *_ = *map(int, re.findall(r"\d+", spelled)), 0
    if "m" in spelled:
        hour = hour % 12 + (12 if "p" in spelled else 0)
    return f"{hour:02}", f"{minute:02}"


def _from_words(spelled: str) -> str:
    total = group = 0
    for word in re.split("[- ]", spelled):
        if word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group = group * 100 if word == "hundred" else group + _WORTH.get(word, 0)
    return str(total + group)
