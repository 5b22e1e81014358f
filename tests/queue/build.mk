# SPDX-License-Identifier: MIT
$(B)/tests/queue/runner_test: $(B)/obj/tools/common/runner.o
