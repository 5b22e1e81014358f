# SPDX-License-Identifier: MIT

PACKAGES_build += libhwloc-dev libcsv-dev

$(B)/libexec/sluice-cache: private PKGS += hwloc
$(B)/libexec/sluice-cache: private LIBS += -lcsv
$(B)/libexec/sluice-cache: $(call objects,$(call sources,tools/labs/sim))
$(B)/obj/tools/labs/cache/% $(B)/obj/tools/labs/sim/%: PKGS += hwloc

# The loops must run as they are written, whatever CFLAGS says: -O3 would interchange them.
$(B)/obj/tools/labs/cache/kernels.o: FLAGS += -O2 -fno-tree-vectorize -falign-loops=64
$(B)/obj/tools/labs/cache/vectors.o: FLAGS += -O2 -ffp-contract=fast
