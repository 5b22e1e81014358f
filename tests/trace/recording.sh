#!/bin/bash
# SPDX-License-Identifier: MIT
# Reading recordings. The stored ones are those of docs/tracing.md, and must open in every release.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

stored=$top/tests/trace/version1.pftrace

# encode: from protobuf's text format to t.pftrace.
encode() {
	protoc --encode pb.Trace -I "$top/tools/trace" perfetto.proto >t.pftrace
}

test_version_1() {
	cp "$stored" t.pftrace
	report
	holds '.complete and .lost == 0 and (.tasks | map(.label)) == ["publish", "compress", "fetch"]'
	holds '.tasks[0].causes[0] | .part == "dependencies" and .label == "compress"'
	holds '.tasks[1].causes | any(.part == "preempted" and .by.comm == "backup")'
	holds '.tasks[2].causes[0] | .channel == "blocks" and .for == "room" and .waker.task'
}

test_version_2() {
	cp "$top/tests/trace/version2.pftrace" t.pftrace
	report
	holds '.complete and .stalls[0].lock == "cache_lock"'
	stall '(.stack | calls("look_up")) and (.waker_stack | calls("reload_config"))'
	exits 2 sluice trace report --from 100 t.pftrace
	matches "$err" 'lasts only'
}

test_needs_no_privileges() {
	local drop=()

	((EUID)) || drop=(setpriv --bounding-set -all --inh-caps -all)
	exits 0 "${drop[@]}" sluice trace report "$stored"
	matches "$out" 'LABEL +TASKS +P50.*RUN-QUEUE WAIT'
}

test_cut_anywhere() {
	local size cut before=0 switches

	size=$(stat -c %s "$stored")
	for ((cut = 300; cut < size; cut += size / 15)); do
		head -c $cut "$stored" >t.pftrace
		report 2>errors
		grep -q 'is cut off' errors
		holds '.complete | not'
		switches=$(jq .switches report.json)
		((switches >= before))
		before=$switches
	done
	((before > $(sluice trace report --json "$stored" | jq .switches) / 2))
}

test_damage() {
	{ head -c -20 "$stored" && printf '\xff%.0s' {1..40}; } >t.pftrace
	report 2>errors
	grep -q 'is damaged' errors
	holds '(.tasks | length) == 3'
}

test_what_is_no_recording() {
	: >empty
	for file in empty "$top/Makefile"; do
		exits 2 sluice trace report "$file"
		matches "$err" 'is not a recording'
	done
	exits 2 sluice trace report absent
	matches "$err" 'No such file'
	exits 2 sluice trace report .
	matches "$err" 'Is a directory'
	exits 2 sluice trace report --task 99 "$stored"
	matches "$err" 'has no task 99'
	encode <<<'packet { header { version: 3 cpus: 1 } }'
	exits 2 sluice trace report t.pftrace
	matches "$err" 'later release'
}

test_only_a_recording_is_overwritten() {
	echo precious >notes.pftrace
	exits 2 sluice trace record -o notes.pftrace -- touch ran
	matches "$err" 'exists and is not a recording'
	equal "$(<notes.pftrace)" precious
	[[ ! -e ran ]]
	head -c 300 "$stored" >t.pftrace
	record -- true
	holds .complete
}

test_percentiles() {
	local id

	{
		echo 'packet { timestamp: 1 header { version: 1 cpus: 1 } }'
		for id in {1..200}; do
			echo "packet { timestamp: 1 note { kind: 3 id: $id text: 'step' } }"
		done
		for id in {1..200}; do
			echo "packet { timestamp: ${id}000000001 note { kind: 7 id: $id other: 3 } }"
		done
		echo 'packet { round_end { produced: 400 last: true } }'
	} | encode
	report --slowest 2
	holds '.labels == [{label: "step", tasks: 200, p50: 100, p90: 180, p99: 198, max: 200}]'
	holds '[.tasks[].id] == [200, 199]'
}

# The paths of field numbers that Perfetto's schema gives, read with no schema of ours.
test_perfetto_fields() {
	local path

	record --counters page-faults -- "$workload" switches 5 >/dev/null
	protoc --decode_raw <t.pftrace | awk '
		/}$/ && NF == 1 { depth--; next }
		{ at[depth] = $1 + 0; path = at[0]; for (i = 1; i <= depth; i++) path = path "." at[i]
		  print path }
		/{$/ { depth++ }' depth=0 | sort -u >paths
	# system_info's release; a bundle's CPU and columns; a thread; a counter's track and value
	for path in 45.1.3 1.1 1.4.{1..12} 2.2.{1,3} 60.4.2 60.8 11.{9,11,30} 8 10; do
		grep -qx "1.$path" paths || fail "no field $path"
	done
}

test_size_of_a_switch() {
	record -- "$workload" ping-pong 20000 >/dev/null
	holds '.switches > 20000 and $size / (.received / 2) < 24' \
		--argjson size "$(stat -c %s t.pftrace)"
}

test_benchmark() {
	need_tracing
	sluice bench trace -n 1000 --json >report.json
	holds '.results[0] | .alone > 0 and .recorded > 0 and .bytes_per_switch > 0'
}

run_tests
