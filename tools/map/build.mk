# SPDX-License-Identifier: MIT

# Under mpirun, the static command hands over to this twin, which can load MPI.
ALL += $(B)/libexec/sluice-map

# That leaves the static one no use for dlopen(), of which the linker would warn.
$(B)/sluice: private LIBS += $(if $(STATIC),-Xlinker --wrap=dlopen -Xlinker --defsym=__wrap_dlopen=abort)
