# SPDX-License-Identifier: MIT

PACKAGES_test += openmpi-bin mpich gfortran python3-mpi4py hpcc

$(B)/obj/tests/mpi/yield.o: FLAGS += -fPIC
$(B)/tests/mpi/yield.so: private LINK := -shared
$(B)/tests/mpi/yield.so: $(B)/obj/tests/mpi/yield.o
	$(link)
