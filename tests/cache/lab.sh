#!/bin/bash
# SPDX-License-Identifier: MIT
# The experiments run and report. What they find depends on the machine's load, so the benchmark
# checks that.
. tests/lib.sh

need_two_cpus() {
	(($(nproc) > 1)) || skip 'one CPU'
}

test_all() {
	need_two_cpus
	sluice cache all --rounds 3 --max-size 2M -n 7,65 --json >all.json
	equal "$(jq -r '[.experiments[].experiment] | join(" ")' all.json)" \
		'matmul latency line assoc tlb paging locality false-sharing switch pipeline'
	jq -e 'all(.experiments[]; (.reading | test("^[A-Z].*[0-9].*\\.$")) and (.rows | length > 4)
		and all(.rows[]; .seconds > 0 and .spread >= 0))' all.json
	equal "$(jq -c '[.experiments[0].rows[] | select(.order == 65).variant]' all.json)" \
		'["ijk","ikj","jik","jki","kij","kji","blocked","vectors"]'
	xmllint --noout sluice-cache.svg
	equal "$(grep -c 'font-size="15"' sluice-cache.svg)" 10
}

test_a_table_a_chart_and_a_sentence() {
	exits 0 sluice cache matmul -n 16,32 --rounds 1 --plot matmul.svg
	matches "$out" 'ORDER +LOOPS.*SPREAD.*┤.*x ikj.*At order 32, ikj runs at [0-9.]+ times'
	xmllint --noout matmul.svg
}

test_a_fault_for_each_new_page() {
	skip_under_tsan 'adds page faults'
	equal "$(sluice cache paging --rounds 3 --json |
		jq -c '.rows | map({(.case): (.faults * 10 | round)}) | add |
			[."already there", ."first touch", ."copy on write"]')" '[0,10,10]'
}

test_counters_count_each_operation() {
	skip_under_tsan 'adds page faults'
	skip_if_refused 1 'Not counted' \
		sluice cache paging --rounds 1 --counters page-faults --json >paging.json
	jq -e 'all(.rows[]; (."page-faults" - .faults | fabs) < 0.01)' paging.json
}

test_a_missing_counter_is_never_a_zero() {
	sluice cache line --rounds 1 --json >line.json
	jq -e '[.rows[]."L1-dcache-load-misses"] as $counts | any($counts[]; . > 0) or
		(all($counts[]; . == null) and any(.notes[]; test("Not counted")))' line.json
}

test_a_counter_that_never_advances() {
	export LD_PRELOAD=$build/tests/trace/mock_pmu.so ASAN_OPTIONS+=:verify_asan_link_order=0
	skip_if_refused 1 'Not counted.*(CAP_PERFMON|no perf events)' \
		sluice cache line --rounds 1 --counters cycles,cache-misses --json >line.json
	jq -e 'all(.rows[]; .cycles > 0 and ."cache-misses" == null) and
		any(.notes[]; test("Not counted: cache-misses"))' line.json
}

test_one_cpu() {
	local cpu

	cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
	exits 1 taskset -c "$cpu" sluice cache false-sharing
	matches "$err" 'needs two CPUs'
	exits 2 taskset -c "$cpu" sluice cache line --cpus $((cpu + 1))
	matches "$err" 'not allowed'
}

test_wrong_usage() {
	exits 2 sluice cache matmul -n 0
	exits 2 sluice cache line --cpus 1-
	exits 2 sluice cache line --counters nonsense
	matches "$err" 'there are cache-misses'
	exits 2 sluice cache tlb --via uring
	matches "$err" 'latency, line, assoc and locality'
	SLUICE_BACKEND=portable exits 1 sluice cache line --via uring
	matches "$err" module
	exits 2 sluice cache line --plot absent/line.svg
	exits 1 sluice cache line --rounds 1 --plot /dev/full
}

# has FUNCTION REGEX: its instructions, on one line, match.
has() {
	local code

	code=$(sed -n "/^[0-9a-f]* <$1[.>]/,/^$/p" listing | cut -s -f 2 | tr -s ' ' | tr '\n' ';')
	grep -qP "$2" <<<"$code" || fail "$1 lacks $2: $code"
}

test_the_compiler_left_the_experiments_in() {
	local order

	[[ $(uname -m) == x86_64 ]] || skip 'the patterns are for x86-64'
	skip_under_tsan 'turns loads into calls'
	objdump -d --no-show-raw-insn "$build/libexec/sluice-cache" >listing
	for order in ijk ikj jik jki kij kji; do
		has "matmul_$order" '^(?!.*(mul|fmadd\d+)pd).*(mul|fmadd\d+)sd'
	done
	has add_avx512 '((?>.*?vfmadd\d+pd[^;]*zmm)){24}'
	has chase_loop 'mov \([^;]*\),%r'
	has touch_pages 'movb .0x1,'
	has touch_pages 'movz?bl? (0x0)?\('
	has count_plain 'mov \(%rdi\).*mov %r\w+,\(%rdi\).*jn?[a-z]+ '
	has count_atomic 'lock (add|inc).*jn?[a-z]+ '
	has count_private '(add|inc) .*jn?[a-z]+ .*lock'
	has dependent_adds '(add %rbx,%rax;){96}'
	has independent_multiplies '(imul [^;]*;){96}'
	has count_heads 'cmpb [^;]*;je '
}

run_tests
