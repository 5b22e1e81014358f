# SPDX-License-Identifier: MIT

BENCH_hosts := $(B)/tests/bench/allreduce/versus $(B)/tests/bench/allreduce/versus-mpich \
	$(B)/tests/mpi/yield.so
PACKAGES_bench-hosts = $(PACKAGES_hosts)
