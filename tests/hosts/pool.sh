#!/bin/bash
# SPDX-License-Identifier: MIT
# Pools and `sluice map` across hosts. MPI and HOSTS, as in HOSTS=2,2, say under what and on which.
# shellcheck disable=SC2016
. tests/lib.sh
. tests/hosts/lib.sh
. tests/pool/words.sh

IFS=, read -ra shape <<<"${HOSTS:-2,2}"
mpi=${MPI:-openmpi}

cluster() {
	hosts_possible || skip 'cannot make network namespaces'
	hosts_up "${shape[@]}"
}

launch() {
	hosts_mpirun "$mpi" "$@"
}

test_calls_futures_and_channels() {
	cluster
	launch "$build/tests/pool/call_test" -t all_cases_across_ranks >log || fail "$(<log)"
	equal "$(grep -c '^ok 1 pool.all_cases' log)" "$hosts_ranks"
	(($(hosts_sent 2) > 5000000)) || fail 'the values did not cross the network'
}

test_wordcount() {
	cluster
	launch "$build/examples/wordcount" "$top/user" >counted
	count_words "$top/user" | cmp - counted
}

test_map_uses_every_host() {
	cluster
	seq 40 >inputs
	exits 1 launch sluice map -k --joblog log -- \
		sh -c 'echo "$0"; test "$0" != 7 || seq 200000; test "$0" != 9' <inputs
	equal "$out" "$(seq 7 && seq 200000 && seq 8 40)"
	matches "$err" '1 of 40 failed:'$'\n''  #9 '
	equal "$(tail -n +2 log | cut -f 2 | sort -u)" "$(seq -f 'host%g' ${#shape[@]})"
}

# The ticks of CPU time that the ranks, fork servers and workers of host N have used.
ticks_on() {
	hosts_run "$1" sh -c 'cat /proc/[0-9]*/stat' 2>/dev/null |
		awk '$2 ~ /sluice|pool/ { sum += $14 + $15; n++ } END { print sum; exit !n }'
}

count_is() {
	(($(find "$1" -type f | wc -l) == $2))
}

# Jobs up to 20 end at once. The others wait, until there is a file named go.
test_idling_and_the_loss_of_a_host() {
	local job='[ "$0" -le 20 ] || [ -e go ] || { touch "waiting/$0"; exec sleep 100; }
		   echo "$0" >>ran' launcher before status=0

	cluster
	mkdir waiting
	seq 40 >inputs
	launch sluice map -a inputs --joblog log -- sh -c "$job" 2>errors &
	launcher=$!
	eventually count_is waiting "$hosts_ranks"
	before=$(($(ticks_on 1) + $(ticks_on 2)))
	sleep 1
	# One rank that spun would use 100 ticks; load can only make it fewer.
	(($(ticks_on 1) + $(ticks_on 2) - before < 25)) || fail 'waiting burns a CPU'

	hosts_kill 2
	wait "$launcher" || status=$?
	((status && status != 124)) || fail "mpirun gave $status: $(<errors)"
	[[ -s errors ]] || fail 'no error was shown'
	eventually hosts_run 1 sh -c '! pgrep -r R,S,D "^(sleep|pool-forkserver|sluice-map)$" | grep -qvx "$(pgrep -o sleep)"'
	hosts_down

	touch go
	cluster
	launch sluice map -a inputs --joblog log --resume -- sh -c "$job"
	sort -n ran | cmp - inputs
}

run_tests
