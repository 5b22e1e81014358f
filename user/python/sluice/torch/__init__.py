# SPDX-License-Identifier: MIT
"""After this import, torch.distributed.init_process_group("sluice") uses shared memory."""

import os
import secrets
import sys
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from .._sluice import GroupHandle, announce, probe
from .local import LocalGroup
from .spanning import SpanningGroup

MAX_RANKS = 256


def _refuse_a_mixture() -> None:
    """PyTorch would silently use this for every device. Only its frame has the string."""
    config = sys._getframe(2).f_locals.get("backend_config")
    if config and set(config.get_device_backend_map().values()) != {"sluice"}:
        raise ValueError(f'sluice cannot be mixed with other backends, as in "{config}": make the '
                         'default group with those, and then new_group(backend="sluice")')


def _find_machines(store: Any, name: str, rank: int, size: int) -> list[list[int]]:
    """The ranks that share memory with each other. Each tries to reach the ones before it."""
    fd = announce(f"{name}.{rank}")
    try:
        store.set(f"announced/{rank}", "")
        store.wait([f"announced/{other}" for other in range(rank + 1)])
        first = next((other for other in range(rank) if probe(f"{name}.{other}")), rank)
        store.set(f"first/{rank}", str(first))
        firsts = [int(store.get(f"first/{other}")) for other in range(size)]
    finally:
        os.close(fd)
    machines: dict[int, list[int]] = {}
    for other, first in enumerate(firsts):
        machines.setdefault(first, []).append(other)
    return [ranks[start:start + MAX_RANKS] for ranks in machines.values()
            for start in range(0, len(ranks), MAX_RANKS)]


def _create(store: Any, rank: int, size: int, timeout: timedelta) -> Any:
    _refuse_a_mixture()
    # torchrun keeps its store over a restart, and so does a program that makes its group again.
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    store = dist.PrefixStore(f"sluice/{attempt}/", store)
    store = dist.PrefixStore(f"{(store.add('arrivals', 1) - 1) // size}/", store)
    if rank == 0:
        store.set("name", "torch-" + secrets.token_hex(16))
    name = store.get("name").decode()

    machines = _find_machines(store, name, rank, size)
    machine = next(index for index, ranks in enumerate(machines) if rank in ranks)
    handle = GroupHandle()
    handle.join(f"{name}-{machine}", len(machines[machine]), machines[machine].index(rank),
                timeout.total_seconds(), False)
    if len(machines) == 1:
        return LocalGroup(store, rank, size, timeout, handle)
    return SpanningGroup(store, rank, size, timeout, handle, [m[0] for m in machines], machine)


dist.Backend.register_backend("sluice", _create, devices=["cpu"])
