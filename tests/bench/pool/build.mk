# SPDX-License-Identifier: MIT

BENCH_pool := $(B)/tests/bench/pool/calls
