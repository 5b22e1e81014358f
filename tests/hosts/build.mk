# SPDX-License-Identifier: MIT

PACKAGES_hosts := openmpi-bin mpich iproute2 procps vde-switch vde-wirefilter
PACKAGES_test += $(PACKAGES_hosts)

HOSTS_SUMS := $(B)/tests/hosts/sums $(B)/tests/hosts/sums-mpich
TEST_PROGRAMS += $(HOSTS_SUMS) $(B)/tests/mpi/yield.so

$(B)/obj/tests/hosts/sums%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/hosts/sums.o: | need-mpi
$(HOSTS_SUMS): private LIBS += $(mpi_libs)
