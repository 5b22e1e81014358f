# SPDX-License-Identifier: MIT
"""Starts a pool's workers, and has a thread that replaces the dead and kills the overdue."""

from __future__ import annotations

import os
import select
import signal
import threading

from . import _worker
from ._sluice import JobTable, open_pidfd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# Workers that are killed before they are ready, one after another, until the pool gives up.
MAX_KILLED_STARTS = 50


def _exit_descriptor(process: Any) -> int:
    """A sentinel alone stays silent while any child of the worker lives."""
    try:
        return open_pidfd(process.pid)
    except OSError:  # before Linux 5.3, or it has gone already
        return os.dup(process.sentinel)


class Processes:
    def __init__(self, context: Any, count: int, table: JobTable,
                 arguments: Callable[[int], tuple[Any, ...]], daemon: bool,
                 job_timeout: float | None, on_broken: Callable[[str], None]) -> None:
        self.by_pid: dict[int, Any] = {}
        self.unstarted = count
        self.stopping = False  # the dead are no longer replaced
        # Also keeps a thread's import from being forked half done.
        self.lock = threading.RLock()
        self._context = context
        self._table = table
        self._arguments = arguments
        self._daemon = daemon
        self._job_timeout = job_timeout
        self._on_broken = on_broken
        self._by_fd: dict[int, tuple[int, Any]] = {}
        self._killed_starts = 0
        self.thread: threading.Thread | None = None

    def start(self, count: int) -> None:
        """Start up to count of the workers that never were."""
        with self.lock:
            if self.stopping:
                return
            if not self.thread:
                self._epoll = select.epoll()
                self._wake = os.pipe()
                self._epoll.register(self._wake[0], select.EPOLLIN)
            try:
                for _ in range(min(count, self.unstarted)):
                    self._start(self.unstarted - 1)
                    self.unstarted -= 1
            finally:
                if not self.thread:
                    self.thread = threading.Thread(target=self._watch, name="sluice-workers",
                                                   daemon=True)
                    self.thread.start()

    def _start(self, index: int) -> None:
        process = self._context.Process(target=_worker.serve, args=self._arguments(index))
        if self._daemon:
            process.name = process.name.replace("Process", "PoolWorker")
            process.daemon = True
        process.start()
        try:
            fd = _exit_descriptor(process)
        except OSError:
            process.kill()
            raise
        self.by_pid[process.pid] = process
        self._by_fd[fd] = index, process
        self._epoll.register(fd, select.EPOLLIN)

    def signal(self, number: int) -> None:
        with self.lock:
            self.stopping = True
            for process in list(self.by_pid.values()):
                process.kill() if number == signal.SIGKILL else process.terminate()

    def join(self) -> None:
        """Wait until the workers, which have been told to end, have."""
        with self.lock:
            self.stopping = True
        if self.thread:
            os.write(self._wake[1], b"x")
            self.thread.join()
            self.thread = None
            self._epoll.close()
            for fd in self._wake:
                os.close(fd)

    def _watch(self) -> None:
        joining = False
        while self._by_fd or not joining:
            for fd, _ in self._epoll.poll(self._kill_overdue()):
                if fd == self._wake[0]:
                    joining = bool(os.read(fd, 1))
                    continue
                try:
                    self._on_exit(fd)
                except Exception as error:
                    self._on_broken(f"a worker could not be replaced: {error!r}")

    def _kill_overdue(self) -> float | None:
        """Returns how soon another job may be."""
        if self._job_timeout is None:
            return None
        soonest = min(self._job_timeout, 86400)
        for index, process in list(self._by_fd.values()):
            left = self._table.expire(index, self._job_timeout)
            if left <= 0:
                process.kill()
            else:
                soonest = min(soonest, left)
        return soonest

    def _on_exit(self, fd: int) -> None:
        index, process = self._by_fd.pop(fd)
        self._epoll.unregister(fd)
        os.close(fd)
        # Another thread's active_children() may be half way through reaping it.
        for _ in range(1000):
            process.join()
            if process.exitcode is not None:
                break
            os.sched_yield()
        exitcode = 255 if process.exitcode is None else process.exitcode
        was_ready = self._table.on_exit(index, process.pid, exitcode)
        self._killed_starts = 0 if was_ready else self._killed_starts + 1
        with self.lock:
            del self.by_pid[process.pid]
            if self.stopping:
                return
            if was_ready or exitcode < 0 and self._killed_starts < MAX_KILLED_STARTS:
                self._start(index)
                return
            from .errors import WorkerDied

        self._on_broken(f"{WorkerDied(process.pid, exitcode)} while it started or in its "
                        "initializer, so the pool is not usable")
