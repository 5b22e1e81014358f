# SPDX-License-Identifier: MIT
"""concurrent.futures.ProcessPoolExecutor, where a worker's death fails only its own job."""

from __future__ import annotations

import concurrent.futures
import itertools
import multiprocessing
import os
import signal
import threading
import time
import weakref
from concurrent.futures import CancelledError
from concurrent.futures._base import CANCELLED, CANCELLED_AND_NOTIFIED, FINISHED, PENDING
from multiprocessing import util  # noqa: F401  (its exit handler must be registered before ours)

from ._batch import MISSING, Batch
from ._engine import Engine, Failure, Owner, default_workers
from ._worker import starmap_chunk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Iterator

FUTURE = -1  # as the index of a job
NO_KEYWORDS: dict[str, Any] = {}
DONE = frozenset([FINISHED, CANCELLED, CANCELLED_AND_NOTIFIED])

_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_exiting = False


def _finish_all() -> None:
    global _exiting
    _exiting = True
    engines = [engine for engine in list(_engines) if engine.pid == os.getpid()]
    for engine in engines:
        engine.close()
    for engine in engines:
        engine.join()


def _after_fork() -> None:
    """A worker may be replaced while the parent is exiting."""
    global _exiting
    _exiting = False


threading._register_atexit(_finish_all)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_after_fork)


class _MadeWhenNeeded:
    """A part of a future that only its watchers use, and that takes as long to make as a job."""

    def __init__(self, make: Callable[[], object]) -> None:
        self.make = make

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, future: Future | None, owner: type) -> Any:
        if future is None:
            return self
        future._watched = 1
        if future._state == PENDING:
            future._engine.on_watch()
        return vars(future).setdefault(self.name, self.make())


class Future(Owner, concurrent.futures.Future):  # type: ignore[type-arg]
    """Until something needs its lock, the job table sets its state and result directly."""

    _state: Any = PENDING
    _result: Any = None
    _exception: BaseException | None = None
    _slot = -1
    _condition: Any = _MadeWhenNeeded(threading.Condition)
    _waiters: Any = _MadeWhenNeeded(list)
    _done_callbacks: Any = _MadeWhenNeeded(list)

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _deliver(self, index: int, outcome: Any) -> None:
        try:
            if type(outcome) is Failure:
                self.set_exception(outcome.error)
            else:
                self.set_result(outcome)
        except concurrent.futures.InvalidStateError:
            pass  # It was cancelled before it had been sent.

    def done(self) -> bool:
        return self._state in DONE

    def cancelled(self) -> bool:
        return self._state in DONE and self._state != FINISHED

    def running(self) -> bool:
        return self._engine.table.is_running(self) and self._state == PENDING

    def cancel(self) -> bool:
        if self.done():
            return self.cancelled()
        with self._condition:
            if self.done() or not self._engine.table.cancel(self):
                return self.cancelled()
            self._state = CANCELLED
            self._condition.notify_all()
            self.set_running_or_notify_cancel()
        self._engine.table.wake()
        self._invoke_callbacks()  # type: ignore[attr-defined]
        return True

    def _wait(self, timeout: float | None) -> None:
        if not self._watched:
            timeout = self._engine.wait(self.done, timeout)
        if not self.done():
            with self._condition:
                self._engine.waiter_reads = not self._done_callbacks
                self._condition.wait_for(self.done, timeout)

    def result(self, timeout: float | None = None) -> Any:
        if self._state != FINISHED:
            self._wait(timeout)
        if self._state == FINISHED and self._exception is None:
            return self._result
        try:
            return concurrent.futures.Future.result(self, 0)
        finally:
            del self  # The exception's traceback would keep it in a cycle.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._state != FINISHED:
            self._wait(timeout)
        return self._exception if self._state == FINISHED else super().exception(0)


