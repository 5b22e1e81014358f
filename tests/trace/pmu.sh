#!/bin/bash
# SPDX-License-Identifier: MIT
# CPUs with two kinds of core, played by mock_pmu.so and a folder in place of the kernel's PMUs.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

# hybrid [VARIABLE=VALUE...] COMMAND...
hybrid() {
	mkdir -p pmus/cpu_{core,atom}
	touch pmus/cpu_{core,atom}/cpus
	echo 4 >pmus/cpu_core/type
	echo 10 >pmus/cpu_atom/type
	unshare --mount sh -c 'mount --bind pmus /sys/bus/event_source/devices && exec env "$@"' - \
		LD_PRELOAD="$build/tests/trace/mock_pmu.so" \
		ASAN_OPTIONS="${ASAN_OPTIONS-}:verify_asan_link_order=0" "$@"
}

need_mounts() {
	need_tracing
	unshare --mount true || skip 'there are no mount namespaces here'
}

test_an_event_that_one_cpu_lacks() {
	need_mounts
	(($(getconf _NPROCESSORS_ONLN) > 1)) || skip 'there is one CPU'
	exits 0 hybrid MOCK_PMU_LACKING=1 sluice trace record -o t.pftrace --counters cycles -- \
		taskset -c 0 "$workload" spin 0.01
	matches "$err" 'CPUs 1 cannot count cycles'
	report
	holds '.threads[0].cycles > 0'
}

test_every_kind_of_core_is_counted() {
	local type

	need_mounts
	for type in 4 10; do
		exits 0 hybrid MOCK_PMU_TYPE=$type sluice cache matmul -n 32 --counters cache-misses
		[[ $out != *'Not counted'* ]] || fail "$out"
	done
	[[ $(uname -m) != x86_64 ]] || matches "$out" 'cache-misses are misses of the (last-level|L2) cache'
}

test_a_pmu_that_lacks_the_event() {
	need_mounts
	exits 1 hybrid MOCK_PMU_LACKING=-1 sluice cache matmul -n 32 --counters cache-misses
	matches "$err" 'though there is one'
}

run_tests
