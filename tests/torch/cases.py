# SPDX-License-Identifier: MIT
"""The PyTorch backend, against gloo."""

import ctypes
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest

import harness
from harness import dist, run, torch
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import parallel

from sluice.torch.spanning import SpanningGroup

Op = dist.ReduceOp
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
check = unittest.TestCase()


def make(seed, dtype, shape, strided):
    """Small whole numbers, so that the order of a reduction does not matter."""
    values = torch.randint(1, 4, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)
    return values.repeat_interleave(2, -1)[..., ::2] if strided else values


def one_of_each(group, seed, strided):
    """Makes every collective, and returns all that they gave."""
    draw, rank, size = random.Random(seed), group.rank(), group.size()
    dtype = draw.choice(FLOATS + INTEGERS)
    ops = [Op.SUM, Op.PRODUCT, Op.MIN, Op.MAX] + [Op.BAND, Op.BOR, Op.BXOR] * (dtype in INTEGERS)
    op, root = draw.choice(ops), dist.get_global_rank(group, draw.randrange(size))
    rows, columns = draw.choice([1, 3, 500]), draw.choice([1, 7, 130])
    splits = [[draw.randrange(4) for _ in range(size)] for _ in range(size)]
    is_root, results = dist.get_rank() == root, []

    def new(rows=rows, dtype=dtype):
        results.append(make(seed * 999 + rank * 99 + len(results), dtype, (rows, columns), strided))
        return results[-1]

    def each():
        return [new() for _ in range(size)]

    def call(function, *args, **kwargs):
        work = function(*args, group=group, async_op=draw.random() < 0.5, **kwargs)
        work and work.wait()

    call(dist.all_reduce, new(), op)
    call(dist.all_reduce, new(dtype=torch.complex64))
    call(dist.all_reduce_coalesced, [new(), new(2)], op)
    call(dist.reduce, new(), root, op)
    if not is_root:
        results[-1] = torch.zeros(1)  # gloo leaves its partial sums there
    call(dist.broadcast, new(), root)
    call(dist.broadcast, new(dtype=torch.bool), root)
    call(dist.all_gather, each(), new())
    call(dist.all_gather_into_tensor, new(rows * size), new())
    call(dist.all_gather_coalesced, [[new(), new(2)] for _ in range(size)], [new(), new(2)])
    own, all_ = new(), each()
    call(dist.gather, own, all_ if is_root else None, root)
    own, all_ = new(), each()
    call(dist.scatter, own, all_ if is_root else None, root)
    call(dist.reduce_scatter, new(), each(), op)
    call(dist.reduce_scatter_tensor, new(), new(rows * size), op)
    call(dist.all_to_all_single, new(rows * size), new(rows * size))
    incoming = [split[rank] for split in splits]
    call(dist.all_to_all_single, new(sum(incoming)), new(sum(splits[rank])), incoming, splits[rank])
    call(dist.barrier)
    objects = [None] * size
    dist.all_gather_object(objects, {"rank": rank}, group)
    assert objects == [{"rank": other} for other in range(size)]
    return results


def compare_with_gloo(rank, rounds=12, strides=True):
    for ranks in range(dist.get_world_size()), [0, 2]:
        ours, gloos = dist.new_group(ranks), dist.new_group(ranks, backend="gloo")
        for seed in range(rounds if rank in ranks else 0):
            results = one_of_each(ours, seed, strides and seed % 3 == 0)
            for index, expected in enumerate(one_of_each(gloos, seed, False)):
                assert torch.equal(results[index], expected), (seed, index)


def train(group, kind):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 16))
    mesh = DeviceMesh.from_group(group, "cpu")
    if kind == "fsdp":
        fully_shard(model, mesh=mesh)
    elif kind == "tensor":
        parallel.parallelize_module(
            model, mesh, {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()})
    else:
        model = nn.parallel.DistributedDataParallel(model, process_group=group)
    if kind == "hook":
        model.register_comm_hook(group, default_hooks.fp16_compress_hook)
    if kind == "powersgd":
        model.register_comm_hook(powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2),
                                 powerSGD_hook.powerSGD_hook)
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.5), []
    torch.manual_seed(0 if kind == "tensor" else 1 + group.rank())
    batch = torch.randn(32, 16)
    for step in range(8):
        optimizer.zero_grad()
        loss = (model(batch) - batch).square().mean()
        time.sleep(0.02 * (step % 2) * group.rank())  # so that futures end in both ways
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def train_as_gloo(*kinds):
    def body(rank):
        gloo = dist.new_group(backend="gloo")
        for kind in kinds:
            ours, expected = train(dist.group.WORLD, kind), train(gloo, kind)
            assert ours[-1] < ours[0]
            torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4, msg=kind)
    return body


