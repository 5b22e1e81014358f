# SPDX-License-Identifier: MIT
"""The outcomes of a map's jobs. A future for each would cost more than a short job."""

from __future__ import annotations

import threading

from ._engine import Engine, Owner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

MISSING = object()


class Batch(Owner):
    def __init__(self, engine: Engine, outcomes: dict[int, Any]) -> None:
        self._engine = engine
        self._outcomes = outcomes  # by index, in the order that they came
        self._listeners: list[Callable[[], object]] = []
        self._lock = threading.Lock()  # for changing _watched

    def _deliver(self, index: int, outcome: Any) -> None:
        self._outcomes[index] = outcome
        self._notify()

    def _notify(self) -> None:
        for listener in self._listeners.copy():
            listener()

    def _listen(self, listener: Callable[[], object]) -> None:
        with self._lock:
            self._listeners.append(listener)
            self._watched += 1
        self._engine.on_watch()

    def _unlisten(self, listener: Callable[[], object]) -> None:
        with self._lock:
            self._listeners.remove(listener)
            self._watched -= 1

    def _wait(self, is_ready: Callable[[], bool], timeout: float | None) -> bool:
        has_callbacks = self._watched > len(self._listeners)
        if not has_callbacks:
            timeout = self._engine.wait(is_ready, timeout)
        if is_ready() or timeout is not None and timeout <= 0:
            return is_ready()
        done = threading.Event()

        def listener() -> None:
            if is_ready():
                done.set()

        self._listen(listener)
        try:
            self._engine.waiter_reads = not has_callbacks
            return is_ready() or done.wait(timeout)
        finally:
            self._unlisten(listener)

    async def _wait_async(self, is_ready: Callable[[], bool]) -> None:
        import asyncio

        from ._asyncio import resolve_from_thread

        done = asyncio.get_running_loop().create_future()

        def listener() -> None:
            if is_ready():
                resolve_from_thread(done)

        self._listen(listener)
        try:
            if not is_ready():
                await done
        finally:
            self._unlisten(listener)
