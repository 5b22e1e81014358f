# SPDX-License-Identifier: MIT

BENCH_scale = $(BENCH_allreduce) $(BENCH_train)
PACKAGES_bench-scale = $(PACKAGES_bench-allreduce) $(PACKAGES_bench-train)
