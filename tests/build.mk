# SPDX-License-Identifier: MIT

# tests/SUITE/X_test.c is a test. A suite adds its other programs to TEST_PROGRAMS, and a
# benchmark its own to BENCH_NAME, with its peers in PACKAGES_bench-NAME and need-bench-NAME.
# tests/PATH.c builds as $(B)/tests/PATH.
TEST_PROGRAMS := $(patsubst %.c,$(B)/%,$(wildcard tests/*/*_test.c))
BENCHMARKS := $(patsubst tests/bench/%/run,%,$(wildcard tests/bench/*/run))

$(B)/obj/tests/%: INCLUDES += -Itests -Iuser -Ikmod -Itools \
	-isystem $(B)/linux/tools/testing/selftests
$(B)/obj/tests/%: FLAGS += -Wno-missing-prototypes -Wno-sign-compare -Wno-missing-field-initializers

$(B)/linux: | need-test
	$(Q)mkdir -p $(B) && source=$$(tools/setup/kernel source) && ln -sfn "$$source" $@

$(call objects,$(filter-out tests/bench/%,$(call sources,tests))): | $(B)/linux

$(B)/tests/%: $(B)/obj/tests/%.o $(B)/libsluice.a
	$(link)

.PHONY: tests test bench
tests: all $$(TEST_PROGRAMS) | need-test $(B)/linux

test: tests
	$(Q)tests/run

# Everything is built before anything is timed, and one benchmark runs at a time.
bench: $(BENCHMARKS:%=bench-programs-%)
	$(Q)tests/bench/run $(BENCHMARKS)

bench-programs-%: all $$(BENCH_$$*) need-bench need-bench-% FORCE
	@:

$(BENCHMARKS:%=bench-%): bench-%: bench-programs-%
	$(Q)tests/bench/run $*
