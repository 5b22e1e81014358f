# SPDX-License-Identifier: MIT
PACKAGES_bench-co := golang-go
BENCH_co := $(B)/tests/bench/co/ours
