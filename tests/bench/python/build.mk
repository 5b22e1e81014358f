# SPDX-License-Identifier: MIT

BENCH_python := python
PACKAGES_bench-python := python3-numpy python3-zmq
