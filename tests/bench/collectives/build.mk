# SPDX-License-Identifier: MIT

PATTERNS := $(addprefix $(B)/tests/bench/collectives/,patterns patterns-mpich)
BENCH_collectives = $(PATTERNS) $(ALLREDUCE_PEERS) $(B)/tests/mpi/yield.so
PACKAGES_bench-collectives := openmpi-bin mpich

$(B)/obj/tests/bench/collectives/%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/bench/collectives/patterns.o: | need-mpi
$(PATTERNS): private LIBS += $(mpi_libs)
