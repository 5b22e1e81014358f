#!/bin/bash
# SPDX-License-Identifier: MIT
# Tasks are followed into workers and workqueues, and the report names each planted cause.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

# task LABEL FILTER [JQ_ARGUMENT...]
task() {
	holds ".tasks | map(select(.label == \"$1\")) | length == 1 and (.[0] | $2)" "${@:3}"
}

test_cpu_hog() {
	# The kernel shares a CPU out by session, and the worker has one of its own.
	start_hog setsid taskset -c 1
	record -- sluice task submit --on 1 --label victim -- "$workload" spin 0.3 >id
	task victim ".state == \"done\" and .running > 0.29 and ($suffered_the_hog)" --argjson hog $hog
	sluice trace report --task "$(<id)" t.pftrace | grep -q "preempted by hog/$hog"
}

test_slow_dependency() {
	local slow last

	mkfifo go
	record --min-stall 1000s -- sh -ec '
		quick=$(sluice task submit --label quick --kernel nop)
		slow=$(sluice task submit --label slow -- sh -c "read -r _ <go; sleep 0.5")
		last=$(sluice task submit --label last --after "$slow,$quick" --kernel copy)
		echo >go
		echo "$slow $last"' >ids
	read -r slow last <ids
	task last '.dependencies >= 0.5 and
		(.causes | map(select(.part == "dependencies"))[0].label == "slow")'
	task slow 'any(.causes[]; .function == "hrtimer_nanosleep" and .time > 0.25)'
	exits 0 sluice trace report --task "$last" --plot t.svg t.pftrace
	matches "$out" "waited for task $slow \(slow\)"
	xmllint --noout t.svg

	# Each task is a slice, with a flow to it from its submit.
	protoc --decode_raw <t.pftrace >packets
	equal "$(grep -c '^    9: 1$' packets) $(grep -c '^    9: 2$' packets)" '3 3'
	equal "$(grep '^    47: ' packets | sort | uniq -c | awk '{ printf $1 }')" 222
}

test_full_channel() {
	sluice chan create --capacity 1 "full$$"
	trap 'sluice chan rm "full$$"' EXIT
	record -- sh -ec '
		sluice task submit --label producer -- sluice chan put "$0" 1 2 3
		sluice chan take "$0" -n 1
		sleep 0.5
		sluice chan take "$0" -n 2' "full$$"
	task producer '.causes | map(select(.channel))[0] |
		.channel == $name and .for == "room" and .time > 0.25 and .waker.comm == "sluice"' \
		--arg name "full$$"
	sluice trace report t.pftrace | grep -q "blocked on channel full$$, for room, woken by"
}

test_only_its_own_tasks() {
	mkfifo go
	sluice run -- true
	start_recorder -- sh -c 'read -r _ <go; sluice run -- "$0" name mine' "$workload"
	sluice run -- "$workload" name theirs
	echo >go
	wait "$recorder"
	report
	holds '(.tasks | length) == 1 and all(.threads[]; .comm != "theirs")'
	holds '.tasks[0].id as $id | any(.threads[]; .comm == "mine" and .task == $id)'
}

test_queue_and_workqueue() {
	record -- sh -ec '
		sluice task submit --on 1 --label first --kernel sleep 1.5
		sluice task submit --on 1 --label second --kernel walk 16M
		sluice task submit --label late --delay 0.3 --kernel nop
		id=$(sluice task submit --label again --retries 1 -- false)
		sluice task submit --label skipped --after "$id" --kernel nop'
	task first 'any(.causes[]; .time > 1 and (.function // "" | test("sleep_step")))'
	holds '.tasks | (map(select(.label == "first"))[0] | .submitted + .total) as $free |
		.[] | select(.label == "second") | .running > 0 and
		(.submitted > $free or any(.causes[]; .part == "queued" and .label == "first"))'
	task late 'any(.causes[]; .for == "its delay" and .time > 0.15)'
	task again '.state == "failed" and .attempts == 2'
	task skipped '.state == "cancelled" and .attempts == 0'
	holds 'any(.threads[]; .comm | startswith("kworker/"))'
	report --slowest 1
	holds '(.tasks | length) == 1 and (.labels | length) == 5'
}

test_counts_belong_to_tasks() {
	record --counters page-faults -- sh -ec '
		sluice task submit --label many -- "$0" faults 6000
		sluice task submit --label few -- "$0" faults 2000' "$workload"
	task many '.["page-faults"] | . >= 6000 and . < 6500'
	task few '.["page-faults"] | . >= 2000 and . < 2500'
	sluice trace misses --event page-faults --json -- sluice run -- "$workload" faults 3000 \
		>report.json
	holds '.lines[0] | .function == "touch_pages" and .samples == 3000'
}

trap 'sluice worker --stop' EXIT
run_tests
