# SPDX-License-Identifier: MIT
"""multiprocessing.Pool, where a worker's death fails only its own job."""

from __future__ import annotations

import collections
import itertools
import multiprocessing
import signal
import traceback
import warnings
from multiprocessing import util
from types import GenericAlias

from ._batch import MISSING, Batch
from ._engine import Engine, Failure, default_workers
from ._worker import map_chunk, starmap_chunk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Iterator, Self

    Callback = Callable[[Any], object] | None

RUN, CLOSE, TERMINATE = "RUN", "CLOSE", "TERMINATE"
NO_KEYWORDS: dict[str, Any] = {}


def _terminated() -> BaseException:
    return RuntimeError("the pool was terminated before this job had ended")


def _terminate(engine: Engine) -> None:
    engine.abort(_terminated, signal.SIGTERM)
    engine.join()


def _chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, size)):
        yield chunk


class AsyncResult(Batch):
    """The result of one call, or of a map. It can also be awaited."""

    def __init__(self, pool: Pool, count: int, is_map: bool, callback: Callback,
                 error_callback: Callback) -> None:
        super().__init__(pool._engine, {})
        self._pool = pool  # A pool that is collected is terminated.
        self._count = count
        self._is_map = is_map
        self._callbacks = callback, error_callback
        self._combined: Any = MISSING
        if callback or error_callback:
            self._watched = 1
            self._engine.on_watch()

    @classmethod
    def __class_getitem__(cls, item: Any) -> GenericAlias:
        return GenericAlias(cls, item)

    def _combine(self, outcomes: dict[int, Any]) -> Any:
        if self._combined is MISSING:
            failures = [outcome for outcome in outcomes.values() if type(outcome) is Failure]
            if failures or not self._is_map:
                self._combined = failures[0] if failures else outcomes[0]
            else:
                self._combined = [item for i in range(self._count) for item in outcomes[i]]
        return self._combined

    def _deliver(self, index: int, outcome: Any) -> None:
        """The callback runs before the last outcome makes the result ready."""
        if (len(self._outcomes) + 1 == self._count and any(self._callbacks)
                and self._engine.broken is not _terminated):
            combined = self._combine(self._outcomes | {index: outcome})
            failed = type(combined) is Failure
            try:
                if callback := self._callbacks[failed]:
                    callback(combined.error if failed else combined)
            except Exception:
                traceback.print_exc()
        super()._deliver(index, outcome)

    def ready(self) -> bool:
        return len(self._outcomes) == self._count

    def successful(self) -> bool:
        if not self.ready():
            raise ValueError(f"{self!r} not ready")
        return type(self._combine(self._outcomes)) is not Failure

    def wait(self, timeout: float | None = None) -> None:
        self._wait(self.ready, timeout)

    def get(self, timeout: float | None = None) -> Any:
        if not self.ready() and not self._wait(self.ready, timeout):
            raise multiprocessing.TimeoutError
        combined = self._combine(self._outcomes)
        if type(combined) is Failure:
            raise combined.error
        return combined

    async def get_async(self) -> Any:
        await self._wait_async(self.ready)
        return self.get()

    def __await__(self) -> Any:
        return self.get_async().__await__()


