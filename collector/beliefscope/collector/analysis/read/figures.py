"""The numbers, dates, times and codes in a text, in whichever language it is written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from beliefscope.collector.analysis.read.units import UNITS, Unit

# By their first letters, in English, German, French, Spanish, Portuguese, Italian, Dutch, Polish and Russian.
_MONTHS = (
    "jan(?:uary?|uari|vier|eiro)?|enero|gennaio|stycznia|январ[ья]",
    "feb(?:ruary?|ruari|rero|braio)?|février|fevereiro|lutego|феврал[ья]",
    "mar(?:ch|s|zo|ço|ca)?|märz|maart|марта?",
    "apr(?:il|ile)?|avril|abril|kwietnia|апрел[ья]",
    "(?-i:May|MAY)|mai|mayo|maio|maggio|mei|maja|ма[йя]",
    "jun(?:e|i|io|ho)?|juin|giugno|czerwca|июн[ья]",
    "jul(?:y|i|io|ho)?|juillet|luglio|lipca|июл[ья]",
    "aug(?:ust|ustus)?|août|agosto|sierpnia|августа?",
    "sep(?:t|tember|tembre|tiembre)?|sett?embr[eo]|września|сентябр[ья]",
    "o[ck]t(?:ober|obre|ubre)?|outubro|ottobre|października|октябр[ья]",
    "nov(?:ember|embre|iembre|embro)?|listopada|ноябр[ья]",
    "de[cz](?:ember|embro)?|d[éi]ci?embre|grudnia|декабр[ья]",
)
_MONTH = re.compile("|".join(f"({names})" for names in _MONTHS), re.I)
_ANY_MONTH = rf"(?i:{'|'.join(_MONTHS)})\b"
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9, "万": 1e4, "億": 1e8, "亿": 1e8, "mil": 1e3, "тыс": 1e3}
_SCALES |= {"thousand": 1e3, "lakh": 1e5, "crore": 1e7, "Mio": 1e6, "млн": 1e6, "Mrd": 1e9, "trillion": 1e12}
_SCALES |= dict.fromkeys(("million", "millions", "Millionen", "millones", "milhões", "milioni", "miljoen"), 1e6)
_SCALES |= dict.fromkeys(("billion", "milliards", "Milliarden", "miliardi"), 1e9)
_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|º)?"
_FIGURE = re.compile(
    rf"""(?!\s|(?<=[A-Za-z])[A-Za-z])(?:(?<![A-Za-z\d_])(?:
      (?P<iso>\d{{4}}(?:[-/年]|년\ )\d\d?(?:[-/月]|월\ )\d\d?(?![\d-]))(?:T(?=\d))?
    | (?P<month>(?:19|20)\d\d)-[01]\d(?![\d-])
    | (?P<eastern>\d\d?(?:月|월\ ?)\d\d?[日号일])
    | (?P<dotted>[0-3]?\d(?P<mark>[./-])[0-3]?\d(?P=mark)(?:19|20)\d\d\b|[0-3]?\d\.[01]?\d\.(?=\ [a-z]))
    | (?P<spoken>(?:{_DAY}\.?[ -](?:of\ |de\ )?{_ANY_MONTH}|(?=[A-Z]){_ANY_MONTH}\.?\ {_DAY}(?![\d:]|[.,]\d))
        (?:,?[ -](?:de\ )?(?:19|20)\d\d\b)?)
    ) | (?<![\d:.])(?<![A-SU-Za-z_])
      (?P<clock>[012]?\d(?:(?:[:h]|\ h\ )[0-5]\d(?::\d\d(?:\.\d+)?)?Z?(?:\ ?(?i:[ap]\.?m\b))?|\ ?(?i:[ap]\.?m\b|uhr\b)
          | [時点](?:[0-5]?\d分|(?<=時)(?!間))) | (?<=à\ )[012]?\d\ ?h\b)(?!\d)
    | (?<![A-Za-z\d_])(?:
      (?P<address>[\w.+-]{{1,64}}+@[\w.-]{{3,80}}\w|\+\d[\d ()-]{{7,18}}\d|\(?\d{{3}}\)?[ -]\d{{3}}-\d{{4}}\b
        | v?\d{{1,4}}(?:\.\d{{1,4}}){{2,3}}(?<!\.\d{{3}})\b
        | (?:[a-z][a-z\d-]{{0,40}}+\.){{2,5}}[a-z]{{2,12}}\b)
    | (?P<number>(?P<sign>(?<![\w)%])[-\u2212])?(?:(?P<currency>[$€£¥￥₹₩]|(?:R|US|C|A)\$|USD|EUR|GBP|CHF|JPY)\ ?-?)?
        (?!\d{{4,}}+B\b)(?P<digits>\d{{1,3}}(?:[,.'\u00a0\u202f]\d{{3}}){{1,5}}(?:[.,]\d{{1,6}})?(?!\d)
          | \d{{1,3}}(?:\ \d{{3}}){{1,3}}(?:,\d\d\b|(?=\ ?[^\x00-\x7f]|\ [a-zA-Z]))
          | (?<!,)\d,\d{{4,6}}(?![\d,]) | \d{{1,30}}+(?:\.\d{{1,20}}+|,\d\d?(?![\d,]))?)
        (?:\ ?(?P<scale>{"|".join(sorted(_SCALES, key=len, reverse=True))})(?![A-Za-zÀ-ÿа-я]))?
        (?:[ -]?(?P<unit>(?i:{_UNIT}))(?![A-Za-zÀ-ÿа-я\d])|(?:st|nd|rd|th|x)\b)?(?![A-Za-z\d_]|-\d{{2,}}+-|-[A-Z]{{2}}))
    | (?P<code>\#?(?=[A-Za-z_-]{{0,40}}+\d)[A-Za-z\d](?:[A-Za-z\d_-]{{0,62}}[A-Za-z\d])?)
    ))""",
    re.VERBOSE,
)
# Only around a digit, an @ or a host's name is there a figure to look for.
_WORTH_READING = re.compile(r"\d|@|[a-z]\.[a-z\d-]+\.[a-z]")
# Dates with no year are counted in this one, which has a 29 February.
_ANY_YEAR = 2000


@dataclass(unsafe_hash=True, slots=True)
class Figure:
    """`keys` are equal for equal figures. There are several where the spelling is ambiguous, as 1.140 and 3/4 are.

    `values` are those readings as numbers: days for a date, and minutes for a time. `step` is a number's last place.
    """

    kind: Literal["number", "date", "time", "code"]
    text: str
    start: int
    end: int
    keys: tuple[str | float, ...]
    values: tuple[float, ...] = ()
    unit: Unit | None = None
    step: float = 1.0
    year: int | None = None
    negative: bool = False
    is_year: bool = False
    value: float = field(init=False)
    # The count of its significant digits.
    precision: int = field(init=False)
    is_identifier: bool = field(init=False)
    is_amount: bool = field(init=False)

    def __post_init__(self) -> None:
        text = self.text
        self.value = self.values[0] if self.values else 0.0
        self.precision = len(self.digits.strip("0"))
        self.is_identifier = self.kind == "code" or (text.isdigit() and len(text) >= 6 and not text.endswith("00"))
        self.is_amount = self.kind == "number" and not (self.is_identifier or self.is_year)

    @property
    def signed(self) -> float:
        return -self.value if self.negative else self.value

    @property
    def digits(self) -> str:
        return "".join(filter(str.isdecimal, self.text))

    @property
    def is_money(self) -> bool:
        return self.unit is not None and self.unit.is_money


def figures_in(text: str, offset: int = 0) -> list[Figure]:
    return list(_figures(text, offset)) if _WORTH_READING.search(text) else []


def _figures(text: str, offset: int) -> Iterator[Figure]:
    for match in _FIGURE.finditer(text):
        kind = match.lastgroup or ""
        spelled, place = match[kind], (match.start() + offset, match.end(kind) + offset)
        if kind == "number":
            yield _number(match, *place)
        elif kind == "month":
            yield Figure("number", spelled, *place, (float(spelled),), (float(spelled),), is_year=True)
        elif kind == "clock":
            yield _time(spelled, *place)
        elif kind in ("code", "address"):
            yield Figure("code", spelled, *place, (re.sub(r"^[#v](?=\d)|[#+ ()_-]", "", spelled.lower()),))
        elif found := _date(kind, spelled, *place):
            yield found


def _number(match: re.Match[str], start: int, end: int) -> Figure:
    readings = _readings(match["digits"])
    symbol, scale = match["currency"] or match["unit"] or "", _SCALES.get(match["scale"], 1)
    unit = UNITS.get(f"{symbol}b".lower() if symbol in ("G", "T") else symbol.lower())
    if match["currency"] and match["unit"] == "m":
        scale = 1e6
    if len(readings) > 1 and unit and unit.is_money:
        readings = sorted(readings, reverse=True)[: 1 if match["currency"] and "," in match["digits"] else 2]
    values = tuple(round(value * scale, 9) for value, _ in readings)
    is_year = len(match[0]) == 4 and match[0].isdigit() and 1800 <= values[0] <= 2100
    negative = bool(match["sign"]) or "-" in match[0][: match.start("digits") - match.start()]
    return Figure(
        "number", match[0], start, end, values, values, unit, readings[0][1] * scale, negative=negative, is_year=is_year
    )


def as_grouped(figure: Figure) -> Figure:
    """Return a number such as 1.400 with 1,400 as its likelier reading."""
    if figure.kind != "number" or len(figure.values) < 2 or figure.values[0] > figure.values[1]:
        return figure
    return replace(figure, keys=figure.keys[::-1], values=figure.values[::-1], step=round(figure.step * 1000, 9))


def _readings(digits: str) -> list[tuple[float, float]]:
    """Return each value that they may stand for, with its last place."""
    if digits.isdecimal():
        return [(float(digits), 1.0)]
    groups = re.split(r"[.,]", re.sub(r"[^\d.,]", "", digits))
    whole, parted = (
        (float("".join(groups)), 1.0),
        (float(f"{''.join(groups[:-1])}.{groups[-1]}"), 0.1 ** len(groups[-1])),
    )
    marks = re.findall(r"[.,]", digits)
    if not marks or (len(marks) > 1 and len(set(marks)) == 1):
        return [whole]
    if len(marks) > 1 or len(groups[-1]) != 3 or len(groups[0]) > 3 or groups[0] == "0":
        return [parted]
    return [whole, parted] if marks == [","] else [parted, whole]


def _time(spelled: str, start: int, end: int) -> Figure:
    hour, minute, *_ = *map(int, re.findall(r"\d+", spelled)), 0
    if half := re.search(r"([ap])\.?m", spelled, re.I):
        hours = [hour % 12 + 12 * (half[1] in "pP")]
    else:
        hours = [hour, hour + 12] if 0 < hour < 12 and spelled[0] != "0" else [hour]
    minutes = tuple(float(each * 60 + minute) for each in hours)
    return Figure("time", spelled, start, end, tuple(f"@{each:.0f}" for each in minutes), minutes)


def _date(kind: str, spelled: str, start: int, end: int) -> Figure | None:
    numbers = re.findall(r"\d+", spelled)
    year = next((int(each) for each in numbers if len(each) == 4), None)
    rest = [int(each) for each in numbers if len(each) < 4]
    if kind == "spoken":
        months = filter(None, map(_MONTH.fullmatch, re.findall(r"[^\W\d]{3,}", spelled)))
        readings = [(month.lastindex or 1, rest[0]) for month in months]
    elif kind == "dotted":
        readings = [(rest[1], rest[0]), *([] if "." in spelled else [(rest[0], rest[1])])]
    else:
        readings = [(rest[0], rest[1])]
    days = [day for month, number in readings if (day := _day(year or _ANY_YEAR, month, number))]
    keys, values = tuple(f"{day:%m/%d}" for day in days), tuple(float(day.toordinal()) for day in days)
    return Figure("date", spelled, start, end, keys, values, year=year) if days else None


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def days_between(first: Figure, second: Figure) -> float:
    """A date with no year is taken to be in the year that puts it nearest the other."""
    if first.year and second.year:
        return second.value - first.value
    year = first.year or second.year or _ANY_YEAR
    one, other = (date.fromordinal(int(each.value)) for each in (first, second))
    start, end = (_day(year, each.month, each.day) or date(year, 3, 1) for each in (one, other))
    return ((end - start).days + 182) % 365 - 182
