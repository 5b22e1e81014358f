# SPDX-License-Identifier: MIT

PACKAGES_bench-apps := openmpi-bin quantum-espresso quantum-espresso-data python3-mpi4py-fft \
	python3-petsc4py lammps hpcc
