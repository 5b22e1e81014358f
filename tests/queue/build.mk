# SPDX-License-Identifier: MIT
$(B)/tests/queue/runner_test: $(B)/obj/tools/common/runner.o
FUZZ_task_bytes := $(call sources,user/queue user/os)
