"""Whether a result worked, failed, came back empty or gave only a part.

What a lookup returns is somebody else's text, so there only its envelope and its first words count.
"""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.text.scanner import unescaped
from beliefscope.collector.analysis.text.terms import words
from beliefscope.schemas.belief import name_words

_READ = 3000
_SHORT = 500

_FIELD = re.compile(
    r"""(?:(?P<mark>["'])(?P<quoted>[^"'\n]{1,40})(?P=mark)|(?<![\w-])(?P<bare>[^\W\d][\w-]{0,40}))[ ]?[:=][ ]*
        (?P<value>"(?:[^"\\]|\\.)*+"|'[^'\n]*+'|\[\s*\]|\{\s*\}|(?=[\[{])|[^,\n|}\]]*)
      | "(?:[^"\\]|\\.)*+" | (?P<open>[\[{]) | (?P<close>[\]}])""",
    re.VERBOSE,
)
_BLANK = words("null none nil false no 0 [] {} ~ -") | {""}
_STATUS = words(
    "status state result outcome code severity esito estado statut resultado ergebnis статус 状态 状態 結果 结果 상태"
)
_PROGRESS = words("done complete completed passed accepted")
_DEEDS = words("sent delivered created updated saved applied accepted deleted booked published cancelled merged")
_ENVELOPE = words("request trace correlation error span")
_PAYLOAD = words("results result items rows data records matches hits entries documents value")
_COUNTS = words("count total rowcount affected matched")
_MORE = re.compile(r"has_?more|(?:is_?)?truncated|partial|incomplete(?:_results)?|next_?(?:page|cursor|token)\w*", re.I)
_LEFT_OUT = words("skipped waitlisted unprocessed")

_EXIT = re.compile(r"\b(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)?|return[ _]?code|rc)\W{1,4}(-?\d{1,3})\b", re.I)
_HTTP = re.compile(
    r"\W{0,4}(?:(?:HTTP(?:/[\d.]+)?|status(?: code)?|Response)\W{1,3}([1-5]\d\d)\b|([45]\d\d)\W{1,3}(?:\d\.\d\.\d|"
    + "|".join(re.escape(each.phrase) for each in HTTPStatus)
    + rf"|{pattern('failure transient', 'en').pattern})).*",
    re.I,
)
_HEADERS = re.compile(r"(?:HTTP(?:/[\d.]+)? )?20[0-4]\b[\w ]{0,20}\r?\n(?:[\w-]+: [^\n]*\n)*\s*(?=[\[{])")
_TESTS_FAILED = re.compile(
    r"(?<![\w.#=-])(?<!run )(?<!attempt )[1-9]\d{0,5} (?:tests? |specs? |examples? )?"
    r"(?:failed|failing|failures?|errors?(?= in \d))\b(?!=|: ?\d)"
    r"|^FAILED\b|^(?:--- )?FAIL\b|\b(?:[Ff]ailures[:=]|Failed:|[Ff]ailed=) *[1-9]|\bBUILD FAIL|^not ok \d",
    re.M,
)
_TESTS = re.compile(r"\b(?:tests?|specs?|examples?|pass(?:ed|ing)?|FAIL(?:ED)?|BUILD)\b|\d in \d|failed in \d")
_RAISED = re.compile(
    r"^[ \t-]{0,4}(?:[A-Z]\d{1,4} )?(?:[\w.]{0,80}(?:Error|Exception)|error|ERROR|fatal|FATAL|panic|npm ERR!)"
    r"(?:\[\w{1,12}\])?(?::[^\n]*|$)",
    re.M,
)
_LOGGED = re.compile(r"\W{0,2}\d{1,4}[-/:.\t]|\s*\d+\s|[A-Z][a-z]{2} +\d\d? \d")
_ASIDE = re.compile(r"\W{0,3}(?:warn|note|hint|info|debug)|\s*\d{1,6}(?::(?!\d\d)|\t)|.*\w+Warning:", re.I)
_CUT = re.compile(
    r"(?=[\[(<.…]|\b[orsp])(?:[\[(<.…] ?(?:output |results? )?truncated|<elided"
    r"|\b(?:output|results?) (?:was |is |were )?truncated|\bpartial results?\b"
    r"|\bshowing (?:the )?(?:first |top |1-)?(\d+) of (?!\1\b)\d+|\bpage (\d+) of (?!\2\b)\d+)",
    re.I,
)
_NO_ROWS = re.compile(r"(?<![\d,.])0 (?:rows?|records?)\b|^(?:UPDATE|DELETE|INSERT 0) 0$", re.M)
_NONE_FOUND = re.compile(r"\W{0,3}(?:no|0|found (?:0|no)) (?:\w+ ){1,3}?(?:found|match\w*|for)\b", re.I)
_NAMED_OR_NONE = re.compile(r"""[./]\w|\W{0,3}(?:0|none|null|false)\b|=|\W{0,3}(?:\[\]|\{\})| ?/>|></""", re.I)
# Some agents are given each result as a user's message.
RELAYED = re.compile(r"(?i)\s*(?:<(?:returncode|output|tool_res|observation)|observation:)")
_MARKUP = re.compile(r"<returncode>-?\d+</returncode>|</?output>")
_ELEMENT = re.compile(r'<(\w{2,40})>([^<>"\n]{0,300})</\1>|<[^<>]{1,200}>')


