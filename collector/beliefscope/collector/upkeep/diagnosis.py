"""The doctor's checks of a server and its store."""

from collections.abc import Iterator

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.connection import OLDEST_CLICKHOUSE, is_supported
from beliefscope.collector.store.health import Condition, Disk, Parts
from beliefscope.collector.upkeep.checks import Check, clock_check
from beliefscope.collector.upkeep.growth import days_left, growth
from beliefscope.collector.upkeep.vitals import JudgeVitals, Vitals
from beliefscope.schemas.text import counted
from beliefscope.schemas.views import LAG_TO_WARN

_DAYS_TO_WARN = 30
_BYTES_TO_FAIL, _SHARE_TO_WARN = 2**30, 0.1
# By default, ClickHouse slows inserts from 1,000 and refuses them from 3,000.
_PARTS_TO_WARN, _PARTS_TO_FAIL = 300, 1000
_BACKLOG_TO_WARN = 10_000
_LAG_TO_FAIL = 300
_HIDDEN = "The store doesn't let its user see that."


def diagnose(vitals: Vitals, runs_behind: int | None) -> Iterator[Check]:
    if isinstance(store := vitals.store, StoreUnavailable):
        advice = "Check that ClickHouse runs, that the server can reach it, and that its disk isn't full."
        yield Check("store", "failed", f"The store is unavailable: {store}", advice)
    else:
        yield _version(store.condition.version)
        yield _disk(store.condition.disk)
        if vitals.keeps_all_runs:
            yield _growth(store.condition)
        yield _parts(store.condition.parts)
        yield clock_check("store clock", "The store's", store.condition.ahead, "the server's")
        yield _deliveries(store.deliveries[1])
        for concern in store.concerns:
            yield Check("processes", "failed", concern, "Check which processes run, their flags, and their logs.")
        yield _backlog(vitals.backlog, runs_behind)
        yield _lag(vitals.lag)
        if judge := vitals.judge or store.leaders_judge:
            yield _judge(judge)


def _judge(judge: JudgeVitals) -> Check:
    waiting = f"It has {counted(judge.waiting, 'run')} to read."
    if judge.holdup == "cap_reached":
        return Check("judge", "warning", f"{judge.trouble} {waiting}", "Raise --judge-cap, or lower --judge-sample.")
    if judge.holdup:
        advice = "The rules go on meanwhile. Check the provider, the account, --judge-url and --judge-model."
        return Check("judge", "failed", f"{judge.trouble} {waiting}", advice)
    return Check("judge", "ok", f"{judge.spent:,} of {judge.cap:,} tokens are spent today. {waiting}")


def _backlog(own: int, runs_behind: int | None) -> Check:
    if runs_behind is None:
        return Check("backlog", "warning", "The store didn't count it in time.", "Check how busy ClickHouse is.")
    found = f"Analysis has {counted(waiting := max(own, runs_behind), 'run')} to do."
    if waiting < _BACKLOG_TO_WARN:
        return Check("backlog", "ok", found)
    return Check("backlog", "warning", found, "Alerts come late meanwhile. If it doesn't shrink, add workers.")


def _lag(seconds: float) -> Check:
    if seconds < LAG_TO_WARN:
        return Check("lag", "ok", f"Analysis is {seconds:.1f} seconds behind the live spans.")
    found = f"Analysis is {seconds:,.0f} seconds behind the live spans, so alerts on their runs come that late."
    advice = "If it lasts, give the server more cores or more --analysis-memory, or add workers."
    return Check("lag", "warning" if seconds < _LAG_TO_FAIL else "failed", found, advice)


def _version(version: str) -> Check:
    if is_supported(version):
        return Check("store", "ok", f"ClickHouse {version}.")
    return Check("store", "failed", f"ClickHouse {version} is too old.", f"Upgrade it to {OLDEST_CLICKHOUSE} or later.")


def _growth(store: Condition) -> Check:
    said = growth(store)
    found = f"{said[0].upper()}{said[1:]}."
    if (days := days_left(store)) is None or days >= _DAYS_TO_WARN:
        return Check("growth", "ok", found)
    return Check("growth", "warning", found, "Delete old runs with --retention, or give the store a larger disk.")


def _disk(disk: Disk | None) -> Check:
    if disk is None:
        return Check("disk", "skipped", _HIDDEN, "Grant it SELECT on system.disks.")
    found = f"{disk.free / 1e9:,.1f} GB of {disk.size / 1e9:,.1f} GB are free."
    if disk.free >= max(_BYTES_TO_FAIL, _SHARE_TO_WARN * disk.size):
        return Check("disk", "ok", found)
    advice = "Make room, or keep less with --retention. Merges and erasure need room too."
    return Check("disk", "failed" if disk.free < _BYTES_TO_FAIL else "warning", found, advice)


def _parts(parts: list[Parts] | None) -> Check:
    if parts is None:
        return Check("parts", "skipped", _HIDDEN, "Grant it SELECT on system.parts.")
    most, table = max(((each.most_in_a_partition, each.table) for each in parts), default=(0, "spans"))
    found = f"The fullest partition, in {table}, has {counted(most, 'part')}."
    if most < _PARTS_TO_WARN:
        return Check("parts", "ok", found)
    advice = "Merges are falling behind. Give ClickHouse more disk or CPU, or run fewer ingest processes."
    return Check("parts", "warning" if most < _PARTS_TO_FAIL else "failed", found, advice)


def _deliveries(failing: int) -> Check:
    if not failing:
        return Check("alerts", "ok", "No message is waiting after a failure.")
    found = f"Delivery has failed for {counted(failing, 'message')}, and is being tried again."
    return Check("alerts", "failed", found, "The dashboard's Alerts page shows each attempt; mend the channel.")
