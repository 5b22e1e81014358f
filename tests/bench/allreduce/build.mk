# SPDX-License-Identifier: MIT

ALLREDUCE_PEERS := $(addprefix $(B)/tests/bench/allreduce/,versus versus-mpich)
ALLREDUCE_TOOLS := $(addprefix $(B)/tests/bench/allreduce/,types draw)
BENCH_allreduce := $(ALLREDUCE_PEERS) $(ALLREDUCE_TOOLS) $(B)/tests/mpi/yield.so $(B)/tests/bench/allreduce/lines
PACKAGES_bench-allreduce := openmpi-bin mpich

$(B)/obj/tests/bench/allreduce/%: PKGS += glib-2.0
$(B)/obj/tests/bench/allreduce/versus%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/bench/allreduce/versus.o: | need-mpi
$(ALLREDUCE_PEERS): $(call objects,tools/common/spread.c)
$(ALLREDUCE_PEERS): private LIBS += $(mpi_libs)

$(ALLREDUCE_TOOLS): private PKGS += glib-2.0
$(ALLREDUCE_TOOLS): private LIBS += $(B)/libsluice.a $(COMMON_LIBS)
$(ALLREDUCE_TOOLS): $(B)/obj/tools/common.a
$(B)/tests/bench/allreduce/types: $(call objects,$(wildcard tools/bench/allreduce_*.c))
