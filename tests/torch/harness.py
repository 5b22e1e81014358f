# SPDX-License-Identifier: MIT
"""Runs a function in several ranks, which are forked so that PyTorch is imported only once."""

import os
import sys
import tempfile
import traceback
from datetime import timedelta

sys.path.insert(0, "tests")
from python import harness  # noqa: E402

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

import sluice.torch  # noqa: E402, F401

LONG, main = harness.LONG, harness.main
torch.set_num_threads(1)


def start(size, function, timeout=LONG, before=None):
    store = tempfile.mktemp()
    pids = []
    for rank in range(size):
        if pid := os.fork():
            pids.append(pid)
            continue
        try:
            before and before(rank)
            dist.init_process_group("sluice", init_method=f"file://{store}", rank=rank,
                                    world_size=size, timeout=timedelta(seconds=timeout))
            function(rank)
            dist.destroy_process_group()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return pids


def statuses(pids):
    return [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]


def run(size, function, **options):
    assert statuses(start(size, function, **options)) == [0] * size