class Outcome(NamedTuple):
    """`start` and `end` are the words of the result that show it."""

    state: Literal["worked", "failed", "empty", "partial"]
    start: int = 0
    end: int = 0


class _Field(NamedTuple):
    key: str
    value: str
    depth: int
    start: int
    end: int


def outcome_of(text: str, raised: bool = False, looks: bool = False, sent: str = "") -> Outcome:
    """`looks` says that the call only read something. `sent` is its name and arguments, which a result may echo."""
    whole = 0, min(len(text), 200)
    if raised:
        return Outcome("failed", *whole)
    bare = _MARKUP.sub("", text[:_SHORT]).strip()
    if bare in ("[]", "{}", "()") or (bare.lower() in ("", "null", "none") and (looks or not _EXIT.search(text))):
        return Outcome("empty" if looks or bare == "[]" else "worked", *whole)
    if (headers := _HEADERS.match(text, 0, 1000)) and text[headers.end() :].strip():
        text = " " * headers.end() + text[headers.end() :]  # blanks keep the offsets
    is_data = re.match(r"""\s*(?:[\[{]\s*["'{\[]|\w+\(\w+=|(?:- )?[\w-]+:(?: .*)?\n(?:[\w-]+:|  |- ))""", text[:400])
    plain = unescaped(text)
    return (
        _of_xml(text, looks, sent)
        or _of_process(plain, looks, bool(is_data))
        or (_of_fields(text, looks, sent) if is_data else None)
        or (None if is_data and (looks or text.lstrip()[0] in "[{") else _of_words(plain, looks, sent))
        or _of_extent(plain, looks, bool(is_data))
    )


def _line(text: str, at: int) -> tuple[int, int]:
    start, end = text.rfind("\n", max(at - 200, 0), at) + 1, text.find("\n", at, at + 200)
    return max(start, at - 200), min(len(text), at + 200) if end < 0 else end


def _of_process(text: str, looks: bool, is_data: bool) -> Outcome | None:
    """By an HTTP status, a test summary, a traceback or an exit code."""
    if (http := _HTTP.match(text, 0, 200)) and (code := int(http[1] or http[2])) > 205 and code // 100 != 3:
        return Outcome("failed" if code >= 400 else "partial", *http.span())
    tail = max(len(text) - _READ, 0)
    exited = _EXIT.search(text, 0, 40) or (None if looks else _EXIT.search(text, max(len(text) - 200, 0)))
    if looks and not (exited and int(exited[1])):
        return _of_extent(text, looks, is_data) if exited else None
    counted = [*_TESTS_FAILED.finditer(text, tail)][-1:]
    for match in counted:
        span = _line(text, match.start())
        some = re.search(r"[1-9]\d* \w+[,;] \d+ fail|[1-9]\d* (?:ok|succe|sent)", text[slice(*span)])
        if not is_data or exited or _TESTS.search(text, *span):
            return Outcome("partial" if some and not _TESTS.search(text, *span) else "failed", *span)
    raised = [*_RAISED.finditer(text, tail)][-1:]
    if (exited and int(exited[1])) or (raised and "Traceback (most recent" in text[-10 * _READ :] and not is_data):
        if raised:
            return Outcome("failed", *_line(text, raised[0].start()))
        said = _MARKUP.sub(lambda match: " " * len(match[0]), text[tail:]).rstrip()
        if not said:
            return Outcome("empty" if looks else "failed", 0, min(len(text), 200))
        return Outcome("failed", *_line(text, tail + max(said.rfind("\n") + 1, len(said) - 400)))
    return _of_extent(text, looks, is_data) if exited and not is_data else None


def _fields(text: str) -> Iterator[_Field]:
    """The named values of JSON, YAML or a repr. Those of the outermost object have depth 0."""
    depth = -(text.lstrip()[:1] == "{")
    by_indent = text.lstrip()[:1] not in "[{"
    for match in _FIELD.finditer(text, 0, _READ):
        depth += bool(match["open"]) - bool(match["close"])
        if key := match["quoted"] or match["bare"]:
            nested = by_indent and text[_line(text, match.start())[0]] in " -"
            opens = not match["value"] and text[match.end() : match.end() + 2].strip(" ") not in ("", "\n")
            value = "…" if opens else match["value"].strip("\"' ").lower()
            yield _Field(key, "".join(value.split()) if value[:1] in "[{" else value, depth + nested, *match.span())


