# SPDX-License-Identifier: MIT
"""Collectives from mpi4py, on buffers and on pickled objects."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
values = array("d", [world.rank + i for i in range(10000)])
world.Allreduce(MPI.IN_PLACE, values, MPI.MAX)
assert values == array("d", [world.size - 1 + i for i in range(10000)])
assert world.allgather(world.rank) == list(range(world.size))
assert world.bcast("x" * 100000 if world.rank == 0 else None) == "x" * 100000
assert world.allreduce(1) == world.size
