# SPDX-License-Identifier: MIT
"""sluice's own channels, which C programs and the command share. See docs/channels.md."""

import os
import queue
import time
from typing import Any, AsyncIterator, Iterator, NamedTuple, Self

from . import _sluice
from ._base import DEFAULT_RETURNS, UNBOUNDED, Base, returns_limit
from ._sluice import Message

Name = str | os.PathLike[str]


class Stat(NamedTuple):
    capacity: int | None
    max_size: int
    length: int
    bytes: int
    put: int
    taken: int
    held: int
    returned: int
    redelivered: int
    aside: int
    subscribers: int
    restarts: int
    closed: int  # 0, or the errno that takers get at the end
    reason: str


class Participant(NamedTuple):
    pid: int
    name: str
    bound: bool
    waiting: bool
    held: int
    held_for: float  # seconds
    lag: int


def _at_least(name: str, value: int, least: int) -> int:
    if value < least:
        raise ValueError(f"{name} must be at least {least}")
    return value


class Channel(Base):
    """Makes a channel, or opens the one of this name and shape. See also Channel.open().

    Messages are bytes or, with objects=True, whatever a Queue carries. A capacity of None has no
    bound, and at 0 a put waits for its taker. With follow=True, takers wait through the death of a
    bound process for its successor.
    """

    _is_subscriber = False

    def __init__(self, name: Name | None = None, capacity: int | None = 1024,
                 max_size: int = 65536, *, objects: bool = False, broadcast: bool = False,
                 follow: bool = False, exist_ok: bool = True, mode: int | None = None,
                 max_returns: int | None = DEFAULT_RETURNS) -> None:
        flags = _sluice.BROADCAST * broadcast | _sluice.FOLLOW * follow
        if name is not None and exist_ok:
            flags |= _sluice.OPEN
        if mode is not None:
            flags |= _sluice.MODE | mode * _sluice.MODE_UNIT
        slots = UNBOUNDED if capacity is None else _at_least("capacity", capacity, 0)
        try:
            self._create(None if name is None else os.fsencode(name), slots,
                         _at_least("max_size", max_size, 1), flags, returns_limit(max_returns), 0)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        self._objects = objects

    @classmethod
    def open(cls, name: Name, *, objects: bool = False, follow: bool = False) -> Self:
        """Open a channel that exists, whatever its shape."""
        self = cls.__new__(cls)
        try:
            self._open(os.fsencode(name), _sluice.FOLLOW * follow)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        self._objects = objects
        return self

    @staticmethod
    def unlink(name: Name) -> None:
        """Remove the name. Those who have the channel open keep it."""
        _sluice.unlink_channel(os.fsencode(name))

    @staticmethod
    def names() -> list[str]:
        return sorted(_sluice.list_channels())

    def free(self) -> None:
        """Give up this handle, as `with` does. The channel stays open for the others."""
        self._free()

    def _raise_freed(self) -> None:
        raise ValueError("this handle of the channel has been freed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._free()

    def close(self, error: str | None = None) -> None:
        """End the channel for everyone.

        Once it is empty, get() raises EOFError or, after an error, ConnectionAbortedError.
        """
        self._close(error)

    def bind(self) -> None:
        """Make the channel fail if this process ends before it is closed."""
        self._bind()

    def __iter__(self) -> Iterator[Any]:
        try:
            while True:
                yield self.get()
        except EOFError:
            return

    async def __aiter__(self) -> AsyncIterator[Any]:
        try:
            while True:
                yield await self.get_async()
        except EOFError:
            return

    def acquire(self, block: bool = True, timeout: float | None = None) -> Message:
        """Hold the oldest message, to release it, give it back or reply to it."""
        return self._hold(timeout if block else 0)

    async def acquire_async(self) -> Message:
        return await self._hold_async()

    def subscribe(self, *, lag: bool = False) -> Self:
        """A handle that gets each message put in this broadcast from now on.

        A slow subscriber holds the putters back, unless it may lag and miss messages.
        """
        subscriber = self.__new__(type(self))
        subscriber._subscribe(self, _sluice.LAG * lag)
        subscriber._objects = self._objects
        subscriber._is_subscriber = True
        return subscriber

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_subscriber:
            raise TypeError("a subscriber cannot be sent: send its channel, and subscribe there")
        return super().__reduce__()

    def missed(self) -> int:
        """How many messages this subscriber has missed by lagging."""
        return self._missed()

    def call(self, request: Any, timeout: float | None = None) -> Any:
        """Put a request, and return what its taker replies. Raises TimeoutError."""
        start = time.monotonic()
        try:
            call = self._call_start(request, timeout)
        except queue.Full:
            raise TimeoutError("the channel had no room for the request") from None
        try:
            return self._call_wait(call, timeout and start + timeout - time.monotonic())
        except BaseException:
            self._call_cancel(call)
            raise

    async def call_async(self, request: Any) -> Any:
        from ._asyncio import call

        return await call(self, request)

    def stat(self) -> Stat:
        fields = list(self._stat())
        fields[0] = None if fields[0] == UNBOUNDED else fields[0]
        fields[-1] = fields[-1].decode(errors="replace")
        return Stat._make(fields)

    def participants(self) -> list[Participant]:
        return [Participant(pid, os.fsdecode(name), *rest)
                for pid, name, *rest in self._participants()]
