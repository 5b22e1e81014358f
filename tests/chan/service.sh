#!/bin/bash
# SPDX-License-Identifier: MIT
# The manual's service, and `sluice bench chan`.
. tests/lib.sh

service=$build/examples/service

# Reads numbers, and prints what the service should.
least_factors() {
	factor | cut -d ' ' -f 1,2
}

test_answers() {
	export SLUICE_DIR=$PWD
	"$service" work >log &
	equal "$(seq 2 200 | "$service" ask)" "$(seq 2 200 | least_factors)"
	equal "$(echo 91 | "$service" feed)" 91
	wait $!
	equal "$(tail -n 1 log)" '91: 7'
}

roles=(work work work ask ask feed)
pids=()
started=0

# Each client and producer gets numbers of its own. It prints to a pipe, where a kill cuts no line.
start() {
	local role=${roles[$1]} first=$((++started * 1000000))

	seq $first $((first + 999999)) | nice -n 15 "$service" "$role" >"$role.fifo" 2>>errors &
	pids[$1]=$!
}

# Fails if it had ended by itself.
kill_role() {
	local status=0

	kill -KILL "${pids[$1]}" || true
	wait "${pids[$1]}" 2>/dev/null || status=$?
	((status == 137)) || fail "${roles[$1]} gave $status: $(<errors)"
}

test_a_thousand_random_kills_lose_no_job() {
	local kills=$((1000 * ${SLUICE_SOAK:-1})) role i fd logs=() fds=()

	export SLUICE_DIR=$PWD
	RANDOM=${SLUICE_SEED:-1}
	for role in work ask feed; do
		mkfifo $role.fifo
		cat $role.fifo >$role.log &
		logs+=($!)
	done
	for role in work ask feed; do
		exec {fd}>$role.fifo
		fds+=("$fd")
	done
	for i in "${!roles[@]}"; do start "$i"; done
	for (( ; kills; kills--)); do
		sleep "0.00$((RANDOM % 3))"
		i=$((RANDOM % ${#roles[@]}))
		kill_role $i
		start $i
	done

	for i in 3 4 5; do kill_role $i; done
	equal "$(echo 15 | "$service" feed)" 15
	for i in 0 1 2; do wait "${pids[i]}"; done
	for fd in "${fds[@]}"; do exec {fd}>&-; done
	wait "${logs[@]}"

	sluice chan stat factors --json >stat.json
	jq -e '.length + .held + .returned == 0 and .redelivered > 0 and .restarts > 0' stat.json
	[[ -s ask.log && -s feed.log ]]
	# Every answer is right, and went to the client that asked.
	cut -d : -f 1 work.log | least_factors | cmp - work.log
	cut -d : -f 1 ask.log | least_factors | cmp - ask.log
	# Every job that went in was done or, if five of its workers were killed, set aside.
	cut -d : -f 1 work.log | sort -u >finished
	equal "$(cut -d : -f 1 feed.log ask.log | sort | comm -23 - finished | wc -l |
		awk -v aside="$(jq .aside stat.json)" '{ print $1 <= aside }')" 1
	# Only a death makes a job be done twice.
	(($(wc -l <work.log) - $(wc -l <finished) <= $(jq .redelivered stat.json)))
}

test_bench() {
	sluice bench chan -d 2ms --putters 2 --takers 3 --size 1k --json --plot rates.svg >out
	jq -e '.results | length >= 2 and all(.per_second > 0 and .size == 1024)' out
	grep -q '<svg' rates.svg
	exits 2 sluice bench chan --round-trip --takers 2
}

run_tests
