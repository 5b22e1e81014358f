# SPDX-License-Identifier: MIT

PACKAGES_test += valgrind libxml2-utils binutils time
TEST_PROGRAMS += $(B)/tests/cache/neighbours

SIM_READER := $(addprefix tools/labs/sim/,trace.c format.c csv.c scan.c)
SIM_MACHINE := $(addprefix tools/labs/sim/,machine.c coherence.c sharing.c level.c store.c \
	timeline.c)

FUZZ_cache_trace := $(SIM_READER)
FUZZ_cache_geometry := tools/labs/sim/geometry.c tools/common/text.c tools/common/command.c

$(B)/obj/tests/cache/% $(B)/obj/tests/fuzz/cache_%: PKGS += glib-2.0
$(B)/tests/cache/%: private PKGS += glib-2.0

$(B)/tests/cache/plot_test: private LIBS += $(B)/libsluice.a $(COMMON_LIBS)
$(B)/tests/cache/plot_test: $$(COMMON)
$(B)/tests/cache/curve_test: $(call objects,tools/labs/cache/curve.c)
$(B)/tests/cache/kernels_test: $(call objects,tools/labs/cache/kernels.c tools/labs/cache/vectors.c)
$(B)/tests/cache/trace_test: private LIBS += -lcsv
$(B)/tests/cache/trace_test: $(call objects,$(SIM_READER))
$(B)/tests/cache/model_test: $(call objects,$(SIM_MACHINE))