class IMapIterator(Batch):
    """Also for `async for`."""

    def __init__(self, pool: Pool, ordered: bool, chunked: bool) -> None:
        super().__init__(pool._engine, {} if ordered else collections.OrderedDict())
        self._pool = pool
        self._ordered = ordered
        self._chunked = chunked
        self._index = 0  # how many outcomes have been taken
        self._length = -1  # until the input has ended
        self._rest_of_chunk: list[Any] = []  # in reverse

    def _tasks(self, tasks: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        """Runs on the feeder thread, as the input may be slow or endless."""
        count = 0
        try:
            for count, task in enumerate(tasks, 1):
                yield count - 1, task
        except GeneratorExit:
            raise
        except BaseException as error:
            self._engine.post(self, count, Failure(error))
            count += 1
        finally:
            self._length = count
            self._engine.table.wake()
            self._notify()

    def _is_ready(self) -> bool:
        has_next = self._index in self._outcomes if self._ordered else bool(self._outcomes)
        return has_next or self._index == self._length or bool(self._rest_of_chunk)

    def __iter__(self) -> Self:
        return self

    def next(self, timeout: float | None = None) -> Any:
        outcomes: Any = self._outcomes
        while not self._rest_of_chunk:
            try:
                outcome = outcomes.pop(self._index) if self._ordered else outcomes.popitem(False)[1]
            except KeyError:
                outcome = MISSING
            if outcome is MISSING:
                if self._index == self._length:
                    raise StopIteration
                if not self._wait(self._is_ready, timeout):
                    raise multiprocessing.TimeoutError
                continue
            self._index += 1
            if type(outcome) is Failure:
                raise outcome.error
            if not self._chunked:
                return outcome
            self._rest_of_chunk += reversed(outcome)
        return self._rest_of_chunk.pop()

    __next__ = next

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._is_ready():
            await self._wait_async(self._is_ready)
        try:
            return self.next()
        except StopIteration:
            raise StopAsyncIteration from None


class Pool:
    """As multiprocessing.Pool, with the retries and job_timeout of sluice.ProcessPoolExecutor.

    In a map, a job is a chunk.
    """

    _state = TERMINATE

    def __init__(self, processes: int | None = None,
                 initializer: Callable[..., object] | None = None, initargs: Iterable[Any] = (),
                 maxtasksperchild: int | None = None, context: Any = None, *, retries: int = 0,
                 job_timeout: float | None = None) -> None:
        self._processes = default_workers() if processes is None else processes
        if self._processes < 1:
            raise ValueError("Number of processes must be at least 1")
        if maxtasksperchild is not None and (not isinstance(maxtasksperchild, int)
                                             or maxtasksperchild <= 0):
            raise ValueError("maxtasksperchild must be a positive int or None")
        self._ctx = context or multiprocessing.get_context()
        self._engine = Engine(self._ctx, self._processes, True, initializer, initargs,
                              maxtasksperchild, retries, job_timeout)
        self._terminate = util.Finalize(  # type: ignore[attr-defined]
            self, _terminate, (self._engine,), exitpriority=15)
        try:
            self._engine.start(self._processes)
        except BaseException:
            self._terminate()
            raise
        self._state = RUN

    @property
    def _pool(self) -> list[Any]:
        return list(self._engine.processes.by_pid.values())

    def __del__(self, warn: Any = warnings.warn) -> None:
        if self._state == "RUN":
            warn(f"unclosed running multiprocessing pool {self!r}", ResourceWarning, source=self)

    def __repr__(self) -> str:
        return f"<sluice.Pool state={self._state} pool_size={self._processes}>"

    def __reduce__(self) -> Any:
        raise NotImplementedError("pool objects cannot be passed between processes or pickled")

    def _check_running(self) -> None:
        if self._state != RUN:
            raise ValueError("Pool not running")
        if self._engine.broken:
            raise self._engine.broken()

    def apply(self, func: Callable[..., Any], args: Iterable[Any] = (),
              kwds: dict[str, Any] = NO_KEYWORDS) -> Any:
        return self.apply_async(func, args, kwds).get()

    def apply_async(self, func: Callable[..., Any], args: Iterable[Any] = (),
                    kwds: dict[str, Any] = NO_KEYWORDS, callback: Callback = None,
                    error_callback: Callback = None) -> AsyncResult:
        self._check_running()
        result = AsyncResult(self, 1, False, callback, error_callback)
        self._engine.submit(result, 0, (func, args, kwds))
        return result

    def map(self, func: Callable[[Any], Any], iterable: Iterable[Any],
            chunksize: int | None = None) -> Any:
        return self.map_async(func, iterable, chunksize).get()

    def map_async(self, func: Callable[[Any], Any], iterable: Iterable[Any],
                  chunksize: int | None = None, callback: Callback = None,
                  error_callback: Callback = None) -> AsyncResult:
        return self._map(map_chunk, func, iterable, chunksize, callback, error_callback)

    def starmap(self, func: Callable[..., Any], iterable: Iterable[Iterable[Any]],
                chunksize: int | None = None) -> Any:
        return self.starmap_async(func, iterable, chunksize).get()

    def starmap_async(self, func: Callable[..., Any], iterable: Iterable[Iterable[Any]],
                      chunksize: int | None = None, callback: Callback = None,
                      error_callback: Callback = None) -> AsyncResult:
        return self._map(starmap_chunk, func, iterable, chunksize, callback, error_callback)

    def _map(self, mapper: Callable[..., Any], func: Callable[..., Any], items: Any,
             chunksize: int | None, callback: Callback, error_callback: Callback) -> AsyncResult:
        self._check_running()
        if not hasattr(items, "__len__"):
            items = list(items)
        if chunksize is None:
            chunksize = -(-len(items) // (4 * self._processes))
        if chunksize < 1 and len(items):
            raise ValueError(f"Chunksize must be 1+, not {chunksize!r}")
        count = len(items) and -(-len(items) // chunksize)
        result = AsyncResult(self, count, True, callback, error_callback)
        chunks = _chunks(items, max(chunksize, 1))
        for index in range(count):
            try:
                chunk: list[Any] = next(chunks, [])
            except Exception as error:
                self._engine.post(result, index, Failure(error))
            else:
                self._engine.submit(result, index, (mapper, (func, chunk), NO_KEYWORDS))
        return result

    def imap(self, func: Callable[[Any], Any], iterable: Iterable[Any],
             chunksize: int = 1) -> IMapIterator:
        return self._imap(func, iterable, chunksize, True)

    def imap_unordered(self, func: Callable[[Any], Any], iterable: Iterable[Any],
                       chunksize: int = 1) -> IMapIterator:
        return self._imap(func, iterable, chunksize, False)

    def _imap(self, func: Callable[[Any], Any], items: Iterable[Any], chunksize: int,
              ordered: bool) -> IMapIterator:
        self._check_running()
        if chunksize < 1:
            raise ValueError(f"Chunksize must be 1+, not {chunksize!r}")
        result = IMapIterator(self, ordered, chunksize > 1)
        tasks: Iterator[Any]
        if chunksize > 1:
            tasks = ((map_chunk, (func, chunk), NO_KEYWORDS) for chunk in _chunks(items, chunksize))
        else:
            tasks = _single_tasks(func, items)
        self._engine.feed(result, result._tasks(tasks))
        return result

    def close(self) -> None:
        if self._state == RUN:
            self._state = CLOSE
            self._engine.close()

    def terminate(self) -> None:
        self._state = TERMINATE
        self._terminate()

    def join(self) -> None:
        if self._state == RUN:
            raise ValueError("Pool is still running")
        self._engine.join()

    def __enter__(self) -> Self:
        self._check_running()
        return self

    def __exit__(self, *exception: object) -> None:
        self.terminate()


def _single_tasks(func: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield func, (item,), NO_KEYWORDS
