#!/bin/bash
# SPDX-License-Identifier: MIT
# A real PMU driver, against a loop whose count is known. With -icount, QEMU's arm64 counts each
# instruction, and its clock gives each a cycle.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

turns=60000000
instructions=$((2 * turns))

test_counters() {
	record --counters instructions,cycles -- "$workload" count $turns
	holds '.threads[] | select(.comm == "counter") | all(.instructions, .cycles;
		. >= $n and . < 1.1 * $n)' --argjson n $instructions
	holds '.threads[] | select(.comm == "workload") | .instructions | . > 0 and . < $n / 4' \
		--argjson n $instructions
}

test_misses() {
	sluice trace misses --event cycles --json -- "$workload" count $turns >report.json
	holds '.period as $period | .functions[0] | .function == "count_down" and
		(.samples * $period / $n | . > 0.95 and . < 1.05)' --argjson n $instructions
	# QEMU reports this counter's overflow only at the next tick, so it gives fewer samples.
	sluice trace misses --event instructions --json -- "$workload" count $turns >report.json
	holds '.functions[0] | .function == "count_down" and .share > 0.8'
}

test_an_event_that_the_pmu_lacks() {
	exits 125 sluice trace misses -- true
	matches "$err" 'cannot sample cache-misses.*though there is one'
}

run_tests
