# SPDX-License-Identifier: MIT

PACKAGES_test += openmpi-bin mpich gfortran python3-mpi4py hpcc
MPI_CLIENTS := $(addprefix $(B)/tests/mpi/,client client-mpich)
TEST_PROGRAMS += $(MPI_CLIENTS) $(addprefix $(B)/tests/mpi/,late client-mpich.so yield.so \
	fortran-openmpi fortran-mpich)

$(B)/obj/tests/mpi/%: FLAGS += -fPIC
$(B)/obj/tests/mpi/client%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/mpi/client.o: | need-mpi
$(MPI_CLIENTS): private LIBS += $(mpi_libs)

$(B)/tests/mpi/client-mpich.so: private LIBS += $(call mpi_flags,mpich,libs)
$(B)/tests/mpi/%.so: private LINK := -shared
$(B)/tests/mpi/%.so: $(B)/obj/tests/mpi/%.o
	$(link)

$(B)/tests/mpi/fortran-%: tests/mpi/client.f90 | need-mpi need-test
	$(call say,FC)
	$(Q)mpifort.$* -o $@ $<
