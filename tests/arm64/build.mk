# SPDX-License-Identifier: MIT
# The tests that the plan names, built again by a make of their own.

ARM64_TESTS := $(sort $(shell grep -oE '\w+/\w+_test' tests/arm64/plan))
TEST_PROGRAMS += arm64-tests

.PHONY: arm64-tests
arm64-tests: | need-arm64 need-build need-test $(B)/linux
	+$(Q)SLUICE_ARCH=arm64 $(MAKE) B=$(B)/arm64 $(ARM64_TESTS:%=$(B)/arm64/tests/%)