class Calls(unittest.TestCase):
    def test_every_collective_gives_what_gloo_does(self):
        run(3, compare_with_gloo)

    def test_what_gloo_lacks_and_what_goes_to_it(self):
        def body(rank):
            value, flags = torch.tensor([1.0 + 2 * rank]), torch.tensor([rank == 0, False])
            dist.all_reduce(value, Op.AVG)
            dist.all_reduce(flags)
            assert value.item() == 2 and flags.tolist() == [True, False]
            got = [torch.zeros(1 + rank), torch.zeros(1 + rank)]
            dist.all_to_all(got, [torch.full((n,), 1.0 + rank) for n in (1, 2)])
            assert [each.sum().item() for each in got] == [1 + rank, 2 + 2 * rank]
            sparse = torch.eye(2).to_sparse()
            dist.all_reduce(sparse)
            assert torch.equal(sparse.to_dense(), 2 * torch.eye(2))
            dist.monitored_barrier()
        run(2, body)

    def test_send_and_receive(self):
        def body(rank):
            got = torch.zeros(2, 50000).t()
            if rank:
                dist.send(torch.full((50000, 2), float(rank)), 0, tag=rank)
                dist.send(torch.tensor([rank]), 0, tag=9)
            else:
                for source in 2, 1:
                    dist.recv(got, source, tag=source)
                    assert got.eq(source).all()
                small = torch.tensor([0])
                assert {(dist.recv(small, tag=9), small.item()) for _ in "ab"} == {(1, 1), (2, 2)}
            ring = torch.tensor([0])
            for work in dist.batch_isend_irecv([
                    dist.P2POp(dist.isend, torch.tensor([rank]), (rank + 1) % 3),
                    dist.P2POp(dist.irecv, ring, (rank - 1) % 3)]):
                work.wait()
            assert ring.item() == (rank - 1) % 3
        run(3, body)

    def test_an_async_call_returns_before_the_peers_arrive(self):
        gate, opener = os.pipe()

        def body(rank):
            value, dropped = torch.ones(3), torch.ones(3, 2).t()
            rank and os.read(gate, 1)
            work = dist.all_reduce(value, async_op=True)
            future = work.get_future()
            dist.all_reduce(dropped, async_op=True)
            if not rank:
                assert not work.is_completed() and not future.done()
                os.write(opener, b"x")
            assert future.wait()[0].tolist() == [2, 2, 2]
            dist.barrier()
            assert dropped.eq(2).all()
        run(2, body)

    def test_threads_use_their_own_groups(self):
        def body(rank):
            def count(group, sums):
                for step in range(200):
                    value = torch.tensor([step])
                    dist.all_reduce(value, group=group)
                    sums.append(value.item())

            sums = [], []
            threads = [threading.Thread(target=count, args=(dist.new_group(), s)) for s in sums]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            assert sums[0] == sums[1] == list(range(0, 400, 2))
        run(2, body)


class Training(unittest.TestCase):
    def test_data_parallel(self):
        run(2, train_as_gloo("ddp", "hook", "powersgd"))

    def test_sharded_and_tensor_parallel(self):
        run(2, train_as_gloo("fsdp", "tensor"))


SCRIPT = """
import os, torch, torch.distributed as dist, sluice.torch
dist.init_process_group("sluice")
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
if dist.get_rank() == 1 and attempt == "0":
    os.kill(os.getpid(), 9)
value = torch.ones(1)
dist.all_reduce(value)
os.write(1, f"attempt {attempt} gave {value.item()}\\n".encode())
dist.destroy_process_group()
"""


class Failure(unittest.TestCase):
    def test_a_killed_rank_is_named(self):
        def body(rank):
            model = nn.parallel.DistributedDataParallel(nn.Linear(2, 2))
            loss = model(torch.ones(2)).sum()
            if rank == 2:
                time.sleep(0.1)
                os.kill(os.getpid(), signal.SIGKILL)
            with check.assertRaisesRegex(RuntimeError, "rank 2 died"):
                loss.backward()
        self.assertEqual([0, 0, -9], harness.statuses(harness.start(3, body)))

    def test_ranks_that_disagree_are_told_how(self):
        def body(rank):
            with check.assertRaisesRegex(dist.DistBackendError, "(?s)17.*23|23.*17"):
                dist.all_reduce(torch.ones(17 + 6 * rank))
        run(2, body)

    def test_a_timeout_and_ctrl_c(self):
        gate, opener = os.pipe()

        def body(rank):
            groups = [dist.new_group() for _ in "abc"]
            if rank:
                return os.read(gate, 1)
            groups[0].set_timeout(harness.timedelta(seconds=0.1))
            with check.assertRaisesRegex(dist.DistBackendError, "time"):
                dist.barrier(groups[0])
            for wait in (lambda: dist.barrier(groups[1]),
                         lambda: dist.recv(torch.ones(1), 1, groups[2])):
                with check.assertRaises(KeyboardInterrupt):
                    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                    wait()
            os.write(opener, b"x")
        run(2, body)

    def test_a_mixture_is_refused(self):
        with self.assertRaisesRegex(ValueError, r'new_group\(backend="sluice"\)'):
            dist.init_process_group("cpu:sluice,cuda:nccl", store=dist.HashStore(), rank=0,
                                    world_size=1)

    def test_two_jobs_never_meet(self):
        def job(value):
            def body(rank):
                for _ in range(100):
                    total = torch.tensor([value])
                    dist.all_reduce(total)
                    assert total.item() == 2 * value
            return harness.start(2, body)
        self.assertEqual([0] * 4, harness.statuses(job(1) + job(5)))

    def test_torchrun_restarts_the_job(self):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
            print(SCRIPT, file=script, flush=True)
            out = subprocess.check_output(
                [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2",
                 "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1",
                 "--max-restarts=1", script.name], text=True)
        self.assertEqual("attempt 1 gave 2.0\n" * 2, out)


def on_hosts(hosts):
    """Each rank enters the network namespace of its host, and gloo uses the link there."""
    def enter(rank):
        with open(hosts[rank]) as namespace:
            assert not ctypes.CDLL(None).setns(namespace.fileno(), 0)

    def body(rank):
        assert isinstance(dist.group.WORLD, SpanningGroup)
        assert dist.group.WORLD.place == (2, rank % 2)
        compare_with_gloo(rank, 4, False)
        value = torch.full((2, 300000), 1.0 + rank).t()
        dist.all_reduce(value, Op.AVG)
        assert value.eq(2).all()
        train_as_gloo("ddp")(rank)
    run(len(hosts), body, before=enter)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--hosts"]:
        on_hosts(sys.argv[2:])
    else:
        harness.main()
