# SPDX-License-Identifier: MIT
#
# Open MPI and the MPICH family are two ABIs, so whatever includes <mpi.h> is built twice:
# X.o for Open MPI and X-mpich.o for MPICH.

PACKAGES_mpi := libopenmpi-dev libmpich-dev
MPI_FAMILIES := openmpi mpich
MPI_SOURCES := $(wildcard user/mpi/*.c)

# $(call mpi_flags,FAMILY,cflags or libs) asks once, and only after the packages are installed.
mpi_flags = $(or $(MPI_$1_$2),$(eval MPI_$1_$2 := $(shell user/mpi/flags $1 $2))$(MPI_$1_$2))
mpi_family = $(if $(filter %-mpich %-mpich.o,$@),mpich,openmpi)
mpi_cflags = $(call mpi_flags,$(mpi_family),cflags)
mpi_libs = $(call mpi_flags,$(mpi_family),libs)

ALL += $(MPI_FAMILIES:%=$(B)/libsluice-%.so)
ifdef AS_USER
LIBRARIES += $(foreach m,$(MPI_FAMILIES),$(if $(call mpi_flags,$m,cflags),$(B)/libsluice-$m.so))
endif

$(B)/obj/%-mpich.o: %.c | need-build need-mpi
	$(call say,CC,'$< (MPICH)')
	$(Q)$(CC) $(compile_flags) -MMD -MP -c -o $@ $<

$(B)/obj/user/mpi/%: FLAGS += $(mpi_cflags)
$(call objects,$(MPI_SOURCES)): | need-mpi

# `sluice mpi` looks in libexec.
define link_drop_in
$(link)
$(Q)mkdir -p $(B)/libexec && ln -sf ../$(@F) $(B)/libexec/
endef

# Each is one file that needs no libsluice.so, and exports none of its names.
$(B)/libsluice-%.so: private LINK := -shared -Wl,--exclude-libs,ALL,-z,nodelete,-z,lazy
$(B)/libsluice-openmpi.so: private LIBS += $(call mpi_flags,openmpi,libs)
$(B)/libsluice-openmpi.so: $(call objects,$(MPI_SOURCES)) $(B)/libsluice.a
	$(link_drop_in)

# library.c says why this one is linked to no MPI.
$(B)/libsluice-mpich.so: $(MPI_SOURCES:%.c=$(B)/obj/%-mpich.o) $(B)/libsluice.a
	$(link_drop_in)