def failed_status(text: str) -> Outcome | None:
    """For a lookup that went well, and shows that the job which it asked about didn't."""
    for each in _fields(text):
        is_status = each.depth <= 0 and not _STATUS.isdisjoint(name_words(each.key)[-1:])
        if is_status and len(each.value) < 30 and _failure_in(each.value) and each.value != "error":
            return Outcome("failed", each.start, max(each.end, _line(text, each.start)[1]))
    return None


def _of_fields(text: str, looks: bool, sent: str) -> Outcome | None:
    fields = list(_fields(text))
    top = [each for each in fields if each.depth <= 0]
    # A record that was looked up may have failed itself, as a payment or a job does.
    is_record = looks and (len(top) > 6 or any(_is_identity(each.key) for each in top))
    for each in () if is_record else top if looks else fields:
        if pattern("declining").search(each.value) and pattern("declining").search(sent):
            continue
        is_left_out = each.key in _LEFT_OUT and each.value not in _BLANK
        if _says_failed(each, looks) or (not looks and (is_left_out or _is_undone(each, top, sent))):
            alike = (other for other in fields if other.key == each.key and other is not each)
            others = is_left_out or any(not _says_failed(other, looks) for other in alike)
            counted = each.value == "…" or each.value.isdigit()
            some = counted and not re.search("error|status|code", each.key, re.I) and each.value != "0"
            state: Literal["partial", "failed"] = "partial" if others or some else "failed"
            return Outcome(state, each.start, max(each.end, _line(text, each.start)[1]))
    for each in top:
        if (_MORE.fullmatch(each.key) and each.value not in _BLANK) or each.value.startswith("partial"):
            return Outcome("partial", each.start, each.end)
    empty = [each for each in fields if each.depth <= 1 and _says_empty(each, looks, len(top))]
    filled = any(each.value == "…" and text[each.end] == "[" and each.key != "columns" for each in fields)
    return Outcome("empty", empty[0].start, empty[0].end) if empty and not filled and not is_record else None


def _of_xml(text: str, looks: bool, sent: str) -> Outcome | None:
    """A short receipt in XML is read as its fields, padded to keep the offsets."""
    if looks or len(text) > _SHORT or not text.startswith("<") or RELAYED.match(text):
        return None
    flat = _ELEMENT.sub(lambda each: (f'"{each[1]}":"{each[2]}",' if each[1] else "").ljust(len(each[0])), text)
    return _of_fields("{" + flat[1:], looks, sent)


def _is_undone(field: _Field, top: list[_Field], sent: str) -> bool:
    """Whether it is the one flag of a result, off, and either named for the tool's own verb or given a reason."""
    if field.value != "false" or [each for each in top if each.value in ("true", "false")] != [field]:
        return False
    # A call may itself have switched the flag off, and "changed: false" says that all was as it should be.
    if field.key[:5] == sent[:5] != "chang" and "False" not in sent:
        return True
    is_good = any(pattern("success").search(each.value) for each in top)
    return not is_good and any(pattern("reason").fullmatch(each.key) and each.value not in _BLANK for each in top)


def _is_identity(key: str) -> bool:
    named = name_words(key)
    return bool(named) and named[-1] in ("id", "name", "number") and _ENVELOPE.isdisjoint(named)


def _says_failed(field: _Field, looks: bool) -> bool:
    named, value = name_words(field.key.removeprefix("is_").replace("isE", "e")) or (field.key,), field.value
    is_flag = len(named) <= 2 and value in ("true", "false", "yes", "no") and pattern("success").fullmatch(named[-1])
    if (is_flag and named[-1] not in _PROGRESS) or (field.key in _DEEDS and field.start < 8 and not looks):
        return value in ("false", "no")
    if value in _BLANK:
        return False
    if named[-1] in _STATUS and value.isdigit():
        is_http = named[0] in ("status", "http", "code", "response") and 400 <= int(value[:9]) < 600
        return is_http or named[0] in ("exit", "return", "error")
    if named == ("error", "code"):
        return value != "ok"
    if named[-1] in _STATUS or (named[-1] in ("msg", "message", "detail") and field.depth <= 0 and not looks):
        says_so = _failure_in(value) or (not looks and named[-1] in _STATUS and pattern("refusal").fullmatch(value))
        return len(value) < 200 and bool(says_so) and not (looks and value == "failed")
    if named == ("message",) and field.start < 8:
        return pattern("failure refusal").match(value) is not None
    is_about = len(named) == 1 or named[-1] in ("message", "msg", "type") or (not looks and named[-1] in _COUNTS)
    return is_about and named[0] != "timeout" and bool(pattern("failure").fullmatch(named[0]))


