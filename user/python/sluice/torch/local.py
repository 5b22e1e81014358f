# SPDX-License-Identifier: MIT
"""A process group whose ranks all share memory. Each method describes its calls of the library."""

from datetime import timedelta
from typing import Any

import torch.distributed as dist

from .._sluice import CALLS, TYPES
from ..group import blocks
from .base import OLD_NAMES, BaseGroup, dense, reduction
from .work import Finished, Pending, backend_error

(ALLREDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALLGATHER, GATHER, SCATTER, ALLTOALL, BARRIER, SEND,
 RECV) = (CALLS[name] for name in "allreduce reduce reduce-scatter broadcast allgather gather "
          "scatter alltoall barrier send recv".split())
BYTES = TYPES["u8"]
FINISHED = Finished()
DEFAULTS = dist.AllreduceOptions()
Tensors = list[Any]


def _options(opts: Any) -> Any:
    """PyTorch's own methods also take an operation alone."""
    if hasattr(opts, "reduceOp"):
        return opts
    options = dist.AllreduceOptions()
    options.reduceOp = opts
    return options


def _places(tensors: Tensors) -> list[tuple[int, int]]:
    return [(tensor.data_ptr(), tensor.nbytes) for tensor in tensors]


def _one(tensors: Tensors) -> Any:
    if len(tensors) != 1:
        raise ValueError(f"sluice takes one tensor for each rank, not {len(tensors)}")
    return tensors[0]


def _same_dtype(first: Any, others: Tensors) -> None:
    for other in others:
        if other.dtype is not first.dtype:
            raise ValueError(f"the tensors of one call are {first.dtype} and {other.dtype}")


