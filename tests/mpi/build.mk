# SPDX-License-Identifier: MIT

PACKAGES_test += openmpi-bin mpich gfortran python3-mpi4py hpcc
MPI_CLIENTS := $(addprefix $(B)/tests/mpi/,client client-mpich moves moves-mpich)
TEST_PROGRAMS += $(MPI_CLIENTS) $(addprefix $(B)/tests/mpi/,late client.so client-mpich.so \
	yield.so stubs.so fortran-openmpi fortran-mpich)

$(B)/obj/tests/mpi/%: FLAGS += -fPIC
$(B)/obj/tests/mpi/client%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/mpi/moves%: FLAGS += $(mpi_cflags)
$(B)/obj/tests/mpi/client.o $(B)/obj/tests/mpi/moves.o: | need-mpi
$(MPI_CLIENTS) $(B)/tests/mpi/client.so: private LIBS += $(mpi_libs)

$(B)/tests/mpi/client-mpich.so: private LIBS += $(call mpi_flags,mpich,libs)
$(B)/tests/mpi/%.so: private LINK := -shared
$(B)/tests/mpi/%.so: $(B)/obj/tests/mpi/%.o
	$(link)

$(B)/tests/mpi/fortran-%: tests/mpi/client.f90 | need-mpi need-test
	$(call say,FC)
	$(Q)mpifort.$* -o $@ $<

# The MPIs that Debian lacks, from conda-forge. Tests and benchmarks use those that are installed.
.PHONY: other-mpis
other-mpis:
	tools/setup/conda openmpi5 'openmpi>=5'
	tools/setup/conda mpich5 'mpich>=5'
	$(if $(filter x86_64,$(shell uname -m)),tools/setup/conda impi impi_rt)

OPENMPI5 := $(shell tools/setup/conda openmpi5)
MPICH5 := $(shell tools/setup/conda mpich5)
# $(call other_builds,PROGRAM): its builds for those.
other_builds = $(if $(OPENMPI5),$1-openmpi5) $(if $(MPICH5),$1-mpich5 $1-abi)
# $(call compile_for,FOLDER,FLAGS)
define compile_for
$(call say,CC)
$(Q)$(CC) -isystem $1/include -D_GNU_SOURCE -Itests $(CFLAGS) -o $@ $< $2 \
	-L$1/lib -Wl,-rpath,$1/lib -lm -pthread
endef

$(B)/tests/%-openmpi5: tests/%.c
	$(call compile_for,$(OPENMPI5),-lmpi)
$(B)/tests/%-openmpi5.so: tests/%.c
	$(call compile_for,$(OPENMPI5),-shared -fPIC -lmpi)
$(B)/tests/%-mpich5: tests/%.c
	$(call compile_for,$(MPICH5),-lmpi)
$(B)/tests/%-abi: tests/%.c
	$(call compile_for,$(MPICH5),-DMPI_ABI -lmpi_abi)
$(B)/tests/%-abi.so: tests/%.c
	$(call compile_for,$(MPICH5),-shared -fPIC -DMPI_ABI -lmpi_abi)

TEST_PROGRAMS += $(foreach p,client moves,$(call other_builds,$(B)/tests/mpi/$p)) \
	$(if $(OPENMPI5),$(B)/tests/mpi/client-openmpi5.so) $(if $(MPICH5),$(B)/tests/mpi/client-abi.so)
