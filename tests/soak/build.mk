# SPDX-License-Identifier: MIT

$(addprefix $(B)/tests/soak/,random_test rounds_test failure_test): \
	$(call objects,$(wildcard tests/soak/chaos*.c))

# `make soak` runs these, the longest first. A higher SOAK makes the tests that scale run longer.
SOAKS := debug packages arm64 6.1 backports rt fuzz module old address thread user
SOAK ?= 40
.PHONY: soak $(SOAKS:%=soak-%) module-tests sanitized

soak: tests
	$(Q)MAKE='$(MAKE)' B=$(B) tests/soak/run $(SOAKS)

soak-module: tests
	$(Q)SLUICE_CPUS=4 SLUICE_SOAK=$(SOAK) tests/run soak

soak-debug soak-backports soak-6.1: soak-%: tests
	$(Q)SLUICE_KERNEL=$* tests/run --vm

# The module's own suites, and the tracer's.
MODULE_SUITES := chan wait queue soak trace coll/offload_test coll/loops_test
module-tests: arm64-guest $$(EXAMPLES) $$(filter $(foreach suite,$(MODULE_SUITES),$(B)/tests/$(suite) \
	$(B)/tests/$(suite)/%),$$(TEST_PROGRAMS))

soak-rt: tests
	$(Q)SLUICE_KERNEL=rt tests/run --vm queue/kernel_test chan/device_test trace

soak-arm64: | $(B)/linux
	$(Q)SLUICE_ARCH=arm64 $(MAKE) B=$(B)/arm64 module-tests
	$(Q)export SLUICE_ARCH=arm64 B=$(B)/arm64; failed=; tests/run --pmu || failed=1; \
		for kernel in stock 16k; do \
			SLUICE_KERNEL=$$kernel tests/run --vm $(MODULE_SUITES) || failed=1; \
		done; [ -z $$failed ]

soak-packages: | $(B)/linux
	$(Q)tests/install/from-clone

soak-user: | $(B)/linux need-mpi
	$(Q)tests/install/without_root.sh

soak-old: tests
	$(Q)tests/install/old_system.sh

# Each of the rest has a build folder of its own.
PACKAGES_fuzz := clang libclang-rt-dev
SANITIZE_address := address,undefined
SANITIZE_thread := thread
sanitize = -O1 -g -fno-omit-frame-pointer -fno-sanitize-recover=all -fsanitize=$1

soak-fuzz: | $(B)/linux need-fuzz
	$(Q)$(MAKE) B=$(B)/fuzz CC=clang WARNINGS=-w \
		CFLAGS='$(call sanitize,$(SANITIZE_address)) -fsanitize=fuzzer-no-link' fuzzers
	$(Q)tests/fuzz/run

sanitized: $$(filter-out %.ko %-asan arm64-tests %/root $(B)/tests/mpi/% $(B)/tests/soak/%, \
	$$(ALL) $$(LIBRARIES) $$(TEST_PROGRAMS))

soak-address soak-thread: soak-%:
	$(Q)$(MAKE) B=$(B)/$* STATIC= WARNINGS=-w CFLAGS='$(call sanitize,$(SANITIZE_$*))' sanitized
	$(Q)B=$(B)/$* tests/soak/sanitize $*
