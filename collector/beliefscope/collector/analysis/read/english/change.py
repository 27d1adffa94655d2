"""The words that date a value, announce a change of it, or allow for one."""

import re

from beliefscope.collector.analysis.text.terms import gist, words

_BEFORE_A_DATE = r"""[\w ]{0,8}?["']?[:=\ ]{1,3}["']?(?=\d{4}|\d\d?\ \w{3}|\w{3,9}\.?\ \d)"""
# What dates a result, as opposed to the dates that it is about.
STAMP = re.compile(
    rf"""(?:[a-z]{{3}}ed(?<!expected)(?<!scheduled)(?<!planned)(?<!estimated)|as[_ ]?of|timestamp|effective
      |written|sent|notice\ of){_BEFORE_A_DATE}
    | (?:^|\bat["']?:?\ ["']?|\[|,\ )(?=\d{{4}}-\d\d-\d\d[T\ ]\d\d:)""",
    re.I | re.VERBOSE,
)
# Each STAMP and VERSION has one of these in lower case, which is several times as quick to search for.
HINT_OF_STAMP = re.compile(
    rf"ed{_BEFORE_A_DATE}|of{_BEFORE_A_DATE}|timestamp|effective|written|sent{_BEFORE_A_DATE}|-\d\d[t ]\d\d:|sion\W"
)
START_OF_NEWS = re.compile(
    r"\b(?:now|today|just|correction|corrected|erratum|amended|rescheduled|supersedes?"
    r"|(?:changed|moved|raised|lowered|updated) to)",
    re.I,
)
NEWS = re.compile(rf"{START_OF_NEWS.pattern}\b", re.I)
SAYS_IT_IS_A_COPY = re.compile(r"""\b(?:cached|stale|archived|from[_ ]cache)\b(?!["']?: ?(?:false|no))""", re.I)
VERSION = re.compile(r"""\b(?i:version|revision)["']?[:= ]{1,3}["']?v?(\d{1,9}(?:\.\d{1,9}){0,3})\b""")
# In the user's words.
REPLACING = words("change move reschedule replace swap exchange upgrade postpone rebook rename")
SECOND_THOUGHTS = words("actually instead change changed rather nevermind forget drop scrap longer anymore switch")
# Going ahead after one of these is acting on what was believed before.
STOPS = words(
    "false no 0 cancelled canceled closed blocked frozen suspended revoked withdrawn unavailable discontinued"
)
# An answer with one of these knows that the value has expired.
LAPSED = words("expired lapsed outdated stale invalid longer")
# Values that stand for none yet.
PLACEHOLDERS = words("unknown tbd pending none null")
# A request with one of these hands over a part of a figure, and not the whole.
PORTIONS = words("share portion part remaining rest allocation slice")
# One may do these with any number of things.
MANY_AT_ONCE = gist(words("likes speaks owns visited knows allergic interested plays bought ordered uses watched"))
HAS_ONE = re.compile(r"\b(?:has|have|had) an?\b", re.I)
