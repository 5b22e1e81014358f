# SPDX-License-Identifier: MIT
"""Queues and process pools in shared memory, which survive a killed process.

They have the names and arguments of the standard library's. Any other name of multiprocessing, such
as Process, can be imported from here too.
"""

from ._sluice import VERSION as __version__, Message  # noqa: F401

# Each is imported when it is first used, so that a program pays only for what it needs.
_HOMES = {
    "Queue": "sluice.queues",
    "JoinableQueue": "sluice.queues",
    "SimpleQueue": "sluice.queues",
    "Channel": "sluice.channel",
    "Group": "sluice.group",
    "Pool": "sluice.pool",
    "ProcessPoolExecutor": "sluice.executor",
    "WorkerDied": "sluice.errors",
    "JobTimeout": "sluice.errors",
    "get_context": "sluice.context",
    "as_completed": "concurrent.futures",
    "wait": "concurrent.futures",
}
__all__ = ["Message", *_HOMES]

TYPE_CHECKING = False  # importing typing would take longer than all the rest
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel as Channel  # noqa: F401
    from .context import get_context as get_context  # noqa: F401
    from .errors import JobTimeout as JobTimeout, WorkerDied as WorkerDied  # noqa: F401
    from .executor import ProcessPoolExecutor as ProcessPoolExecutor  # noqa: F401
    from .group import Group as Group  # noqa: F401
    from .pool import Pool as Pool  # noqa: F401
    from .queues import JoinableQueue as JoinableQueue, Queue as Queue  # noqa: F401
    from .queues import SimpleQueue as SimpleQueue  # noqa: F401


def __getattr__(name: str) -> "Any":
    if name in _HOMES or not name.startswith("_"):
        home = __import__(_HOMES.get(name, "multiprocessing"), fromlist=["__all__"])
        if name in _HOMES or name in home.__all__:
            globals()[name] = getattr(home, name)
            return globals()[name]
    raise AttributeError(f"module 'sluice' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
