# SPDX-License-Identifier: MIT
"""What PyTorch gets back from a call."""

import queue
import threading
from datetime import timedelta
from typing import Any, Callable

import torch
import torch.distributed as dist

# Usually the peers are about to arrive, and to wait for them costs less than a change of threads.
BRIEF_WAIT = 0.002


def backend_error(error: OSError) -> Exception:
    return dist.DistBackendError(f"sluice: {error.strerror}")


class Finished(dist.Work):
    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


class Completer:
    """A thread that completes a group's futures in order. Their callbacks may wait for more."""

    def __init__(self) -> None:
        self.works: queue.SimpleQueue[Pending | None] = queue.SimpleQueue()
        self.thread: threading.Thread | None = None
        self.lock = threading.Lock()

    def add(self, work: "Pending") -> None:
        if threading.current_thread() is self.thread:
            return work.complete_future()
        with self.lock:
            if not self.thread:
                self.thread = threading.Thread(target=self._run, name="sluice-futures", daemon=True)
                self.thread.start()
        self.works.put(work)

    def _run(self) -> None:
        while work := self.works.get():
            work.complete_future()
            del work

    def stop(self) -> None:
        self.works.put(None)
        if self.thread and threading.current_thread() is not self.thread:
            self.thread.join()


class Pending(dist.Work):
    """Calls that go on in the background. It keeps their tensors alive."""

    def __init__(self, group: Any, requests: list[Any], result: Any, kept: Any,
                 finish: list[Callable[[], Any]]) -> None:
        super().__init__()
        self.group, self.requests, self.tensors = group, requests, result
        self.kept, self.finish = kept, finish
        self.lock = threading.Lock()
        self.received: Any = None
        self.future: Any = None

    def _wait(self, seconds: float | None) -> bool:
        try:
            for request in self.requests:
                self.received = request.wait(seconds)
                if self.received is False:
                    return False
        except OSError as error:
            raise backend_error(error) from None
        with self.lock:
            for step in self.finish:
                step()
            self.finish, self.requests, self.kept = [], [], None
        return True

    def wait(self, timeout: timedelta | None = None) -> bool:
        seconds = timeout.total_seconds() if timeout else self.group.seconds
        if not self._wait(seconds):
            self.group.abort()
            raise dist.DistBackendError(f"sluice: timed out after {seconds:g} s")
        return True

    def has_ended(self) -> bool:
        return all(request.done() for request in self.requests)

    def is_completed(self) -> bool:
        try:
            return self.has_ended() and self._wait(None)
        except dist.DistBackendError:
            return True

    def exception(self) -> Exception | None:
        try:
            self.has_ended() and self._wait(None)
        except dist.DistBackendError as error:
            return error
        return None

    def is_success(self) -> bool:
        return self.exception() is None

    def result(self) -> Any:
        return self.tensors

    def _source_rank(self) -> int:
        self.wait()
        return self.received[0]

    source_rank = _source_rank

    def complete_future(self) -> None:
        try:
            self.wait()
        except Exception as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(self.tensors)

    def get_future(self) -> Any:
        if self.future is None:
            self.ended = self.future = torch.futures.Future()
            if self._wait(BRIEF_WAIT):
                self.ended.set_result(self.tensors)
            else:
                # C++ takes a Python future's exception for its value, but not a callback's.
                self.future = self.ended.then(lambda ended: ended.wait())
                self.group.completer.add(self)
        return self.future
