#!/bin/bash
# SPDX-License-Identifier: MIT
# Workers that are killed.
# shellcheck disable=SC2154
. tests/train/lib.sh

descendants() {
	local child

	for child in $(pgrep -P "$1"); do
		echo "$child"
		descendants "$child"
	done
}

# Sets $workers to the processes of $job that have opened the data, once there are three.
find_workers() {
	local pid

	workers=()
	for pid in $(descendants "$job"); do
		[[ -z $(find "/proc/$pid/fd" -lname '*.svm' 2>/dev/null) ]] || workers+=("$pid")
	done
	((${#workers[@]} == 3))
}

# start MODE OPTION...
start() {
	sluice train rows.svm --mode "$1" -n 3 --json "${@:2}" >out 2>err &
	job=$!
	eventually find_workers
}

# finish STATUS
finish() {
	local status=0

	wait "$job" || status=$?
	out=$(<out) err=$(<err)
	((status == $1)) || fail "the job gave $status: $err"
}

gone() {
	! ps -o stat= -p "$*" | grep -qv Z
}

test_other_modes_fail_clearly() {
	local mode

	endless_rows
	for mode in allreduce mapreduce gossip; do
		start $mode "${endless[@]}" -o model
		sleep 0.1
		kill -KILL "${workers[1]}"
		finish 1
		matches "$err" '^sluice train: lost a worker: .*(SIGKILL|Killed|signal 9|ended)'
		[[ ! -e model ]]
		eventually gone "${workers[@]}"
	done
}

test_workers_end_with_the_master() {
	endless_rows
	start allreduce "${endless[@]}"
	sleep 0.1
	kill -KILL "$job"
	finish 137
	eventually gone "${workers[@]}"
}

# The job cannot end before the kills, since it must first write its model to a pipe.
test_async_survives() {
	problem unscaled
	mv unscaled.svm rows.svm
	mkfifo model
	start async --l2 0.001 --tolerance 1e-8 -o model
	kill -KILL "${workers[0]}"
	sleep 0.1
	kill -KILL "${workers[2]}"
	equal "$(head -n 1 model)" 'solver_type L2R_LR'
	finish 0
	matches "$err" 'lost a worker: .*a new one takes over its rows'
	reached "$least"
	holds '.workers_lost == 2 and .training.rows == 400'
}

run_tests