class _Map(Batch):
    """Its jobs start in order, so those that are cancelled are the last."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, {})
        self.count = 0  # of jobs that were submitted
        self.sent = 0  # the index after the last that has left the backlog
        self.cancelled_from: float = float("inf")

    def cancel(self) -> bool:
        self._dropped = True
        first = self._engine.table.cancel_batch(self)
        self.cancelled_from = min(self.cancelled_from, self.sent if first < 0 else first)
        self._engine.table.wake()
        self._notify()
        return True

    def submit(self, function: Callable[..., Any], calls: Iterator[tuple[Any, ...]]) -> None:
        engine, submit, index = self._engine, self._engine.table.submit, self.count
        try:
            for arguments in calls:
                try:
                    is_sent = not engine.backlog and submit(
                        self, index, (function, arguments, NO_KEYWORDS))
                except Exception as error:
                    is_sent = True
                    self._deliver(index, Failure(error))
                if not is_sent:
                    rest = [arguments, *calls]
                    engine.feed(self, self._from_backlog(function, rest, index))
                    index += len(rest)
                    break
                self.sent = index = index + 1
        finally:
            self.count = index

    def _from_backlog(self, function: Callable[..., Any], calls: list[Any],
                      first: int) -> Iterator[tuple[int, Any]]:
        calls.reverse()
        for index in range(first, first + len(calls)):
            yield index, (function, calls.pop(), NO_KEYWORDS)
            self.sent = index + 1

    def _wait_for(self, index: int, deadline: float | None) -> Any:
        outcomes = self._outcomes
        timeout = None if deadline is None else deadline - time.monotonic()
        if not self._wait(lambda: index in outcomes or index >= self.cancelled_from, timeout):
            raise TimeoutError
        if index not in outcomes:
            raise CancelledError
        return outcomes.pop(index)

    def values(self, deadline: float | None, refill: Callable[[], None] | None) -> Iterator[Any]:
        pop, index = self._outcomes.pop, 0
        try:
            while index < self.count:
                if refill:
                    refill()
                # A list, so that the generator does not keep the value while it is suspended.
                box = [pop(index, MISSING)]
                if box[0] is MISSING:
                    box[0] = self._wait_for(index, deadline)
                if type(box[0]) is Failure:
                    raise box.pop().error
                index += 1
                yield box.pop()
        finally:
            if index < self.count:
                self.cancel()


def _chunks(function: Callable[..., Any], calls: Iterator[Any], size: int) -> Iterator[Any]:
    while chunk := list(itertools.islice(calls, size)):
        yield function, chunk


def _flatten(chunks: Iterator[list[Any]]) -> Iterator[Any]:
    for chunk in chunks:
        chunk.reverse()
        while chunk:
            yield chunk.pop()


class ProcessPoolExecutor(concurrent.futures.Executor):
    """As concurrent.futures.ProcessPoolExecutor.

    A job whose worker dies is run again up to `retries` times, and then fails with WorkerDied. A
    job that runs for `job_timeout` seconds has its worker killed, which counts as such a death.
    """

    def __init__(self, max_workers: int | None = None, mp_context: Any = None,
                 initializer: Callable[..., object] | None = None, initargs: Iterable[Any] = (), *,
                 max_tasks_per_child: int | None = None, retries: int = 0,
                 job_timeout: float | None = None) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if max_tasks_per_child is not None:
            if not isinstance(max_tasks_per_child, int):
                raise TypeError("max_tasks_per_child must be an integer")
            if max_tasks_per_child <= 0:
                raise ValueError("max_tasks_per_child must be >= 1")
        self._max_workers = max_workers or default_workers()
        self._mp_context = mp_context or multiprocessing.get_context(
            "spawn" if max_tasks_per_child else None)
        self._forks = self._mp_context.get_start_method() == "fork"
        if max_tasks_per_child and self._forks:
            raise ValueError("max_tasks_per_child is incompatible with the 'fork' multiprocessing "
                             "start method; supply a different mp_context.")
        self._engine = Engine(self._mp_context, self._max_workers, False, initializer, initargs,
                              max_tasks_per_child, retries, job_timeout)
        self._workers = self._engine.processes
        self._processes = self._workers.by_pid
        _engines.add(self._engine)
        weakref.finalize(self, self._engine.close).atexit = False

    @property
    def _broken(self) -> str | bool:
        return str(self._engine.broken()) if self._engine.broken else False

    def _prepare(self, jobs: int) -> None:
        """Checks that so many jobs may be submitted, and starts the workers that they need."""
        engine = self._engine
        if engine.broken:
            raise engine.broken()
        if _exiting:
            raise RuntimeError("cannot schedule new futures after interpreter shutdown")
        if engine.closing:
            raise RuntimeError("cannot schedule new futures after shutdown")
        idle = self._max_workers - self._workers.unstarted - engine.table.count
        if self._workers.unstarted and (self._forks or jobs > idle):
            engine.start(self._max_workers if self._forks else jobs - idle)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        engine = self._engine
        if engine.closing or _exiting or self._workers.unstarted:
            self._prepare(1)
        future = Future(engine)
        engine.submit(future, FUTURE, (fn, args, kwargs))
        return future

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], timeout: float | None = None,
            chunksize: int = 1, buffersize: int | None = None) -> Iterator[Any]:
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        if buffersize is not None and not isinstance(buffersize, int):
            raise TypeError("buffersize must be an integer or None")
        if buffersize is not None and buffersize < 1:
            raise ValueError("buffersize must be None or > 0")
        deadline = None if timeout is None else time.monotonic() + timeout
        calls: Iterator[Any] = zip(*iterables)
        if chunksize > 1:
            fn, calls = starmap_chunk, _chunks(fn, calls, chunksize)
        batch = _Map(self._engine)

        def submit(executor: ProcessPoolExecutor, some: Iterator[Any]) -> None:
            for arguments in some:
                executor._prepare(1)
                if not executor._workers.unstarted:
                    return batch.submit(fn, itertools.chain([arguments], some))
                batch.submit(fn, iter([arguments]))

        def refill(executor: Any = weakref.ref(self)) -> None:
            if alive := executor():
                submit(alive, itertools.islice(calls, 1))

        submit(self, itertools.islice(calls, buffersize))
        values = batch.values(deadline, refill if buffersize else None)
        return _flatten(values) if chunksize > 1 else values

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._engine.close()
        if cancel_futures:
            for owner in self._engine.waiting_owners(self._max_workers):
                owner.cancel()
        if wait:
            self._engine.join()

    def _signal_workers(self, number: int) -> None:
        from concurrent.futures.process import BrokenProcessPool

        self.shutdown(wait=False, cancel_futures=True)
        self._engine.abort(lambda: BrokenProcessPool("the workers were told to end"), number)

    def terminate_workers(self) -> None:
        self._signal_workers(signal.SIGTERM)

    def kill_workers(self) -> None:
        self._signal_workers(signal.SIGKILL)
