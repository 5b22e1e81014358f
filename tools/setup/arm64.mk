# SPDX-License-Identifier: MIT
# With SLUICE_ARCH=arm64, everything is cross-compiled for the arm64 VM and for qemu-user.

PACKAGES_arm64 := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user

ifeq ($(SLUICE_ARCH),arm64)
SYSROOT := $(shell tools/setup/packages $(PACKAGES_arm64) && tools/setup/arm64-root)
CROSS_KBUILD := ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
AR := aarch64-linux-gnu-ar
# Return addresses are signed, as on newer distributions.
CFLAGS += -mbranch-protection=standard
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config
endif

.PHONY: arm64-guest
arm64-guest: $(B)/sluice.ko $(B)/sluice $$(addprefix $(B)/libexec/sluice-,$$(LIBEXEC))
