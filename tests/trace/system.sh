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

# Makes the cgroup $group, and within it $inner, which in_group COMMAND... runs in.
make_cgroup() {
	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
	grep -qw cpu /sys/fs/cgroup/cgroup.controllers || skip 'this kernel has no CPU controller'
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	group=/sys/fs/cgroup/limited$BASHPID inner=$group/inner
	mkdir "$group"
	echo +cpu >"$group/cgroup.subtree_control"
	mkdir "$inner"
	in_group=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$inner")
}

# A harmless job runs whenever the limited one may not.
test_quota() {
	local counted

	make_cgroup
	echo '20000 100000' >"$group/cpu.max"
	start_hog nice -n 19 taskset -c 1
	record -- taskset -c 1 "${in_group[@]}" "$workload" spin 0.2
	counted=$(awk '/^throttled_usec/ { print $2 / 1e6 }' "$group/cpu.stat")
	holds '.threads[0] | (.throttled / $counted - 1 | fabs) < 0.1 and
		(.groups[0] | .part == "throttled" and .cgroup == $name)' \
		--argjson counted "$counted" --arg name "${group#/sys/fs/cgroup}"
	stall '.part == "throttled"'
	sluice trace report t.pftrace | grep -q 'throttled by the CPU quota of cgroup /limited'
}

test_neighbours_in_a_cgroup() {
	make_cgroup
	start_hog taskset -c 1 "${in_group[@]}"
	record -- taskset -c 1 "$workload" spin 0.1
	holds 'any(.threads[0].groups[]; .program == "hog" and .cgroup == $name)' \
		--arg name "${inner#/sys/fs/cgroup}"
}

test_frozen() {
	make_cgroup
	start_hog "${in_group[@]}"
	start_recorder -p $hog
	echo 1 >"$group/cgroup.freeze"
	eventually grep -q 'frozen 1' "$group/cgroup.events"
	sleep 0.3
	echo 0 >"$group/cgroup.freeze"
	kill -INT "$recorder"
	wait "$recorder"
	report
	holds 'any(.threads[0].causes[]; .part == "blocked" and .frozen and .time > 0.3)'
}

# The disk is a loop device, whose cgroup may write 5 blocks a second.
test_slow_disk_write() {
	local disk

	[[ -e /dev/loop-control ]] || skip 'this kernel has no loop devices'
	make_cgroup
	truncate -s 1M image
	disk=$(losetup --find --show image)
	# shellcheck disable=SC2064
	trap "losetup --detach $disk" EXIT
	echo +io >/sys/fs/cgroup/cgroup.subtree_control
	echo "$(stat -c %Hr:%Lr "$disk") wiops=5" >"$group/io.max"
	record -- "${in_group[@]}" "$service" disk "$disk"
	stall '.kind == "contended" and .time > 0.05 and (.stack | calls("write_journal"))'
}

test_paranoid_level_of_debian() {
	local caps=-all,+bpf,+perfmon
	local limited=(setpriv --bounding-set "$caps" --inh-caps -all)

	(($(</proc/sys/kernel/perf_event_paranoid) > 2)) || skip "this is not Debian's default"
	exits 125 "${limited[@]}" sluice trace -q --counters page-faults -- true
	matches "$err" 'sysctl kernel.perf_event_paranoid=2'
	# Stacks do without perf events.
	"${limited[@]}" sluice trace record -o t.pftrace -- "$service" rare 3
	report
	stall '.stack | calls("look_up")'
	trap 'echo 3 >/proc/sys/kernel/perf_event_paranoid' EXIT
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	exits 0 "${limited[@]}" sluice trace -q --counters page-faults -- true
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
