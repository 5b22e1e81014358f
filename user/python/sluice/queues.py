# SPDX-License-Identifier: MIT
"""multiprocessing's queues, each on one channel. They have no feeder thread and no lock."""

from __future__ import annotations

from ._base import DEFAULT_RETURNS, UNBOUNDED, Base, returns_limit
from ._sluice import BROADCAST, LAG, MAX_CAPACITY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_HELD = 4096
ASIDE = 9  # in Handle._stat()
# A process may be killed between the last task_done() and its notice.
JOIN_CHECK_SECONDS = 0.5


class Queue(Base):
    """As multiprocessing.Queue.

    A job that hold() has given back max_returns times is set aside for get_aside().
    """

    def __init__(self, maxsize: int = 0, *, ctx: object = None,
                 max_returns: int | None = DEFAULT_RETURNS) -> None:
        capacity = maxsize if 0 < maxsize <= MAX_CAPACITY else UNBOUNDED
        self._create_for_objects(capacity, returns_limit(max_returns), MAX_HELD)

    def _raise_freed(self) -> None:
        raise ValueError(f"Queue {self!r} is closed")

    def close(self) -> None:
        """End this process's use of the queue. What it has put stays there for the others."""
        self._free()

    def join_thread(self) -> None:
        """There is nothing to wait for: an object is in the queue when put() returns."""
        assert not self._is_open, f"Queue {self!r} not closed"

    def cancel_join_thread(self) -> None:
        pass


class SimpleQueue(Queue):
    """As multiprocessing.SimpleQueue."""

    def __init__(self, *, ctx: object = None) -> None:
        super().__init__()

    def _raise_freed(self) -> None:
        raise OSError("handle is closed")


class JoinableQueue(Queue):
    """As multiprocessing.JoinableQueue. A hold() that ends well calls task_done() itself."""

    def __init__(self, maxsize: int = 0, *, ctx: object = None,
                 max_returns: int | None = DEFAULT_RETURNS) -> None:
        super().__init__(maxsize, max_returns=max_returns)
        self._unfinished = Base._of_objects()  # has a message for each unfinished task
        self._finished = Base()  # tells join() that there are none left
        self._finished._create(None, 2, 1, BROADCAST, 0, 0)

    def put(self, obj: Any, block: bool = True, timeout: float | None = None) -> None:
        self._unfinished.put(None)
        try:
            super().put(obj, block, timeout)
        except BaseException:
            self.task_done()
            raise

    def task_done(self) -> None:
        import queue

        try:
            self._unfinished.get(False)
        except queue.Empty:
            raise ValueError("task_done() called too many times") from None
        if self._unfinished.empty():
            self._finished.put(b"")

    def get_aside(self) -> Any:
        obj = super().get_aside()
        self.task_done()
        return obj

    def _on_hold_ended(self, released: bool) -> None:
        if released:
            self.task_done()
        elif self._is_finished():
            self._finished.put(b"")

    def _is_finished(self) -> bool:
        """Jobs that are set aside will never be done."""
        aside = self._stat()[ASIDE] if self._is_open and self.empty() else 0
        return self._unfinished.qsize() <= aside

    def _subscribe_to_notices(self) -> Base:
        notices = Base()
        notices._subscribe(self._finished, LAG)
        return notices

    def join(self) -> None:
        import queue

        notices = self._subscribe_to_notices()
        while not self._is_finished():
            try:
                notices.get(timeout=JOIN_CHECK_SECONDS)
            except queue.Empty:
                pass

    async def join_async(self) -> None:
        import asyncio

        notices = self._subscribe_to_notices()
        while not self._is_finished():
            try:
                await asyncio.wait_for(notices.get_async(), JOIN_CHECK_SECONDS)
            except TimeoutError:
                pass
