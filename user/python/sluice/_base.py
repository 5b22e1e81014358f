# SPDX-License-Identifier: MIT
"""What the queues and Channel have in common."""

from __future__ import annotations

import os
from types import GenericAlias

from ._sluice import MAX_MESSAGE, NEVER_ASIDE, Handle, Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

UNBOUNDED = -1
DEFAULT_RETURNS = 5


def returns_limit(max_returns: int | None) -> int:
    if max_returns is not None and not 1 <= max_returns < NEVER_ASIDE:
        raise ValueError("max_returns must be at least 1, or None for no limit")
    return max_returns or NEVER_ASIDE


class Descriptor:
    """Pickles as a copy of a descriptor, which the receiver gets as an int."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    def __index__(self) -> int:
        return self.fd

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        return _detach, (DupFd(self.fd),)


def _detach(copy: Any) -> int:
    fd: int = copy.detach()
    os.set_inheritable(fd, False)
    return fd


def _rebuild(cls: type[Base], fd: int, objects: bool) -> Base:
    self = cls.__new__(cls)
    self._import(fd)
    self._objects = objects
    return self


class Base(Handle):
    """put(), get() and fileno() are the extension's."""

    @classmethod
    def __class_getitem__(cls, item: Any) -> GenericAlias:
        return GenericAlias(cls, item)

    @classmethod
    def _of_objects(cls, max_held: int = 0) -> Self:
        """An anonymous channel with no bound, for the package's own use."""
        self = cls.__new__(cls)
        self._create_for_objects(UNBOUNDED, NEVER_ASIDE, max_held)
        return self

    def _create_for_objects(self, capacity: int, max_returns: int, max_held: int) -> None:
        try:
            self._create(None, capacity, MAX_MESSAGE, 0, max_returns, max_held)
        except MemoryError:
            raise MemoryError("a queue or pool reserves gigabytes of address space, though not of "
                              "memory, which is refused here: see ulimit -v") from None
        self._objects = True

    def _raise_freed(self) -> None:
        raise ValueError(f"{type(self).__name__} {self!r} is closed")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), Descriptor(self._export()), self._objects), vars(self)

    def put_nowait(self, obj: Any) -> None:
        self.put(obj, False)

    def get_nowait(self) -> Any:
        return self.get(False)

    def qsize(self) -> int:
        return self._fill()[0]

    def empty(self) -> bool:
        return not self.qsize()

    def full(self) -> bool:
        length, capacity = self._fill()
        return 0 <= capacity <= length

    def hold(self, block: bool = True, timeout: float | None = None) -> Hold:
        """For `with` or `async with`: get a message, and give it back unless the block ends well.

        So another process gets it if this one dies, or if the block raises.
        """
        return Hold(self, timeout if block else 0)

    def get_aside(self) -> Any:
        """Remove a message that was given back too often. Raises queue.Empty if there is none."""
        with self._hold_aside() as message:
            return message.value

    async def put_async(self, obj: Any) -> None:
        from ._asyncio import retry

        await retry(self, lambda: self.put(obj, False), writing=True)

    async def get_async(self) -> Any:
        from ._asyncio import retry

        return await retry(self, self.get_nowait)

    async def _hold_async(self) -> Message:
        from ._asyncio import retry

        return await retry(self, lambda: self._hold(0))

    def _on_hold_ended(self, released: bool) -> None:
        pass


class Hold:
    def __init__(self, channel: Base, timeout: float | None) -> None:
        self._channel = channel
        self._timeout = timeout

    def __enter__(self) -> Any:
        self._message = self._channel._hold(self._timeout)
        return self._message.value

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._message.__exit__(kind, *details)
        self._channel._on_hold_ended(kind is None)

    async def __aenter__(self) -> Any:
        import asyncio
        import queue

        try:
            async with asyncio.timeout(self._timeout):
                self._message = await self._channel._hold_async()
        except TimeoutError:
            raise queue.Empty from None
        return self._message.value

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.__exit__(kind, *details)
