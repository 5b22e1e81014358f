# SPDX-License-Identifier: MIT

$(addprefix $(B)/tests/soak/,random_test rounds_test failure_test): \
	$(call objects,$(wildcard tests/soak/chaos*.c))

# `make soak` runs each of these in turn. A higher SOAK makes the tests that scale run longer.
SOAKS := module debug backports packages user address thread fuzz
SOAK ?= 40
.PHONY: soak $(SOAKS:%=soak-%) sanitized

soak:
	$(Q)$(MAKE) tests
	$(Q)failed=; for name in $(SOAKS); do $(MAKE) soak-$$name || failed="$$failed $$name"; done; \
		[ -z "$$failed" ] || { echo "failed:$$failed" >&2; false; }

soak-module: tests
	$(Q)SLUICE_CPUS=4 SLUICE_SOAK=$(SOAK) tests/run soak

soak-debug soak-backports: soak-%: tests
	$(Q)SLUICE_KERNEL=$* tests/run --vm

soak-packages: | $(B)/linux
	$(Q)tests/install/from-clone

soak-user: | $(B)/linux need-mpi
	$(Q)tests/install/without_root.sh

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
