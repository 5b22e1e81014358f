# SPDX-License-Identifier: MIT
"""Waiting for a channel in an event loop. A wait that is cancelled has done nothing."""

import asyncio
import errno
import os
import queue
import threading
import weakref
from typing import Any, Callable, TypeVar

from ._base import Base
from ._sluice import LOCAL, MAX_CASES

T = TypeVar("T")

# A loop has one callback for a descriptor, so the tasks that wait for it take turns.
_turns: "weakref.WeakValueDictionary[object, asyncio.Lock]" = weakref.WeakValueDictionary()


def resolve(future: "asyncio.Future[Any]", result: object = None) -> None:
    if not future.done():
        future.set_result(result)


def resolve_from_thread(future: "asyncio.Future[Any]", result: object = None) -> None:
    try:
        future.get_loop().call_soon_threadsafe(resolve, future, result)
    except RuntimeError:
        pass  # The loop is closed, so nobody waits.


async def until_ready(channel: Any, writing: bool) -> None:
    loop = asyncio.get_running_loop()
    ready = loop.create_future()
    fd = os.dup(channel.fileno())  # The channel may be closed meanwhile.
    try:
        (loop.add_writer if writing else loop.add_reader)(fd, resolve, ready)
        await ready
    finally:
        (loop.remove_writer if writing else loop.remove_reader)(fd)
        os.close(fd)


async def retry(channel: Base, attempt: Callable[[], T], writing: bool = False) -> T:
    """Call attempt() until it no longer finds the channel empty or, if writing, full."""
    try:
        return attempt()
    except (queue.Empty, queue.Full):
        pass
    key = asyncio.get_running_loop(), id(channel), writing
    turn = _turns.setdefault(key, asyncio.Lock())
    waited_for_turn = turn.locked()
    async with turn:
        while True:
            if not waited_for_turn:
                await until_ready(channel, writing)
            waited_for_turn = False
            try:
                return attempt()
            except (queue.Empty, queue.Full):
                pass


class _ReplyWatcher:
    """A reply has no descriptor, so one thread selects on a channel's calls while there are any."""

    def __init__(self, channel: Base) -> None:
        self.channel = channel
        self.room = asyncio.Semaphore(MAX_CASES - 1)
        self.lock = threading.Lock()  # for the next three
        self.waiting: dict[int, asyncio.Future[int]] = {}
        self.abandoned: list[int] = []
        self.running = False
        self.interrupt = Base()
        self.interrupt._create(None, 1, 1, LOCAL, 0, 0)

    def _notify(self) -> None:
        if not self.running:
            threading.Thread(target=self._run, name="sluice-replies", daemon=True).start()
            self.running = True
        elif self.interrupt.empty():
            self.interrupt.put(b"")

    def _run(self) -> None:
        while True:
            with self.lock:
                while self.abandoned:
                    self.channel._call_cancel(self.abandoned.pop())
                calls = tuple(self.waiting)
                self.running = bool(calls)
            if not calls:
                return
            try:
                ended = self.channel._select_reply(calls, self.interrupt)
            except (OSError, ValueError):
                ended = calls[0], -errno.EMSGSIZE  # Its own wait will raise the same.
            with self.lock:
                if ended and ended[0] in self.waiting:
                    resolve_from_thread(self.waiting.pop(ended[0]), ended[1])

    async def wait(self, call: int) -> Any:
        ended = asyncio.get_running_loop().create_future()
        with self.lock:
            self.waiting[call] = ended
            self._notify()
        try:
            result = await ended
        except asyncio.CancelledError:
            with self.lock:
                self.waiting.pop(call, None)
                self.abandoned.append(call)
                self._notify()
            raise
        if result == -errno.EMSGSIZE:
            return self.channel._call_wait(call, 0)
        if result < 0:
            raise OSError(-result, os.strerror(-result))
        return b""


_watchers: "weakref.WeakValueDictionary[object, _ReplyWatcher]" = weakref.WeakValueDictionary()


async def call(channel: Base, request: Any) -> Any:
    key = asyncio.get_running_loop(), id(channel)
    watcher = _watchers.get(key) or _watchers.setdefault(key, _ReplyWatcher(channel))
    async with watcher.room:
        started = await retry(channel, lambda: channel._call_start(request, 0), writing=True)
        return await watcher.wait(started)
