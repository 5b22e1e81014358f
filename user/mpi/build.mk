# SPDX-License-Identifier: MIT
#
# The drop-in is built without any MPI. Programs that include <mpi.h>, such as its tests, are built
# for each ABI: X.o for Open MPI and X-mpich.o for MPICH.

DROP_IN := $(B)/libsluice-mpi.so
# Other names for it, which job scripts preload.
DROP_IN_LINKS := libsluice-openmpi.so libsluice-mpich.so
LIBRARIES += $(DROP_IN)
PACKAGES_mpi := libopenmpi-dev libmpich-dev

# $(call mpi_flags,FAMILY,cflags or libs) asks once, and only after the packages are installed.
mpi_flags = $(or $(MPI_$1_$2),$(eval MPI_$1_$2 := $(shell user/mpi/flags $1 $2))$(MPI_$1_$2))
mpi_family = $(if $(filter %-mpich %-mpich.o,$@),mpich,openmpi)
mpi_cflags = $(call mpi_flags,$(mpi_family),cflags)
mpi_libs = $(call mpi_flags,$(mpi_family),libs)

$(B)/obj/%-mpich.o: %.c $(RULES) | need-build need-mpi
	$(call say,CC,'$< (MPICH)')
	$(Q)$(CC) $(compile_flags) -MMD -MP -c -o $@ $<

# Vector loads of fields that were just stored one by one would stall every call.
$(B)/obj/user/mpi/%: FLAGS += -fno-tree-vectorize

# It needs only libc: it has the parts of libsluice that it uses, and those never reach io_uring.
# A pool has no MPI of its own and loads one, so the drop-in gets the run path of each mpicc.
# `sluice mpi` looks in libexec.
$(DROP_IN): private LINK := -shared -Wl,--version-script=user/mpi/exports.map,-z,nodelete
$(DROP_IN): private LIBS += $(call mpi_flags,openmpi,rpath) $(call mpi_flags,mpich,rpath)
$(DROP_IN): $(call objects,$(wildcard user/mpi/*.c user/*/no_uring.c)) $(B)/libsluice.a \
		user/mpi/exports.map
	$(link)
	$(Q)mkdir -p $(B)/libexec && ln -sf ../$(@F) $(B)/libexec/
	$(Q)for name in $(DROP_IN_LINKS); do ln -sf $(@F) $(B)/$$name; done

# checkpatch takes every macro for an expression or a statement, and these hold tables.
$(B)/obj/user/mpi/abi.%.style $(B)/obj/user/mpi/entries.%.style: checkpatch += \
	--ignore COMPLEX_MACRO,MACRO_ARG_UNUSED,TRAILING_SEMICOLON,MULTISTATEMENT_MACRO_USE_DO_WHILE
