# SPDX-License-Identifier: MIT
"""What Pool and ProcessPoolExecutor both run on. ext/jobs.h describes the shared memory.

Whoever submits a job sends it, and whoever waits for one reads the outcomes, so a short job wakes
no other thread. The collector thread reads them when nobody else does, and runs all callbacks. The
feeder thread exists while there are jobs that could not be sent at once.
"""

from __future__ import annotations

import collections
import os
import threading
import time
import traceback
from queue import Empty, SimpleQueue

from . import _pickling, _sluice  # noqa: F401  (imported now, so that no fork finds it half done)
from ._base import Base, Descriptor
from ._processes import Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Iterator

    Task = tuple[Callable[..., Any], Iterable[Any], dict[str, Any]]

# While other threads read the outcomes, the collector only looks this often.
COLLECTOR_PAUSE = 0.005
# A signal that arrives just before a sleep does not end it.
SIGNAL_CHECK = 0.25


class Failure:
    """In place of a job's value."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class Owner:
    """Where the outcomes of some jobs go. ext/job_table.c uses these attributes too."""

    _watched = 0  # if set, each outcome comes through _deliver()
    _dropped = False  # jobs that have not been sent never will be

    def _deliver(self, index: int, outcome: Any) -> None:
        """Takes a value or a Failure, on the collector thread."""
        raise NotImplementedError

    def cancel(self) -> bool:
        raise NotImplementedError


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "process_cpu_count") else os.cpu_count() or 1


class Engine:
    def __init__(self, context: Any, workers: int, is_pool: bool,
                 initializer: Callable[..., object] | None, initargs: Iterable[Any],
                 max_jobs: int | None, retries: int, job_timeout: float | None) -> None:
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if workers > _sluice.MAX_JOB_WORKERS:
            raise ValueError(f"a pool may have at most {_sluice.MAX_JOB_WORKERS} workers")
        if not isinstance(retries, int) or retries < 0:
            raise ValueError("retries must be an integer of at least 0")
        if job_timeout is not None and not job_timeout > 0:
            raise ValueError("job_timeout must be a positive number of seconds, or None")
        self.pid = os.getpid()
        self.closing = False
        self.broken: Callable[[], BaseException] | None = None  # makes the error of each job
        self.waiter_reads = False  # since the collector last looked
        self.backlog: collections.deque[tuple[Owner, Iterator[tuple[int, Task]]]]
        self.backlog = collections.deque()
        self.collector: threading.Thread | None = None
        self._is_pool = is_pool
        self._retries = retries
        self._lock = threading.RLock()  # for @collector, @backlog and the next two
        self._feeding = False
        self._ended = False
        self._paused = False
        self._room: threading.Event | None = None  # for which the feeder waits
        self._deferred: SimpleQueue[Any] = SimpleQueue()

        jobs = self._jobs = Base._of_objects(max_held=max(2 * workers, 256))
        outcomes = self._outcomes = Base._of_objects()
        table = self.table = _sluice.JobTable(jobs, outcomes, self._deferred.put, workers,
                                              retries > 0)
        settings = is_pool, initializer, initargs, max_jobs
        self.processes = Processes(
            context, workers, table, lambda i: (jobs, outcomes, Descriptor(table.fd), i, *settings),
            is_pool, job_timeout, self._on_broken)

    def start(self, workers: int) -> None:
        """Workers first, since a fork is safest before there are threads."""
        try:
            self.processes.start(workers)
        finally:
            with self._lock:
                if not self.collector and not self._ended:
                    self.collector = threading.Thread(target=self._collect, name="sluice-collector",
                                                      daemon=True)
                    self.collector.start()

    # Sending

    def submit(self, owner: Owner, index: int, task: Task) -> None:
        try:
            if not self.backlog and self.table.submit(owner, index, task):
                return
        except Exception as error:
            self.post(owner, index, Failure(error))
            return
        self.feed(owner, iter([(index, task)]))

    def feed(self, owner: Owner, tasks: Iterator[tuple[int, Task]]) -> None:
        """Have the feeder send these, as there is room."""
        if self.pid != os.getpid():
            raise RuntimeError("only the process that made a pool can use it")
        with self._lock:
            if not self._feeding:
                threading.Thread(target=self._feed, name="sluice-feeder", daemon=True).start()
                self._feeding = True
            self.backlog.append((owner, tasks))

    def _feed(self) -> None:
        while True:
            with self._lock:
                self._feeding = bool(self.backlog)
                if not self._feeding:
                    break
            self._feed_one_owner(*self.backlog[0])
            self.backlog.popleft()
        if self.closing:
            self._wake_collector()

    def _feed_one_owner(self, owner: Owner, tasks: Iterator[tuple[int, Task]]) -> None:
        submit = self.table.submit
        for index, task in tasks:
            try:
                while not submit(owner, index, task):
                    if owner._dropped:
                        return
                    if self.broken or self._ended:
                        error = self.broken() if self.broken else RuntimeError("the pool has ended")
                        self.post(owner, index, Failure(error))
                        return
                    self._wait_for_room()
            except BaseException as error:
                self.post(owner, index, Failure(error))

    def _wait_for_room(self) -> None:
        room = self._room = threading.Event()
        if not self.table.has_room() and not self.broken:
            room.wait()
        self._room = None

    def _offer_room(self) -> None:
        room = self._room
        if room and (self.table.has_room() or self.broken):
            self._room = None
            room.set()

    # Waiting

    def wait(self, is_ready: Callable[[], bool], timeout: float | None) -> float | None:
        """Read outcomes until is_ready() or the timeout, or until another thread is the reader.

        Returns the time that is left. The caller then waits for the collector, if it must.
        """
        table = self.table
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            changes = table.changes
            if is_ready():
                return 0
            self.waiter_reads = True
            if deadline is not None:
                timeout = deadline - time.monotonic()
            if not table.collect(changes, SIGNAL_CHECK if timeout is None else
                                 min(timeout, SIGNAL_CHECK)):
                return timeout
            if self._room:
                self._offer_room()
            if timeout is not None and timeout <= 0:
                return 0

    def on_watch(self) -> None:
        """Someone now depends on the collector, so it must not pause."""
        self.waiter_reads = False
        if self._paused:
            self._paused = False
            self._deferred.put(None)

    # Collecting

    def post(self, owner: Owner, index: int, outcome: Any) -> None:
        """Have an outcome delivered that no worker has sent."""
        with self._lock:
            if not self._ended:
                self._deferred.put((owner, index, _sluice.RETURNED, outcome, None, 0))
                self.table.wake()
                return
        owner._deliver(index, outcome)

    def _wake_collector(self) -> None:
        self._deferred.put(None)
        self.table.wake()

    def _collect(self) -> None:
        try:
            while self._collect_once():
                pass
        except BaseException as error:
            self._on_broken(f"the pool's collector has failed: {error!r}")
            self._fail_all()
            raise
        finally:
            self._end()

    def _collect_once(self) -> bool:
        table = self.table
        changes = table.changes
        self._run_deferred()
        self._offer_room()
        if self.broken:
            self._fail_all()
            return False
        if self.closing and not self.backlog and self._deferred.empty() and table.close(False):
            return False
        if self.waiter_reads:
            self.waiter_reads = False
            self._pause(COLLECTOR_PAUSE)
            table.collect(table.changes, 0)
        elif not table.collect(changes, None) and table.park():
            self._pause(None)
        return True

    def _pause(self, timeout: float | None) -> None:
        self._paused = True
        try:
            item = self._deferred.get(timeout=timeout)
        except Empty:
            item = None
        self._paused = False
        if item:
            self._settle(*item)
            self.table.wake()

    def _run_deferred(self) -> None:
        if self._deferred.empty():
            return
        while not self._deferred.empty():
            item = self._deferred.get()
            if item:
                self._settle(*item)
        self.table.wake()

    def _settle(self, owner: Owner, index: int, kind: int, outcome: Any, task: Task | None,
                attempt: int) -> None:
        if kind == _sluice.DIED and attempt < self._retries:
            try:
                if self.table.submit(owner, index, task, attempt + 1):
                    return
            except Exception:
                pass  # It can no longer be pickled, so the death stands.
        if kind != _sluice.RETURNED:
            with self.processes.lock:
                outcome = Failure(self._exception_for(kind, outcome))
        try:
            owner._deliver(index, outcome)
        except BaseException:
            traceback.print_exc()

    def _exception_for(self, kind: int, outcome: Any) -> Any:
        if kind == _sluice.DIED:
            from .errors import JobTimeout, WorkerDied

            pid, exitcode, timed_out = outcome
            return (JobTimeout if timed_out else WorkerDied)(pid, exitcode)
        if kind == _sluice.UNREADABLE:
            if isinstance(outcome, Exception):
                return outcome.with_traceback(None)
            return RuntimeError(f"unpickling the job's outcome raised {outcome!r}")
        error, text = outcome
        if not isinstance(error, BaseException):
            error = RuntimeError(f"the job's exception was unpickled as {error!r}")
        if self._is_pool:
            from multiprocessing.pool import RemoteTraceback  # type: ignore[attr-defined]
        else:
            from concurrent.futures.process import _RemoteTraceback as RemoteTraceback
        BaseException.__cause__.__set__(error, RemoteTraceback(text))  # type: ignore[union-attr]
        return error

    # Ending

    def waiting_owners(self, workers: int) -> list[Owner]:
        """Of the jobs that wait for others to end, the latest first."""
        unsent = [owner for owner, _ in self.backlog.copy()]  # first, as they move to the table
        sent = [owner for _, owner, _ in sorted(self.table.list(False))[workers:]]
        return list(dict.fromkeys(reversed(sent + unsent)))

    def close(self) -> None:
        """End once every job has. A garbage collector may call this, anywhere."""
        if self.pid != os.getpid():
            return
        self.closing = True
        self._wake_collector()
        with self._lock:
            if not self.collector and not self._ended:
                self.table.close(True)
                self._end()

    def abort(self, error: Callable[[], BaseException], signal: int) -> None:
        """End now: signal the workers, and fail the jobs."""
        self.broken = self.broken or error
        self.processes.signal(signal)
        self.close()

    def _on_broken(self, reason: str) -> None:
        from concurrent.futures.process import BrokenProcessPool
        from signal import SIGTERM

        self.abort(lambda: BrokenProcessPool(reason), SIGTERM)

    def _fail_all(self) -> None:
        assert self.broken
        self.table.close(True)
        for _, owner, index in self.table.list(True):
            self._settle(owner, index, _sluice.RETURNED, Failure(self.broken()), None, 0)
        self._offer_room()

    def _end(self) -> None:
        with self._lock:
            self._ended = True
        self._run_deferred()
        self.table.wake()
        self.processes.stopping = True
        self._jobs._close(None)
        self.processes.join()
        self.table.kill_workers()
        self._jobs._free()
        self._outcomes._free()

    def join(self) -> None:
        collector = self.collector
        if collector and threading.current_thread() not in (collector, self.processes.thread):
            collector.join()
            self.collector = None
