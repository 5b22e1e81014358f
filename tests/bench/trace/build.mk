# SPDX-License-Identifier: MIT
PACKAGES_bench-trace := linux-perf trace-cmd libbpf-tools util-linux
BENCH_trace := $(B)/tests/trace/service $(B)/tests/bench/trace/timing_bpf
$(B)/tests/bench/trace/timing_bpf: private PKGS += libbpf
