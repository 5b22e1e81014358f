# SPDX-License-Identifier: GPL-2.0-only
obj-m := sluice.o
sluice-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/kmod/*.c)))
ccflags-y := -I$(src)/kmod -Werror
