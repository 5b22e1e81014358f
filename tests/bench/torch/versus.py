# SPDX-License-Identifier: MIT
"""Times each case on sluice and on gloo in turns, in the same ranks, and prints rows."""

import os
import re
import statistics
import subprocess
import tempfile
import time

import torch
import torch.distributed as dist
from torch import nn

import sluice.torch  # noqa: F401

ROUNDS = int(os.environ.get("ROUNDS", 3))
CALLS_TURN, PROGRAM_TURN = 0.02, 0.15  # in seconds
SIZES = [8, 4 << 10, 256 << 10, 4 << 20]
THREADS = torch.get_num_threads()


def all_reduce(dtype):
    def case(group, size):
        tensor = torch.ones(size // dtype.itemsize, dtype=dtype)
        dist.all_reduce(tensor, group=group)
        assert tensor[-1] == group.size()
        tensor.zero_()  # so that the sums stay finite
        return lambda: dist.all_reduce(tensor, group=group)
    return case


def other(name):
    def case(group, size):
        rank, ranks = group.rank(), group.size()
        block, whole = torch.zeros(size // 4), torch.zeros(size // 4 * ranks)
        second, parts = whole.clone(), None if rank else list(whole.chunk(ranks))

        def exchange():
            for step in (dist.send, dist.recv)[::1 - rank % 2 * 2]:
                step(block, rank ^ 1, group)

        return {
            "broadcast": lambda: dist.broadcast(block, 0, group),
            "reduce": lambda: dist.reduce(block, 0, group=group),
            "all_gather": lambda: dist.all_gather_into_tensor(whole, block, group),
            "reduce_scatter": lambda: dist.reduce_scatter_tensor(block, whole, group=group),
            "all_to_all": lambda: dist.all_to_all_single(whole, second, group=group),
            "gather": lambda: dist.gather(block, parts, 0, group),
            "scatter": lambda: dist.scatter(block, parts, 0, group),
            "send and recv": exchange,
        }[name]
    return case


def training(make, *shape):
    def case(group, _):
        torch.manual_seed(0)
        model = nn.parallel.DistributedDataParallel(make(), process_group=group)
        optimizer, batch = torch.optim.SGD(model.parameters(), 0.001), torch.randn(shape)

        def step():
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        step()  # The next one rebuilds the buckets.
        return step
    return case


def decoding(group, _):
    """Twelve layers of width 512, each with two matrices that are split among the ranks."""
    part = 1024 // group.size()
    layers = [(torch.randn(512, part) / 30, torch.randn(part, 512) / 30) for _ in range(24)]

    def token():
        state = torch.ones(1, 512)
        for up, down in layers:
            state = (state @ up).relu_() @ down
            dist.all_reduce(state, group=group)
    return token


def mlp():
    return nn.Sequential(*(part for _ in range(4) for part in (nn.Linear(256, 256), nn.ReLU())))


def transformer():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(128, 4, 512, 0, batch_first=True), 2)


def convolutions():
    return nn.Sequential(*(nn.Conv2d(16, 16, 3, padding=1) for _ in range(4)))


def seconds_each(function, times):
    dist.barrier()
    start = time.perf_counter()
    for _ in range(times):
        function()
    taken = torch.tensor([time.perf_counter() - start])
    dist.all_reduce(taken, dist.ReduceOp.MAX)
    return taken.item() / times


def measure(case, size, groups, seconds):
    """Returns our median, gloo's, the median ratio, and the ratio to gloo's best round."""
    functions = [case(group, size) for group in groups]
    times = [max(1, min(2000, int(seconds / seconds_each(each, 2)))) for each in functions]
    ours, theirs = zip(*([seconds_each(*turn) for turn in zip(functions, times)]
                         for _ in range(ROUNDS)))
    median = statistics.median
    return (median(ours), median(theirs), median(b / a for a, b in zip(ours, theirs)),
            min(theirs) / median(ours))


def row(name, figures, target):
    if not dist.get_rank():
        print(f"{name}\tgloo (its best round: {figures[3]:.2f}x)\t{figures[0] * 1e6:.4g}\t"
              f"{figures[1] * 1e6:.4g}\tus\t{figures[2]:.2f}\t{target}", flush=True)


def run_cases(ranks):
    gloo = dist.new_group(backend="gloo")
    both = dist.group.WORLD, gloo
    alone = [dist.new_group([rank]) for rank in range(ranks)][dist.get_rank()]

    def wanted(name):
        return re.search(os.environ.get("CASES", ""), name)

    def sweep(name, case, sizes, mean, least):
        name = f"{name}, {ranks} ranks"
        if wanted(name):
            figures = {size: measure(case, size, both, CALLS_TURN) for size in sizes}
            means = [statistics.geometric_mean(column) for column in zip(*figures.values())]
            row(f"{name}, mean", means, mean)
            worst = min(figures, key=lambda size: figures[size][2])
            row(f"{name}, worst size: {worst} B", figures[worst], least)

    def program(name, case, target, threads=1, busy=False):
        name = f"{name}, {ranks} ranks, threads: {threads}" + ", beside a busy process" * busy
        if wanted(name):
            torch.set_num_threads(threads)
            other = busy and not dist.get_rank() and subprocess.Popen(["sha1sum", "/dev/zero"])
            try:
                row(name, measure(case, 0, both, PROGRAM_TURN), target)
                # The most that any backend could gain.
                if target > 1 and case is not decoding:
                    row(f"{name}, with no exchange",
                        measure(case, 0, (alone, gloo), PROGRAM_TURN), "-")
            finally:
                other and (other.kill(), other.wait())

    for dtype in torch.float32, torch.bfloat16:
        sweep(f"all_reduce of {str(dtype)[6:]}", all_reduce(dtype), [*SIZES, 64 << 20], 30, 4)
    for name in ("broadcast", "reduce", "all_gather", "reduce_scatter", "all_to_all", "gather",
                 "scatter", "send and recv"):
        sweep(name, other(name), SIZES, 10, 2)
    for name, case, target in [("an MLP's step", training(mlp, 32, 256), 2),
                               ("a transformer's step", training(transformer, 4, 16, 128), 2),
                               ("a decoded token", decoding, 2),
                               ("convolutions", training(convolutions, 8, 16, 64, 64), 1)]:
        program(name, case, target)
        program(name, case, 1, THREADS)
        program(name, case, 1, busy=True)


def main():
    torch.set_num_threads(1)
    for ranks in map(int, os.environ.get("RANKS", "2 4").split()):
        with tempfile.TemporaryDirectory() as folder:
            for rank in range(ranks):
                if not os.fork():
                    dist.init_process_group("sluice", f"file://{folder}/store", rank=rank,
                                            world_size=ranks)
                    run_cases(ranks)
                    dist.barrier()
                    os._exit(0)
            assert not any([os.wait()[1] for _ in range(ranks)])


if __name__ == "__main__":
    main()
