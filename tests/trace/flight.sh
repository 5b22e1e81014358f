#!/bin/bash
# SPDX-License-Identifier: MIT
# The flight recorder.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

# Starts a service, which stalls at each line that descriptor 3 gets, under $recorder.
start_flight() {
	need_tracing
	mkfifo requests
	sluice trace record -o f.pftrace "$@" -- "$service" on-demand - <requests 2>errors &
	recorder=$!
	exec 3>requests
	eventually grep -q 'kill -USR1' errors
}

stop_flight() {
	exec 3>&-
	wait "$recorder"
}

# Waits for that file, and reports on it.
await() {
	eventually grep -q "events to $1" errors
	cp "$1" t.pftrace
	report
}

test_only_the_end_is_kept() {
	record --last 0.3 -- sh -c '"$0" name early; sleep 1; "$0" name late' "$workload"
	holds '.complete and .duration >= 0.3 and .duration < 0.9 and all(.threads[]; .comm != "early")'
	holds 'any(.threads[]; .comm == "late")'
	# The shell's name and site were sent long before.
	holds 'any(.threads[]; .comm == "sh" and .unknown == 0 and any(.causes[]; .function == "do_wait"))'
}

test_at_a_signal() {
	echo precious >f.1.pftrace
	start_flight --last 0.2
	sleep 0.5
	kill -USR1 "$recorder"
	await f.2.pftrace
	holds '.complete and any(.call_sites[]; .count == 4 and (.caller | startswith("wait_for_request")))'
	stop_flight
	equal "$(<f.1.pftrace)" precious
	await f.pftrace
}

test_after_a_stall() {
	local number

	start_flight --last 0.6 --when-stall 100ms --max-files 2
	for number in 1 2; do
		sleep 0.8
		echo >&3
		await f.$number.pftrace
	done
	# On a crowded machine, a wait for a CPU may have taken the file.
	if jq -e 'any(.stalls[]; .part != "blocked" and .time >= 0.1)' report.json; then
		skip 'the machine is too busy'
	fi
	# Its frames were named in a round that has been dropped.
	stall '.lock == "cache_lock" and (.stack | calls("look_up"))'
	echo >&3
	stop_flight
	[[ ! -e f.3.pftrace ]]
	grep -q -- --max-files errors
}

# With no stacks, as the first one maps some files.
test_memory_is_flat() {
	local small large

	need_plain_malloc
	need_tracing
	peak() {
		env time -o peak -f %M sluice trace record --buffer 256k --min-stall 1000s \
			--last 50ms -o t.pftrace -- "$workload" forks "$1"
		tail -n 1 peak
	}
	small=$(peak 1000)
	large=$(peak 10000)
	((large < small + 2048)) || fail "$small KiB grew to $large KiB"
}

test_bad_options() {
	exits 2 sluice trace record -o t.pftrace --last 0 -- true
	exits 2 sluice trace record -o t.pftrace --max-files 3 -- true
	exits 2 sluice trace record -o /dev/null --last 1s -- true
}

run_tests
