"""Starts analysis processes, as copies of one that was set aside before the server had threads or a database."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Final, NoReturn

from beliefscope.collector.pipeline.process.loop import Loop

BROKEN: Final = "No new analysis process can be started, so analysis is slow until this server is restarted."

# Ingest and the pages go first where cores are short.
_NICENESS = 2


class Launcher:
    """The copies share the modules that are imported by now, and end when this is closed or its process dies.

    Where nothing `forks`, as on Windows, threads stand in for them.
    """

    def __init__(self, forks: bool = hasattr(os, "fork")) -> None:
        self._lock, self.is_broken = threading.Lock(), False
        self._control, theirs = socket.socketpair()
        self._pid: int | None = None
        if forks:
            sys.stdout.flush()
            gc.freeze()  # so that no collection in a copy touches, and so copies, the pages that they share
            self._pid = os.fork()
        if self._pid == 0:
            _be_template(theirs)
        theirs.close()

    def launch(self) -> Connection:
        ours, theirs = Pipe()
        if self._pid and not self.is_broken:
            try:
                with self._lock:
                    socket.send_fds(self._control, [b"+"], [theirs.fileno()])
                theirs.close()
                return ours
            except ConnectionError:
                self.is_broken = True
                logging.getLogger("beliefscope").error(BROKEN)
        threading.Thread(target=Loop(theirs, forks=False).run, name="beliefscope-analysis", daemon=True).start()
        return ours

    def close(self) -> None:
        self._control.close()
        if self._pid:
            os.waitpid(self._pid, 0)


def _be_template(control: socket.socket) -> NoReturn:
    try:
        os.setpgid(0, 0)  # out of reach of Ctrl+C, and a group that can be ended as one
        os.closerange(3, control.fileno())
        os.closerange(control.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(_NICENESS)
        # A service manager may signal every process, and the server has to finish its requests first.
        for number in (signal.SIGTERM, signal.SIGCHLD, signal.SIGTTOU):
            signal.signal(number, signal.SIG_IGN)
        with suppress(OSError):
            while pipes := socket.recv_fds(control, 1, 1)[1]:
                with suppress(OSError):  # which the server takes for a crash, and tries again
                    if os.fork() == 0:
                        control.close()
                        _be_analysis_process(pipes[0])
                os.close(pipes[0])
        os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(1)


def _be_analysis_process(pipe: int) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        Loop(Connection(pipe), forks=True).run()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)
