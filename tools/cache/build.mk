# SPDX-License-Identifier: MIT

PACKAGES_build += libhwloc-dev

$(B)/libexec/sluice-cache: private PKGS += hwloc
$(B)/obj/tools/cache/%: PKGS += hwloc

# The loops must run as they are written, whatever CFLAGS says: -O3 would interchange them.
$(B)/obj/tools/cache/kernels.o: FLAGS += -O2 -fno-tree-vectorize -falign-loops=64
$(B)/obj/tools/cache/vectors.o: FLAGS += -O2 -ffp-contract=fast
