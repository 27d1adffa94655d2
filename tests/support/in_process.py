"""A collector inside the tests' own process. It analyses in threads, as on Windows, so a test's patches reach it."""

from contextlib import contextmanager

from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.engine import Engine
from beliefscope.collector.pipeline import Launcher
from beliefscope.collector.service.collector import Collector
from beliefscope.collector.service.settings import Settings


def collector_on(store, settings=None):
    return Collector(store, Engine(), settings or Settings(AlertSettings()), Launcher(forks=False))


@contextmanager
def running(store, settings=None):
    collector = collector_on(store, settings)
    collector.start()
    try:
        yield collector
    finally:
        collector.stop()
