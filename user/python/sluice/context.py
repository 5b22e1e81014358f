# SPDX-License-Identifier: MIT
"""multiprocessing's contexts, with sluice's queues and pool."""

from __future__ import annotations

import multiprocessing
from multiprocessing import context

import sluice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Factories:
    def Queue(self, maxsize: int = 0) -> Any:
        return sluice.Queue(maxsize)

    def JoinableQueue(self, maxsize: int = 0) -> Any:
        return sluice.JoinableQueue(maxsize)

    def SimpleQueue(self) -> Any:
        return sluice.SimpleQueue()

    def Pool(self, processes: int | None = None, initializer: Any = None, initargs: Any = (),
             maxtasksperchild: int | None = None, **options: Any) -> Any:
        return sluice.Pool(processes, initializer, initargs, maxtasksperchild, self, **options)

    def get_context(self, method: str | None = None) -> Any:
        return self if method is None else get_context(method)


class ForkContext(_Factories, context.ForkContext):
    pass


class SpawnContext(_Factories, context.SpawnContext):
    pass


class ForkServerContext(_Factories, context.ForkServerContext):
    pass


_CONTEXTS: dict[str, context.BaseContext] = {
    "fork": ForkContext(),
    "spawn": SpawnContext(),
    "forkserver": ForkServerContext(),
}


def get_context(method: str | None = None) -> context.BaseContext:
    """As multiprocessing.get_context(), for libraries that take a context."""
    return _CONTEXTS[multiprocessing.get_context(method).get_start_method() or "fork"]