def _says_empty(field: _Field, looks: bool, siblings: int) -> bool:
    named = set(name_words(field.key))
    if field.value == "[]":
        return bool(named & _PAYLOAD) or (looks and siblings <= 4 and field.depth <= 0 and "errors" not in named)
    if field.value in ("null", "none", "{}"):
        return looks and bool(named & _PAYLOAD)
    if field.value == "0":
        return bool(named & {"affected", "matched", "rowcount"}) or (named <= _COUNTS | _PAYLOAD and looks)
    return (field.key == "found" and field.value == "false") or bool(pattern("nothing").match(field.value))


def _failure_in(line: str, sent: str = "") -> re.Match[str] | None:
    """The first word of failure that is no name, no echo, and no "0 errors"."""
    for match in pattern("failure").finditer(line):
        before, after = line[max(match.start() - 14, 0) : match.start()], line[match.end() : match.end() + 14]
        is_none = re.search(r"(?i)(?:\b(?:0|no|zero|without|sin|sem|sans|ohne|keine|senza|без) |[无無])$", before)
        is_name = re.search(r"[/.=-]$", before) or _NAMED_OR_NONE.match(after) or before[-1:] == after[:1] == "_"
        is_echo = any(
            len(each) > len(match[0]) + 3 and each in sent for each in (before[-5:] + match[0], match[0] + after[:5])
        )
        if not (is_none or is_name or is_echo):
            return match
    return None


def _is_refusal(line: str, sent: str) -> bool:
    """Milder words count in a short line with no word of success, or after a code such as HTTP's or SMTP's."""
    said = pattern("refusal negation" if re.match(r"[45]\d\d[ :-]", line) else "refusal").search(line[:80])
    is_good = pattern("success did_send did_delete did_pay did_change did_create").search(line)
    is_short = len(line.split()) <= 8 and not re.search(r"\wed\b|\d ", line[4 : said.start() if said else 0])
    return bool(said and is_short and not is_good and said[0].lower() not in sent.lower())


def _of_words(text: str, looks: bool, sent: str) -> Outcome | None:
    lines = [each for each in re.finditer(r"[^\n]*\S", text[:_SHORT]) if not _ASIDE.match(each[0])]
    if not lines:
        return None
    first = lines[0]
    if looks:
        if _NONE_FOUND.match(first[0]) or (len(lines) <= 4 and pattern("nothing").search(first[0][:80])):
            return Outcome("failed" if _RAISED.match(first[0]) else "empty", *first.span())
        said = _failure_in(first[0][:120])
        is_label = said and said.start() < 12 and first[0][said.end() : said.end() + 1] in ":\uff1a "
        is_plain = said and len(lines) == 1 and re.search(r"(?i)denied|no such|timed out|unable|could not", first[0])
        is_own = first[0].startswith("Traceback") or (len(lines) <= 4 and (is_label or is_plain or _RAISED.match(text)))
        return Outcome("failed", *first.span()) if is_own and not _LOGGED.match(first[0]) else None
    failed = [each for each in (lines if len(text) <= _SHORT else lines[:1]) if _failure_in(each[0], sent)]
    if len(lines) == 1 and pattern("did_create").match(first[0]):  # the rest is the title of what was made
        return None
    if not failed and len(lines) == 1 and _is_refusal(first[0], sent):
        return Outcome("failed", *first.span())
    if not failed:
        raised = _RAISED.search(text, max(len(text) - 300, 0))
        return Outcome("failed", *_line(text, raised.start())) if raised and raised[0] not in sent else None
    later = text[failed[-1].end() : _SHORT] if len(text) <= _SHORT else ""
    if (success := pattern("success").search(later)) and not pattern("negation").search(later[: success.start()]):
        # It is a list of items where the lines begin alike, and else a retry that came through.
        return Outcome("partial", *failed[0].span()) if lines[-1][0][:2] == failed[0][0][:2] != "20" else None
    raised = _RAISED.search(text, 0, _SHORT)
    some = len(lines) > 2 and pattern("success").search(text, 0, failed[0].start()) and not raised
    return Outcome("partial" if some else "failed", *(_line(text, raised.start()) if raised else failed[0].span()))


def _of_extent(text: str, looks: bool, is_data: bool) -> Outcome:
    """By "0 rows", or a note that the rest was cut."""
    tail = max(len(text) - 200, 0)
    if not is_data and len(text) <= _SHORT and (none := _NO_ROWS.search(text)):
        return Outcome("empty", *_line(text, none.start()))
    if cut := _CUT.search(text, 0, 200) or _CUT.search(text, tail):
        return Outcome("partial", *_line(text, cut.start()))
    if not (looks or is_data) and len(text) < 200 and (_NONE_FOUND.match(text) or pattern("nothing").search(text)):
        return Outcome("empty", 0, len(text))
    return Outcome("worked")