class LocalGroup(BaseGroup):
    def _submit(self, opts: Any, calls: list[Any], result: Any, kept: Any,
                finish: list[Any]) -> Any:
        try:
            if getattr(opts, "asyncOp", True):
                requests = [self.handle.start(self.seconds, *call) for call in calls]
                return self.track(Pending(self, requests, result, kept, finish))
            for call in calls:
                self.handle.run(self.seconds, *call)
        except OSError as error:
            raise backend_error(error) from None
        for step in finish:
            step()
        if self.pending:
            self.reap()
        return FINISHED

    def _whole(self, whole: Any, block: Any) -> None:
        _same_dtype(whole, [block])
        if whole.numel() != block.numel() * self.ranks:
            raise ValueError(f"{whole.numel()} elements are not {self.ranks} blocks of "
                             f"{block.numel()}")

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = DEFAULTS) -> Any:
        finish: list[Any] = []
        calls, kept = [], []
        for tensor in tensors:
            how = reduction(tensor, opts)
            if not how:
                return self.gloo.allreduce_coalesced(tensors, opts)
            tensor = dense(tensor, finish)
            address = tensor.data_ptr()
            kept.append(tensor)
            calls.append((ALLREDUCE, address, address, tensor.numel() * how[2], *how[:2], 0, 0))
        return self._submit(opts, calls, tensors, kept, finish)

    def allreduce(self, tensors: Any, opts: Any = DEFAULTS) -> Any:
        if type(tensors) is not list:
            tensors = [tensors]
        if type(opts) is not dist.AllreduceOptions:
            opts = _options(opts)
        how = len(tensors) == 1 and reduction(tensors[0], opts)
        if not how:
            return self.gloo.allreduce(tensors, opts)
        finish: list[Any] = []
        tensor = dense(tensors[0], finish)
        address = tensor.data_ptr()
        call = ALLREDUCE, address, address, tensor.numel() * how[2], how[0], how[1], 0, 0
        return self._submit(opts, [call], tensors, tensor, finish)

    def reduce(self, tensors: Tensors, opts: Any = dist.ReduceOptions()) -> Any:
        how = reduction(_one(tensors), opts)
        if not how:
            return self.gloo.reduce(tensors, opts)
        finish: list[Any] = []
        tensor = dense(tensors[0], finish)
        address = tensor.data_ptr()
        call = REDUCE, address, address, tensor.numel() * how[2], how[0], how[1], opts.rootRank, 0
        return self._submit(opts, [call], tensors, tensor, finish)

    def reduce_scatter(self, outputs: Tensors, inputs: list[Tensors],
                       opts: Any = dist.ReduceScatterOptions()) -> Any:
        how = reduction(_one(outputs), opts)
        if not how:
            return self.gloo.reduce_scatter(outputs, inputs, opts)
        finish: list[Any] = []
        output, sources = dense(outputs[0], finish), [dense(each) for each in _one(inputs)]
        _same_dtype(output, sources)
        call = (REDUCE_SCATTER, None, output.data_ptr(), output.numel() * how[2], how[0], how[1],
                0, 0, _places(sources), None)
        return self._submit(opts, [call], outputs, (output, sources), finish)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors,
                                        opts: Any = dist.ReduceScatterOptions()) -> Any:
        finish: list[Any] = []
        calls, kept = [], []
        for output, source in zip(outputs, inputs, strict=True):
            how = reduction(output, opts)
            if not how:
                raise ValueError(f"sluice has no {opts.reduceOp.op} of {output.dtype}")
            self._whole(source, output)
            output, source = dense(output, finish), dense(source)
            kept.append((output, source))
            calls.append((REDUCE_SCATTER, source.data_ptr(), output.data_ptr(),
                          output.numel() * how[2], how[0], how[1], 0, 0))
        return self._submit(opts, calls, outputs, kept, finish)

    def reduce_scatter_single(self, output: Any, source: Any,
                              opts: Any = dist.ReduceScatterOptions()) -> Any:
        return self.reduce_scatter_single_coalesced([output], [source], opts)

    def broadcast(self, tensors: Tensors, opts: Any = dist.BroadcastOptions()) -> Any:
        if len(tensors) != 1:
            return self.gloo.broadcast(tensors, opts)
        finish: list[Any] = []
        root = opts.rootRank
        tensor = dense(tensors[0], None if root == self.own_rank else finish)
        address = tensor.data_ptr()
        call = BROADCAST, address, address, tensor.nbytes, BYTES, 0, root, 0
        return self._submit(opts, [call], tensors, tensor, finish)

    def _gather(self, kind: int, pairs: Any, root: int, result: Any, opts: Any) -> Any:
        finish: list[Any] = []
        calls, kept = [], []
        for outputs, source in pairs:
            _same_dtype(source, outputs)
            outputs, source = [dense(each, finish) for each in outputs], dense(source)
            kept.append((outputs, source))
            calls.append((kind, source.data_ptr(), None, source.nbytes, BYTES, 0, root, 0, None,
                          _places(outputs) if kind == ALLGATHER or root == self.own_rank else None))
        return self._submit(opts, calls, result, kept, finish)

    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any = None) -> Any:
        return self._gather(ALLGATHER, [(_one(outputs), _one(inputs))], 0, outputs[0], opts)

    def allgather_coalesced(self, outputs: list[Tensors], inputs: Tensors, opts: Any = None) -> Any:
        """There is a list for each rank, with a tensor for each input."""
        pairs = zip(zip(*outputs, strict=True), inputs, strict=True)
        return self._gather(ALLGATHER, pairs, 0, [t for each in outputs for t in each], opts)

    def gather(self, outputs: list[Tensors], inputs: Tensors,
               opts: Any = dist.GatherOptions()) -> Any:
        own = _one(outputs) if opts.rootRank == self.own_rank else []
        return self._gather(GATHER, [(own, _one(inputs))], opts.rootRank, own, opts)

    def gather_single(self, output: Any, source: Any, opts: Any = dist.GatherOptions()) -> Any:
        finish: list[Any] = []
        address = None
        if opts.rootRank == self.own_rank:
            self._whole(output, source)
            output = dense(output, finish)
            address = output.data_ptr()
        source = dense(source)
        call = GATHER, source.data_ptr(), address, source.nbytes, BYTES, 0, opts.rootRank, 0
        return self._submit(opts, [call], [output], (output, source), finish)

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors,
                                    opts: Any = None) -> Any:
        finish: list[Any] = []
        calls, kept = [], []
        for output, source in zip(outputs, inputs, strict=True):
            self._whole(output, source)
            output, source = dense(output, finish), dense(source)
            kept.append((output, source))
            calls.append((ALLGATHER, source.data_ptr(), output.data_ptr(), source.nbytes, BYTES,
                          0, 0, 0))
        return self._submit(opts, calls, outputs, kept, finish)

    def all_gather_single(self, output: Any, source: Any, opts: Any = None) -> Any:
        return self.all_gather_single_coalesced([output], [source], opts)

    def scatter(self, outputs: Tensors, inputs: list[Tensors],
                opts: Any = dist.ScatterOptions()) -> Any:
        finish: list[Any] = []
        output, is_root = dense(_one(outputs), finish), opts.rootRank == self.own_rank
        sources = [dense(each) for each in _one(inputs)] if is_root else []
        _same_dtype(output, sources)
        call = (SCATTER, None, output.data_ptr(), output.nbytes, BYTES, 0, opts.rootRank, 0,
                _places(sources) if is_root else None, None)
        return self._submit(opts, [call], outputs, (output, sources), finish)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Any:
        finish: list[Any] = []
        targets, sources = [dense(each, finish) for each in outputs], [dense(x) for x in inputs]
        call = ALLTOALL, None, None, 0, BYTES, 0, 0, 0, _places(sources), _places(targets)
        return self._submit(opts, [call], outputs, (targets, sources), finish)

    def _split(self, tensor: Any, rows: list[int]) -> list[tuple[int, int]]:
        count = tensor.shape[0]
        if not rows and count % self.ranks:
            raise ValueError(f"{count} rows do not divide among {self.ranks} ranks")
        return blocks(rows or [count // self.ranks] * self.ranks,
                      tensor.nbytes // count if count else 1, tensor.nbytes)

    def all_to_all_single(self, output: Any, source: Any, output_rows: list[int],
                          source_rows: list[int], opts: Any = None) -> Any:
        finish: list[Any] = []
        _same_dtype(output, [source])
        target, source = dense(output, finish), dense(source)
        if target.data_ptr() == source.data_ptr():
            source = source.detach().clone()
        call = (ALLTOALL, source.data_ptr(), target.data_ptr(), 0, BYTES, 0, 0, 0,
                self._split(source, source_rows), self._split(target, output_rows))
        return self._submit(opts, [call], [output], (target, source), finish)

    def barrier(self, opts: Any = None) -> Any:
        return self._submit(opts, [(BARRIER, None, None, 0, BYTES, 0, 0, 0)], [], None, [])

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        try:
            self.handle.run(timeout.total_seconds(), BARRIER, None, None, 0, BYTES, 0, 0, 0)
        except OSError as error:
            raise backend_error(error) from None

    # As with gloo, the time of a send or a receive runs only while someone waits for it.

    def _message(self, kind: int, tensor: Any, rank: int, tag: int, finish: list[Any]) -> Any:
        address = tensor.data_ptr()
        try:
            request = self.handle.start(None, kind, address, address, tensor.nbytes, BYTES, 0, rank,
                                        tag)
        except OSError as error:
            raise backend_error(error) from None
        return self.track(Pending(self, [request], None, tensor, finish))

    def send(self, tensors: Tensors, rank: int, tag: int = 0) -> Any:
        return self._message(SEND, dense(_one(tensors)), rank, tag, [])

    def recv(self, tensors: Tensors, rank: int, tag: int = 0) -> Any:
        finish: list[Any] = []
        return self._message(RECV, dense(_one(tensors), finish), rank, tag, finish)

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> Any:
        return self.recv(tensors, -1, tag)

    recvAnysource = recv_anysource


for old, new in OLD_NAMES.items():
    setattr(LocalGroup, old, getattr(LocalGroup, new))
