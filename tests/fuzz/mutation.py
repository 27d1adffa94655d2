"""Small changes to valid input, which get further into a parser than random bytes do."""

import copy
import json

ODD_TEXTS = [
    *("", " ", "\n", "\0", ".", "..", "*", "[", "]", "{", "}", '"', "\\", "-", "/", "~nobody", "${UNSET}", "%s", "```"),
    *("\ud83d", "\\ud83d", "\ufeff", "\u202e", "\u00a0", "\u2028", "İ", "ß", "🙂", "²", "½", "٣٠", "\u212a", "\u017f"),
    *("NaN", "null", "true", "0", "-1", "1e999", "1e-999", "9" * 40, "9" * 400, "9" * 5000, "x" * 300, "a." * 200),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2026-02-30", "31/31/2026", "2026-01-01T10:00:00"),
    *("[" * 200 + "]" * 200, "[" * 3000, '{"a":' * 150 + "1" + "}" * 150, "[masked:0123456789abcdef]"),
    *("user", "system", "tool", "assistant", "<beliefs>", "</beliefs>", "http://[", "http://a:99999"),
]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 255, 2**31, 2**32, 2**63 - 1, 2**63, -(2**63), 2**64, 10**400),
    *(0.0, 0.5, -0.5, 1e308, 5e-324, float("inf"), float("nan"), [], {}, [[]], [None], [{}], {"": None}, [1, "a"]),
]


def changed_text(text, rng, pieces=ODD_TEXTS):
    start = rng.randrange(len(text) + 1)
    end = min(start + rng.choice((0, 0, 1, 1, 2, 8, 40, len(text))), len(text))
    elsewhere = rng.randrange(len(text) + 1)
    middle = (rng.choice(pieces), rng.choice(pieces), text[:0], text[start:end] * 2, text[elsewhere : elsewhere + 12])
    return text[:start] + rng.choice(middle) + text[end:]


def changed_bytes(data, rng):
    pieces = [b"\0", b"\xff", b"\xff" * 9 + b"\1", b"\xc3", b"\n", b"]", b"}", b",", b'"', bytes([rng.randrange(256)])]
    for _ in range(rng.randint(1, 3)):
        if data and rng.randrange(2):  # lengths stay right
            at = rng.randrange(len(data))
            data = data[:at] + rng.choice(pieces)[:1] + data[at + 1 :]
        else:
            data = changed_text(data, rng, pieces)
    return data


def changed(value, rng, most=4):
    """A copy with a few changes. A list or an object stays one, and JSON inside a string is changed as JSON."""
    holder = [copy.deepcopy(value)]
    for _ in range(rng.randint(1, most)):
        places = list(_places(holder))
        if isinstance(value, dict | list) and not places[1:]:
            break
        parent, key = rng.choice(places[1:] or places)
        _change(parent, key, places, rng, may_remove=parent is not holder)
    return holder[0]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def _change(parent, key, places, rng, may_remove):
    value, way = parent[key], rng.randrange(10)
    other_parent, other_key = rng.choice(places)
    if (inner := _json_in(value)) and rng.randrange(5):
        parent[key] = json.dumps(changed(inner, rng, 2))
    elif way == 0 and may_remove:
        del parent[key]
    elif way == 1 and may_remove and isinstance(parent, list):
        parent.insert(rng.randrange(len(parent) + 1), copy.deepcopy(value))
    elif way == 1 and isinstance(parent, dict):
        parent[other_key if isinstance(other_key, str) and rng.randrange(2) else changed_text(key, rng)] = value
    elif way == 2:
        parent[key] = rng.choice(([value], {str(other_key): value}, json.dumps(value)))
    elif way in (3, 4):
        alike = [holder[at] for holder, at in places if at == key or type(holder[at]) is type(value)]
        parent[key] = copy.deepcopy(rng.choice(alike) if way == 3 else other_parent[other_key])
    elif way in (5, 6, 7) and isinstance(value, str):
        parent[key] = changed_text(value, rng) if way > 5 else rng.choice(ODD_TEXTS)
    else:
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))


def _json_in(value):
    if isinstance(value, str) and value[:1] in ("[", "{") and value.count("[") + value.count("{") < 100:
        try:
            return json.loads(value)
        except ValueError:
            pass
    return None
