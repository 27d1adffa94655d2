"""What one run believes now, and what has changed since its last step."""

from collections.abc import Iterable

from beliefscope.schemas.belief import Belief, Json, kind_of, names_key
from beliefscope.schemas.diff import Add, Change, Update, change_between
from beliefscope.schemas.wire import MAX_WATCHED_IN_RUN
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._watch import Reading

_BLANK: tuple[Json, ...] = (None, "", [], {})
_ABSENT = object()


class Beliefs:
    """Watched values and stated beliefs share one set of keys, in which the latest change wins."""

    def __init__(self) -> None:
        self.now: dict[str, Belief] = {}
        self._watched: dict[str, Json] = {}
        self._before: dict[str, Belief | None] = {}

    def put(self, key: str, belief: Belief | None) -> None:
        self._before.setdefault(key, self.now.get(key))
        if belief is None:
            self.now.pop(key, None)
        else:
            self.now[key] = belief

    def named(self, name: str) -> list[str]:
        """That key, or else those that the name is a part of."""
        return [name] if name in self.now else [key for key in self.now if names_key(name, key)]

    def retract(self, name: str) -> list[str]:
        """Drop the beliefs that it names. Returns their keys."""
        keys = self.named(name)
        for key in keys:
            self.put(key, None)
        return keys

    def holds(self, name: str) -> bool:
        return any(belief.value is not None and names_key(name, key) for key, belief in self.now.items())

    def would_change(self, keys: Iterable[str], reading: Reading) -> bool:
        """Whether a merge would give one of these beliefs another value, or drop it."""
        for key in filter(self.now.__contains__, keys):
            if key not in reading.values:
                if reading.whole and key in self._watched:
                    return True
            elif reading.values[key] not in (self.now[key].value, self._watched.get(key, self.now[key].value)):
                return True
        return False

    def merge(self, reading: Reading) -> None:
        values = reading.values if reading.whole else self._watched | reading.values
        if len(values) > MAX_WATCHED_IN_RUN:  # those that it holds stay, or they would look forgotten
            kept = sorted(values, key=lambda key: key not in self._watched)[:MAX_WATCHED_IN_RUN]
            values, reading.incomplete = {key: values[key] for key in kept}, cut_at("all watched")
        if values == (watched := self._watched):
            return
        count = len(watched)
        for key, value in values.items():
            if (old := watched.get(key, _ABSENT)) == value:
                continue
            count += old is _ABSENT
            if (held := self.now.get(key)) is None:
                self.put(key, Belief(key, value, kind_of(key)))
            elif held.value != value:
                self.put(key, _rewritten(held, value))
        for key in watched if count > len(values) else ():
            if key not in values:
                self.put(key, None)
        self._watched = values

    def changed(self) -> list[Belief]:
        """Those that have got a new value in this step."""
        held = ((before, self.now.get(key)) for key, before in self._before.items())
        return [now for before, now in held if now and (before is None or before.value != now.value)]

    def diff(self) -> list[Change]:
        now = self.now
        return [change for key, before in self._before.items() if (change := change_between(before, now.get(key)))]

    def updates(self, watched: dict[str, Json]) -> list[Change]:
        """If a belief has a new value or lasts, the diff so far, less its losses. `watched` has some values of now."""
        now = {key: self.now.get(key) for key in self._before}
        for key, value in watched.items():
            if (
                key in self._watched
                and self._watched[key] != value
                and (held := self.now.get(key))
                and held.value != value
            ):
                now[key] = _rewritten(held, value)
            elif key not in self._watched and key not in self.now:
                now[key] = Belief(key, value, kind_of(key))
        changes = (change_between(self._before.get(key, self.now.get(key)), belief) for key, belief in now.items())
        # What is blank may be in the middle of being rebuilt.
        given = (each for each in changes if isinstance(each, Add | Update))
        held_now = [each for each in given if each.belief.lasting or each.belief.value not in _BLANK]
        return [*held_now] if any(isinstance(each, Update) or each.belief.lasting for each in held_now) else []

    def take_diff(self) -> list[Change]:
        diff, self._before = self.diff(), {}
        return diff


def _rewritten(held: Belief, value: Json) -> Belief:
    """With a watched object's new value, of which nothing has been stated."""
    return Belief(
        held.key, value, held.kind, held.origin, None, None, held.pinned, held.expires_at, held.scope, held.lasting
    )
