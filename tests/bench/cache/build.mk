# SPDX-License-Identifier: MIT

PACKAGES_bench-cache := libopenblas-dev valgrind
BENCH_cache := $(B)/tests/bench/cache/openblas

$(B)/obj/tests/bench/cache/% $(BENCH_cache): private PKGS += openblas
$(B)/obj/tests/bench/cache/openblas.o: | need-bench-cache
NO_TIDY += tests/bench/cache/openblas.c
