# SPDX-License-Identifier: MIT
BENCH_task := $(B)/tests/bench/task/empty
PACKAGES_bench-task := task-spooler
