# SPDX-License-Identifier: MIT
# What differs in the builds for soak-address and soak-thread.

ifneq ($(filter sanitized,$(MAKECMDGOALS)),)
# A child runs on its parent's stack until it executes, and would leave its frames' marks there.
$(B)/obj/tools/common/spawn.o: FLAGS += --param asan-stack=0

# Programs that are only measured: a sanitizer would add threads and faults, and refuse Valgrind.
MEASURED := tests/cache/neighbours tests/trace/workload
$(MEASURED:%=$(B)/%) $(MEASURED:%=$(B)/obj/%.o): private override CFLAGS := -O2 -g
endif
