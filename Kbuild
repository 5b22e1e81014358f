# SPDX-License-Identifier: GPL-2.0-only
obj-m := sluice.o
sluice-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/kmod/*.c $(src)/kmod/*/*.c)))
ccflags-y := -I$(src)/kmod -Wno-declaration-after-statement

# Only the reduction loops may use vector registers. Before 6.10, the kernel names no flags for it.
CC_FLAGS_FPU ?= $(if $(CONFIG_X86),-msse -msse2 -mhard-float)
CC_FLAGS_NO_FPU ?= -mgeneral-regs-only
$(foreach loops,$(filter kmod/queue/reduce_%,$(sluice-y)), \
	$(eval CFLAGS_$(loops) += $(CC_FLAGS_FPU) -DSLUICE_FPU_UNIT) \
	$(eval CFLAGS_REMOVE_$(loops) += $(CC_FLAGS_NO_FPU)))

# Each probe leaves a header that defines its HAVE_X, or is empty.
probes := $(shell sed -n 's/^.ifdef PROBE_\(.*\)/\1.probe/p' $(src)/kmod/probes.h)
objects := $(addprefix $(obj)/,$(sluice-y))
targets += $(probes)

quiet_cmd_probe = PROBE   $*
      cmd_probe = { echo '/* $(KERNELRELEASE) */'; \
	! $(CC) $(c_flags) -DPROBE_$* -fsyntax-only -xc $< 2>/dev/null || \
	echo '$(pound)define HAVE_$*'; rm -f $(depfile); } >$@

$(obj)/%.probe: $(src)/kmod/probes.h FORCE
	$(call if_changed,probe)

$(objects): $(addprefix $(obj)/,$(probes))
$(objects): private ccflags-y += $(probes:%=-include $(obj)/%) -include $(src)/kmod/compat.h
