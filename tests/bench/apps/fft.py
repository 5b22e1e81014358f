# SPDX-License-Identifier: MIT
"""Diffusion in a periodic cube by mpi4py-fft: each step transforms the field and brings it back."""
import numpy
from mpi4py import MPI
from mpi4py_fft import PFFT

SIDE, STEPS = 64, 1500

fft = PFFT(MPI.COMM_WORLD, (SIDE,) * 3, dtype=float, planner_effort="FFTW_ESTIMATE")
field = numpy.random.default_rng(MPI.COMM_WORLD.rank).random(fft.shape(False))
parts = (numpy.fft.fftfreq(SIDE)[part] for part in fft.local_slice(True))
waves = numpy.meshgrid(*parts, indexing="ij")
damping = numpy.exp(-0.01 * sum(wave**2 for wave in waves))
for _ in range(STEPS):
    spectrum = fft.forward(field)
    spectrum *= damping
    field = fft.backward(spectrum)
variance = MPI.COMM_WORLD.allreduce(field.var())
if MPI.COMM_WORLD.rank == 0:
    print(f"result {variance:.12g}")
