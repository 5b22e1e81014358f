# SPDX-License-Identifier: MIT
"""Collectives between processes, on any contiguous buffer."""

import sys
from itertools import accumulate
from typing import Any, Generator, Sequence

from ._sluice import CALLS, OPS, TYPES, GroupHandle, RequestHandle

Sizes = Sequence[int] | None
_BYTES = TYPES["u8"]
_KINDS = {**dict.fromkeys("bhilqn", "i"), **dict.fromkeys("BHILQN?", "u"),
          **dict.fromkeys("efd", "f")}


def _type_of(view: memoryview) -> int:
    kind = _KINDS.get(view.format.lstrip("@=" + ("<" if sys.byteorder == "little" else ">")))
    if not kind:
        raise TypeError(f"cannot reduce elements of the format {view.format!r}")
    return TYPES[f"{kind}{8 * view.itemsize}"]


def _op(name: str) -> int:
    if name not in OPS or name.endswith("loc"):
        known = ", ".join(op for op in OPS if not op.endswith("loc"))
        raise ValueError(f"no operation {name!r}: there are {known}")
    return OPS[name]


def _sized(buffer: Any, size: int, what: str) -> Any:
    if memoryview(buffer).nbytes != size:
        raise ValueError(f"{what} has {memoryview(buffer).nbytes} bytes, and needs {size}")
    return buffer


def blocks(sizes: Sequence[int], unit: int, total: int) -> list[tuple[int, int]]:
    """The offset and size in bytes of blocks that follow one another, and make up total."""
    if min(sizes, default=0) < 0 or sum(sizes) * unit != total:
        raise ValueError(f"the sizes {list(sizes)} do not add up to their buffer")
    return [(start * unit, size * unit) for start, size in zip(accumulate(sizes, initial=0), sizes)]


class Request:
    """A call that has been started. Leave its buffers alone until it has ended."""

    def __init__(self, handle: RequestHandle) -> None:
        self._handle = handle
        self.done = handle.done

    def wait(self, timeout: float | None = None) -> Any:
        """Return the call's result. After TimeoutError, it goes on."""
        result = self._handle.wait(timeout)
        if result is False:
            raise TimeoutError("the call is still pending")
        return result

    def __await__(self) -> Generator[Any, None, Any]:
        from ._asyncio import until_ready

        if not self.done():
            yield from until_ready(self._handle, False).__await__()
        return self.wait()


