# SPDX-License-Identifier: MIT
# The tests that the plan names, built again by a make of their own.

PACKAGES_arm64 := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
ARM64_TESTS := $(sort $(shell grep -oE '\w+/\w+_test' tests/arm64/plan))
TEST_PROGRAMS += arm64-tests

.PHONY: arm64-tests
arm64-tests: | need-arm64 need-build need-test $(B)/linux
	+$(Q)root=$$(tests/arm64/sysroot) && $(MAKE) B=$(B)/arm64 CC=aarch64-linux-gnu-gcc \
		AR=aarch64-linux-gnu-ar CFLAGS='-O2 -g' CPPFLAGS="-isystem $$root/usr/include" \
		LDFLAGS="-static -L$$root/usr/lib/aarch64-linux-gnu" \
		$(ARM64_TESTS:%=$(B)/arm64/tests/%)
