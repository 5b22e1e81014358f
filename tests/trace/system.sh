#!/bin/bash
# SPDX-License-Identifier: MIT
# Tracing of the whole system, and of a machine that changes: only for the test VM.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

kernel_switches() {
	awk '/^ctxt/ { print $2 }' /proc/stat
}

test_whole_system() {
	local before after

	start_recorder
	before=$(kernel_switches)
	"$workload" ping-pong 1000 >usage
	after=$(kernel_switches)
	kill -INT "$recorder"
	wait "$recorder"
	report
	holds '.lost == 0 and .switches >= $least' --argjson least $((after - before))
	holds '.threads[] | select(.tid == 2) | .comm == "kthreadd" and .blocked > 0'
	equal "$(jq -r '.threads[] | "\(.tid) \(.voluntary) \(.involuntary)"' report.json |
		grep -cxFf usage)" 2
}

test_offline_cpu() {
	local online=/sys/devices/system/cpu/cpu1/online

	trap 'echo 1 >/sys/devices/system/cpu/cpu1/online' EXIT
	echo 0 >$online
	record --counters page-faults -- "$workload" faults 100 2>errors
	grep -q "CPU 1 is offline.*echo 1 >$online" errors
	holds '.threads[] | select(.comm == "toucher") | .["page-faults"] >= 100'

	# What ran on a CPU that came online meanwhile was not counted, so there is no count.
	record --counters page-faults -- \
		sh -c "echo 1 >$online; taskset -c 1 '$workload' faults 100" 2>errors
	grep -q 'page-faults has no count' errors
	holds 'any(.threads[]; .comm == "toucher") and all(.threads[]; .["page-faults"] == null)'
}

run_tests