class Group:
    """One rank of the processes that meet under a name. Every rank makes the same calls in order.

    Each call takes wait=False, and then returns a Request, which can also be awaited. An error ends
    the group for every rank.
    """

    def __init__(self, name: str, size: int, rank: int, timeout: float | None = None) -> None:
        self.size, self.rank, self.timeout = size, rank, timeout
        self._pending: list[Request] = []
        self._handle = GroupHandle()
        self._handle.join(name, size, rank, timeout, True)

    def _call(self, wait: bool, kind: str, send: Any, recv: Any, count: int, type_: int = _BYTES,
              op: int = 0, root: int = 0, tag: int = 0, lists: tuple[Any, ...] = ()) -> Any:
        if isinstance(send, int) or isinstance(recv, int):
            raise TypeError("a number is no buffer")
        arguments = self.timeout, CALLS[kind], send, recv, count, type_, op, root, tag, *lists
        if wait:
            return self._handle.run(*arguments)
        # A request that the caller drops must still go on.
        request = Request(self._handle.start(*arguments))
        if len(self._pending) >= 16 and not len(self._pending) & len(self._pending) - 1:
            self._pending = [each for each in self._pending if not each.done()]
        self._pending.append(request)
        return request

    def _reduce(self, kind: str, buffer: Any, out: Any, op: str, root: int, wait: bool) -> Any:
        view = memoryview(buffer)
        out = buffer if out is None else _sized(out, view.nbytes, "out")
        return self._call(wait, kind, buffer, out, view.nbytes // view.itemsize, _type_of(view),
                          _op(op), root)

    def _whole(self, buffer: Any, block: int, sizes: Sizes, what: str) -> Any:
        """Checks a buffer with a block for each rank, and returns the blocks if they are uneven."""
        if sizes is None:
            _sized(buffer, block * self.size, what)
            return None
        view = memoryview(buffer)
        return blocks(sizes, view.itemsize, view.nbytes)

    def allreduce(self, buffer: Any, op: str = "sum", out: Any = None, *, wait: bool = True) -> Any:
        """Reduce all ranks' buffers, in place unless there is an out."""
        return self._reduce("allreduce", buffer, out, op, 0, wait)

    def reduce(self, buffer: Any, root: int = 0, op: str = "sum", out: Any = None, *,
               wait: bool = True) -> Any:
        """As allreduce, but only root gets the result."""
        return self._reduce("reduce", buffer, out, op, root, wait)

    def scan(self, buffer: Any, op: str = "sum", out: Any = None, *, exclusive: bool = False,
             wait: bool = True) -> Any:
        """Reduce the buffers of the ranks up to this one, or if exclusive, before it."""
        return self._reduce("exscan" if exclusive else "scan", buffer, out, op, 0, wait)

    def reduce_scatter(self, buffer: Any, out: Any, op: str = "sum", *, sizes: Sizes = None,
                       wait: bool = True) -> Any:
        """Give rank r the reduction of every rank's block r. Sizes are in elements."""
        view, size = memoryview(buffer), memoryview(out).nbytes
        uneven = self._whole(buffer, size, sizes, "the buffer")
        if uneven:
            _sized(out, uneven[self.rank][1], "out")
        return self._call(wait, "reduce-scatter", buffer, out, size // view.itemsize,
                          _type_of(view), _op(op), lists=(uneven, None) if uneven else ())

    def broadcast(self, buffer: Any, root: int = 0, *, wait: bool = True) -> Any:
        """Copy root's buffer to every other rank's."""
        return self._call(wait, "broadcast", buffer, None if root == self.rank else buffer,
                          memoryview(buffer).nbytes, root=root)

    def allgather(self, buffer: Any, out: Any, *, sizes: Sizes = None, wait: bool = True) -> Any:
        """Fill out with every rank's buffer, in order."""
        size = memoryview(buffer).nbytes
        uneven = self._whole(out, size, sizes, "out")
        return self._call(wait, "allgather", buffer, out, size,
                          lists=(None, uneven) if uneven else ())

    def gather(self, buffer: Any, out: Any = None, root: int = 0, *, sizes: Sizes = None,
               wait: bool = True) -> Any:
        """As allgather, but only root needs an out."""
        size = memoryview(buffer).nbytes
        uneven = self._whole(out, size, sizes, "out") if root == self.rank else None
        return self._call(wait, "gather", buffer, out, size, root=root,
                          lists=() if sizes is None else (None, uneven))

    def scatter(self, buffer: Any, out: Any, root: int = 0, *, sizes: Sizes = None,
                wait: bool = True) -> Any:
        """Fill the out of rank r with block r of root's buffer."""
        size = memoryview(out).nbytes
        uneven = self._whole(buffer, size, sizes, "the buffer") if root == self.rank else None
        return self._call(wait, "scatter", buffer, out, size, root=root,
                          lists=() if sizes is None else (uneven, None))

    def alltoall(self, buffer: Any, out: Any, *, sizes: Sizes = None, out_sizes: Sizes = None,
                 wait: bool = True) -> Any:
        """Send block r of the buffer to rank r, and receive block r of out from it."""
        if (sizes is None) != (out_sizes is None):
            raise ValueError("give both sizes and out_sizes, or neither")
        block = memoryview(buffer).nbytes // self.size
        lists = (self._whole(buffer, block, sizes, "the buffer"),
                 self._whole(out, block, out_sizes, "out"))
        return self._call(wait, "alltoall", buffer, out, 0 if sizes else block,
                          lists=lists if sizes else ())

    def barrier(self, *, wait: bool = True) -> Any:
        return self._call(wait, "barrier", None, None, 0)

    def send(self, buffer: Any, rank: int, tag: int = 0, *, wait: bool = True) -> Any:
        return self._call(wait, "send", buffer, None, memoryview(buffer).nbytes, root=rank, tag=tag)

    def recv(self, out: Any, rank: int | None = None, tag: int | None = None, *,
             wait: bool = True) -> Any:
        """Receive from any rank and with any tag, unless given. Return (rank, tag, bytes)."""
        return self._call(wait, "recv", None, out, memoryview(out).nbytes,
                          root=-1 if rank is None else rank, tag=-1 if tag is None else tag)

    def abort(self) -> None:
        """End the group for every rank."""
        self._handle.abort()

    def close(self) -> None:
        self._handle.close()
        self._pending = []

    def __enter__(self) -> "Group":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
