# SPDX-License-Identifier: MIT
BENCH_device := $(B)/tests/bench/device/flow
