# SPDX-License-Identifier: MIT

BENCH_torch := python
