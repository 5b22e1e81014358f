#!/bin/bash
# SPDX-License-Identifier: MIT
# The manual's pre-forked service, and `sluice bench chan`.
. tests/lib.sh

service=$build/examples/service

workers() {
	cat "/proc/$1/task/$1/children"
}

has_four_workers() {
	(($(workers "$1" | wc -w) == 4))
}

has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# The worker of $1 that has the FIFO open.
reader() {
	local pid

	for pid in $(workers "$1"); do
		[[ $(readlink "/proc/$pid/fd/"*) != */slow* ]] || echo "$pid"
	done | grep .
}

test_counts() {
	for i in {1..200}; do seq "$i" >"./$i"; done
	equal "$("$service" {1..200} absent | sort -n)" \
		"$(echo 'absent: No such file or directory' && seq 200 | sed 's/.*/&: &/')"
}

test_a_killed_worker_is_replaced() {
	local first

	mkfifo slow
	"$service" slow >out &
	exec 3>slow
	first=$(eventually reader $!)
	kill -KILL "$first"
	eventually has_ended "$first"
	eventually reader $!
	seq 3 >&3
	exec 3>&-
	wait
	equal "$(<out)" 'slow: 3'
}

test_workers_end_with_their_master() {
	local pids pid

	mkfifo slow
	"$service" slow &
	exec 3>slow
	eventually has_four_workers $!
	pids=$(workers $!)
	kill -KILL $!
	exec 3>&-
	for pid in $pids; do eventually has_ended "$pid"; done
}

test_bench() {
	sluice bench chan -d 2ms --putters 2 --takers 3 --size 1k --json --plot rates.svg >out
	jq -e '.results | length >= 2 and all(.per_second > 0 and .size == 1024)' out
	grep -q '<svg' rates.svg
	exits 2 sluice bench chan --round-trip --takers 2
}

run_tests
