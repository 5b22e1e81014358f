# SPDX-License-Identifier: MIT

BENCH_allreduce := $(B)/tests/bench/allreduce/versus $(B)/tests/bench/allreduce/versus-mpich
PACKAGES_bench-allreduce := openmpi-bin mpich

$(B)/obj/tests/bench/allreduce/versus%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/bench/allreduce/versus.o: | need-mpi
$(B)/tests/bench/allreduce/versus $(B)/tests/bench/allreduce/versus-mpich: private LIBS += $(mpi_libs)
