"""Deletes runs by their age."""

import time
from collections.abc import Callable

from beliefscope.collector.repeating import Repeating
from beliefscope.collector.store import Store

# Each pass writes the oldest parts again, so passes are rare.
_LONGEST_PAUSE = 6 * 3600.0
_REPLICA_LAG = 600.0


def retention(store: Store, seconds: float, forget: Callable[[], object]) -> Repeating:
    """`forget` is called once runs have gone from the lists, and returns when no work on them is under way."""
    pause = min(max(seconds / 10, 1), _LONGEST_PAUSE)

    def delete_old() -> None:
        cutoff = max(time.time_ns() - int(seconds * 1e9), 0)
        if store.retention.delete_heads(cutoff):
            forget()
        lag = min(_REPLICA_LAG, seconds) if store.sql.database.cluster else 0
        store.retention.delete_the_rest(cutoff, time.time_ns() - int(lag * 1e9))

    return Repeating("retention", delete_old, pause, retry=min(pause, 300))
