# SPDX-License-Identifier: GPL-2.0-only
obj-m := sluice.o
sluice-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/kmod/*.c)))
ccflags-y := -I$(src)/kmod -Werror

# Only the reduction loops may use vector registers.
$(foreach loops,$(filter kmod/reduce_%,$(sluice-y)), \
	$(eval CFLAGS_$(loops) += $(CC_FLAGS_FPU)) $(eval CFLAGS_REMOVE_$(loops) += $(CC_FLAGS_NO_FPU)))
