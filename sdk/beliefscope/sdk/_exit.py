"""What becomes of runs and spans when the process ends: by returning, by `os._exit` or by a signal."""

import atexit
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from beliefscope.sdk._export import Exporter, start_hidden
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import halted
from beliefscope.sdk._signals import Signals, is_init, stand_in

# In seconds: the longest that an exit takes, and how much of that goes to waiting for the collector.
_LIMIT, _PATIENCE = 2.0, 1.7
# After a signal: how long watched functions have to answer, and the export to get past the main thread's locks.
_READ_BY, _PACKED_BY = 0.3, 0.5
_UNTIL_KILLED_EVERY = 0.5

_os_exit = os._exit


class Exit:
    def __init__(self, exporters: Callable[[], list[Exporter]]) -> None:
        self.is_under_way = self.is_past = False
        self._exporters = exporters
        self._signals = Signals(self._after_signal, self._hold_main_thread)
        atexit.register(self._at_exit)

    @guarded
    def watch_signals(self) -> None:
        """Once there is something to lose."""
        with suppress(RuntimeError):  # no thread is to be had
            self._signals.watch()

    def after_fork(self) -> None:
        halted.clear()
        self.is_under_way = self.is_past = False
        self.wrap_os_exit()

    def wrap_os_exit(self) -> None:
        """Forked workers end that way, as do some programs' signal handlers, and it skips atexit."""
        if os._exit is _os_exit:
            os._exit = stand_in(os, "_exit", self._os_exit)

    def _os_exit(self, status: int) -> NoReturn:
        try:
            if self._exporters():
                # A watchdog that calls it must get its way, whatever the other threads hold.
                with suppress(RuntimeError):
                    start_hidden(lambda: _exit_in_time(status))
                self._at_exit()
        finally:
            _os_exit(status)

    def _at_exit(self) -> None:
        self._shut_down(time.monotonic() + _PATIENCE)
        self._signals.stop()
        self.is_under_way, self.is_past = False, True

    @guarded
    def _shut_down(self, deadline: float) -> None:
        self.is_under_way = True
        for run in list(Recorder.open_runs):
            guarded(run.finish)("interrupted")
        for each in self._exporters():
            each.begin_closing(deadline)
        for each in self._exporters():
            each.close(deadline)

    def _after_signal(self) -> None:
        while is_init():
            # It ignores the signal, and a SIGKILL is to come. A run that ends before that corrects this.
            time.sleep(_UNTIL_KILLED_EVERY)
            for run in list(Recorder.open_runs):
                guarded(run.send_as_interrupted)()
        halted.set()
        began = time.monotonic()

        def read() -> None:
            for run in list(Recorder.open_runs):
                guarded(run.refresh)()

        def shut_down() -> None:
            for _ in range(2):  # another thread may have been about to begin a run
                for run in list(Recorder.open_runs):
                    run.stop_watching()
                self._shut_down(began + _PATIENCE)

        # A watched function may need a lock that one of the halted threads holds.
        start_hidden(read).join(_READ_BY)
        start_hidden(shut_down).join(began + _LIMIT - time.monotonic())

    def _hold_main_thread(self) -> None:
        """It stays where the signal found it, unless the export may be waiting for a lock that it holds."""
        time.sleep(_PACKED_BY)
        if all(each.is_packed_for_exit for each in self._exporters()):
            time.sleep(_LIMIT)


def _exit_in_time(status: int) -> None:
    time.sleep(_LIMIT)
    _os_exit(status)
