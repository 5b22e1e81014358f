# SPDX-License-Identifier: MIT

BENCH_pool := $(B)/tests/bench/pool/calls
PACKAGES_bench-pool := parallel
