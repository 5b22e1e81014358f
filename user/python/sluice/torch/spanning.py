# SPDX-License-Identifier: MIT
"""A process group on several machines.

An allreduce is sluice's inside each machine, and gloo carries one copy between them. All else is
gloo's.
"""

from concurrent import futures
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._sluice import OPS, GroupHandle
from .base import OLD_NAMES, BaseGroup, dense, reduction
from .work import Pending

GLOOS = """allreduce_coalesced reduce reduce_scatter broadcast allgather allgather_coalesced gather
    gather_single scatter alltoall send recv recv_anysource monitored_barrier""".split()


class Transport:
    """The links between the first ranks of the machines, for the library's two-level allreduce."""

    def __init__(self, store: Any, machine: int, machines: int, timeout: timedelta) -> None:
        self.gloo = dist.ProcessGroupGloo(dist.PrefixStore("links/", store), machine, machines,
                                          timeout)
        self.works: list[Any] = []

    def send(self, machine: int, data: memoryview) -> None:
        self.works.append(self.gloo.send([torch.frombuffer(data, dtype=torch.uint8)], machine, 0))

    def recv(self, machine: int, data: memoryview) -> None:
        self.works.append(self.gloo.recv([torch.frombuffer(data, dtype=torch.uint8)], machine, 0))

    def complete(self, *unused: object) -> None:
        works, self.works = self.works, []
        for work in works:
            work.wait()


class Request:
    """A job of the group's thread, with the methods of the library's requests."""

    def __init__(self, job: "futures.Future[None]") -> None:
        self.job, self.done = job, job.done

    def wait(self, seconds: float | None) -> Any:
        return self.job.result() if futures.wait([self.job], seconds).done else False


class SpanningGroup(BaseGroup):
    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta, handle: GroupHandle,
                 firsts: list[int], machine: int) -> None:
        super().__init__(store, rank, size, timeout, handle)
        self.gloo  # Now, as a send does not involve every rank.
        self.place = len(firsts), machine
        self.transport = Transport(store, machine, len(firsts), timeout) if rank in firsts else None
        self.thread = futures.ThreadPoolExecutor(1, "sluice-allreduce")

    def _allreduce(self, tensor: Any, type_: int, op: int, parts: int) -> None:
        average = op == OPS["avg"]
        self.handle.allreduce_across(self.transport, *self.place, tensor.data_ptr(),
                                     tensor.numel() * parts, type_, OPS["sum"] if average else op,
                                     self.seconds)
        if average:
            exact = tensor.is_floating_point() or tensor.is_complex()
            tensor.data.div_(self.ranks, rounding_mode=None if exact else "trunc")

    def allreduce(self, tensors: Any, opts: Any = dist.AllreduceOptions()) -> Any:
        how = (type(tensors) is list and len(tensors) == 1 and hasattr(opts, "reduceOp")
               and reduction(tensors[0], opts))
        if not how:
            return self.gloo.allreduce(tensors, opts)
        finish: list[Any] = []
        job = self.thread.submit(self._allreduce, dense(tensors[0], finish), *how)
        return self.track(Pending(self, [Request(job)], tensors, None, finish))

    def barrier(self, opts: Any = dist.BarrierOptions()) -> Any:
        """Through the same thread, so that it ends after each allreduce before it."""
        return self.allreduce([torch.zeros(1)])

    def shutdown(self) -> None:
        super().shutdown()
        self.thread.shutdown()
        self.transport = None


def _gloos(name: str) -> Any:
    return lambda self, *args, **kwargs: getattr(self.gloo, name)(*args, **kwargs)


for name in *GLOOS, *OLD_NAMES, *OLD_NAMES.values():
    setattr(SpanningGroup, name, _gloos(name))
