# SPDX-License-Identifier: MIT
"""What a group on one machine and one on several have in common."""

import threading
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._sluice import OPS, TYPES, GroupHandle
from .work import Completer, Pending

CPU = torch.device("cpu")
_Op = dist.ReduceOp.RedOpType
_ARITHMETIC = {_Op.SUM: "sum", _Op.PRODUCT: "prod", _Op.MIN: "min", _Op.MAX: "max", _Op.AVG: "avg"}
_INTEGER = {**_ARITHMETIC, _Op.BAND: "and", _Op.BOR: "or", _Op.BXOR: "xor"}
_LOGICAL = {_Op.SUM: "lor", _Op.MAX: "lor", _Op.BOR: "lor", _Op.BXOR: "lxor",
            _Op.PRODUCT: "land", _Op.MIN: "land", _Op.BAND: "land"}
_LINEAR = {_Op.SUM: "sum", _Op.AVG: "avg"}

# By dtype and operation: sluice's type and operation, and how many values make an element.
REDUCTIONS = {
    (getattr(torch, dtype), int(op)): (TYPES[type_], OPS[name], parts)
    for dtype, type_, ops, parts in [
        ("float16", "f16", _ARITHMETIC, 1), ("bfloat16", "bf16", _ARITHMETIC, 1),
        ("float32", "f32", _ARITHMETIC, 1), ("float64", "f64", _ARITHMETIC, 1),
        *((f"int{bits}", f"i{bits}", _INTEGER, 1) for bits in (8, 16, 32, 64)),
        *((f"uint{bits}", f"u{bits}", _INTEGER, 1) for bits in (8, 16, 32, 64)),
        ("bool", "u8", _LOGICAL, 1), ("complex64", "f32", _LINEAR, 2),
        ("complex128", "f64", _LINEAR, 2),
    ]
    for op, name in ops.items()
}

# The names that PyTorch had before 2.12.
OLD_NAMES = {
    "_allgather_base": "all_gather_single",
    "allgather_into_tensor_coalesced": "all_gather_single_coalesced",
    "_reduce_scatter_base": "reduce_scatter_single",
    "reduce_scatter_tensor_coalesced": "reduce_scatter_single_coalesced",
    "alltoall_base": "all_to_all_single",
}


def reduction(tensor: Any, opts: Any) -> Any:
    """None if sluice cannot do it exactly."""
    if tensor.layout is not torch.strided:
        return None
    return REDUCTIONS.get((tensor.dtype, opts.reduceOp.op.value))


def dense(tensor: Any, finish: list[Any] | None = None) -> Any:
    """The tensor, or a contiguous copy. Given a list, adds the step that copies it back."""
    if not tensor.is_cpu:
        raise ValueError(f"sluice takes tensors on the CPU, not on {tensor.device}")
    if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        return tensor
    copy = tensor.detach().resolve_conj().resolve_neg().contiguous()
    if finish is not None:
        finish.append(lambda: tensor.data.copy_(copy))
    return copy


class BaseGroup(dist.ProcessGroup):
    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta,
                 handle: GroupHandle) -> None:
        super().__init__(rank, size)
        self.store, self.timeout, self.handle = store, timeout, handle
        self.seconds = timeout.total_seconds()
        self.own_rank, self.ranks = rank, size
        self.completer = Completer()
        self.pending: list[Pending] = []
        self.lock = threading.RLock()  # for pending, and the making of gloo's group
        self._gloo: Any = None
        self._name = self._description = ""

    @property
    def gloo(self) -> Any:
        """Made at the first call that needs it, which every rank makes."""
        with self.lock:
            if self._gloo is None:
                store, kind = dist.PrefixStore("gloo/", self.store), self.BackendType.GLOO
                group = dist.ProcessGroup(store, self.own_rank, self.ranks)
                group._set_default_backend(kind)
                backend = dist.ProcessGroupGloo(store, self.own_rank, self.ranks, self.timeout)
                group._register_backend(CPU, kind, backend)
                self._gloo = group
        return self._gloo

    def track(self, work: Pending) -> Pending:
        """A call goes on, and its results arrive, even if the caller drops its work."""
        with self.lock:
            count = len(self.pending)
            if not count & count - 1:
                self.reap()
            self.pending.append(work)
        return work

    def reap(self) -> None:
        with self.lock:
            self.pending = [work for work in self.pending if not work.is_completed()]

    def abort(self) -> None:
        self.handle.abort()

    def shutdown(self) -> None:
        """Lets collectives end first, as the other ranks may need them."""
        for work in self.pending:
            if work.tensors is not None and work.exception() is None:
                work.wait()
        self.completer.stop()
        self.handle.close()
        self.pending, self._gloo = [], None

    def set_timeout(self, timeout: timedelta) -> None:
        self.timeout, self.seconds = timeout, timeout.total_seconds()

    # PyTorch would ask these of a backend, and a group that is written in Python has none.

    @property
    def _device_types(self) -> list[Any]:
        return [CPU]

    def _get_backend(self, device: Any) -> Any:
        if torch.device(device).type != "cpu":
            raise RuntimeError(f"No backend type associated with device type {device}")
        return self

    def get_group_store(self) -> Any:
        return self.store

    def getBackendName(self) -> str:
        return "sluice"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description
