# SPDX-License-Identifier: MIT

PACKAGES_build += libcsv-dev

# Fusing a multiply and an add only where the CPU can would let the workers' weights drift apart.
$(B)/obj/tools/labs/train/%: FLAGS += -O3 -ffp-contract=off -fno-math-errno
$(B)/libexec/sluice-train: private LIBS += -lcsv
