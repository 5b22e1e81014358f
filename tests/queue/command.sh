#!/bin/bash
# SPDX-License-Identifier: MIT
# Commands through the queue, from the shell. Needs the module and two CPUs.
# shellcheck disable=SC2016
. tests/lib.sh

submit() {
	sluice task submit "$@"
}

# field ID KEY
field() {
	local rows

	rows=$(sluice task ls --json)
	[[ $rows =~ \"id\":\ $1,[^$'\n']* && ${BASH_REMATCH[0]} =~ \"$2\":\ \"?([^,\"]*) ]]
	echo "${BASH_REMATCH[1]}"
}

# A zombie is gone too.
gone() {
	[[ ! -e /proc/$1/exe ]]
}

# Ends what earlier tests left, and starts a worker with these options, if any.
afresh() {
	sluice task cancel --all
	sluice task clear
	sluice worker --stop
	((!$#)) || sluice worker --detach "$@"
}

# Starts a family of sleepers with these options, and sets $id and $grandchild.
start_family() {
	rm -f pid
	id=$(submit "$@" -- sh -c 'sleep 999 & echo $! >pid; wait')
	eventually test -s pid
	grandchild=$(<pid)
}

test_fetch_replays_output_and_status() {
	id=$(submit -- sh -c 'printf "a\0b"; echo trouble >&2; exit 3')
	for _ in 1 2; do
		exits 3 sh -c "sluice task fetch $id >out"
		equal "$err" trouble
	done
	printf 'a\0b' | cmp - out
	exits 125 sh -c "sluice task fetch $id >/dev/full"
	matches "$err" 'No space left'

	equal "$(stat -c %a /var/tmp/sluice-0{,/*-"$id"})" $'700\n600'
	truncate -s -1 /var/tmp/sluice-0/*-"$id"
	exits 125 sh -c "sluice task fetch $id >out"
	matches "$err" 'is missing'
	sluice task clear "$id"
	equal "$(compgen -G "/var/tmp/sluice-0/*-$id")" ''
	exits 125 sluice task fetch "$id"
	matches "$err" "no task $id"
}

test_statuses_as_timeout_has_them() {
	touch plain
	exits 127 sluice run -- absent
	matches "$err" 'absent: command not found'
	exits 126 sluice run -- ./plain
	exits 124 sluice run --timeout 50ms -- sleep 999
	exits 137 sluice run -- sh -c 'kill -9 $$'
	exits 125 sluice run --on 77 -- true
	exits 2 submit --after 999999 -- true
	matches "$err" 'no task 999999'
}

test_as_if_typed() {
	words=('a b' $'"q\'\n' '$HOME' -n '' $'\xff\xfe')
	script='printf "[%s]" "$@" "$PWD" "$X"; umask; ulimit -Sn; nice; ls /proc/self/fd/7 2>&1
		grep -E "Cpus_allowed_list|SigBlk" /proc/self/status'

	afresh
	taskset -c 0 sluice run -- true 7</dev/null
	mkdir $'odd \xff' && cd $'odd \xff'
	export X=$'two\nlines'
	umask 027 && ulimit -Sn 99 && renice -n 3 $BASHPID
	typed=$(sh -c "$script" sh "${words[@]}")
	equal "$(sluice task fetch "$(submit -- sh -c "$script" sh "${words[@]}")")" "$typed"
	equal "$(sluice run -- sh -c "$script" sh "${words[@]}")" "$typed"
	matches "$(sluice run --on 1 -- grep Cpus_allowed_list /proc/self/status)" $'\t1$'
}

test_run_streams() {
	mkfifo in out
	sluice run -- sh -c 'echo ready; read -r word; echo "$word"' <in >out &
	exec 3>in 4<out
	read -r -u 4 line && equal "$line" ready
	echo back >&3
	read -r -u 4 line && equal "$line" back
	wait $!
	equal "$(sluice run -- yes 2>&1 | head -n 1)" y
}

test_run_passes_on_signals() {
	env --default-signal=INT sluice run -- \
		sh -c 'trap "exit 42" INT; echo $$ >pid; while :; do sleep 0.1; done' &
	eventually test -s pid
	# Until it handles the signal, run would die of it, and the command be cancelled.
	eventually grep -q 'SigCgt:.*[2367abef]$' /proc/$!/status
	kill -INT $!
	wait $! || status=$?
	equal "$status" 42

	mkfifo go
	set -m
	env --default-signal sluice run -- sh -c 'echo $$ >paused; exec cat go' >seen &
	set +m
	eventually test -s paused
	eventually grep -q 'SigCgt:.*[89a-f]....$' /proc/$!/status
	kill -TSTP $!
	eventually grep -q ') T ' "/proc/$(<paused)/stat"
	eventually grep -q ') T ' /proc/$!/stat
	kill -CONT $!
	echo resumed >go
	eventually test -s seen

	sluice run -- sh -c 'sleep 999 & echo $! >orphan; wait' &
	eventually test -s orphan
	kill -KILL $!
	eventually gone "$(<orphan)"
}

test_a_failure_skips_dependants() {
	afresh
	good=$(submit -- true)
	bad=$(submit -- false)
	next=$(submit --after "$good,$bad" -- touch ran)
	exits 125 sluice task fetch "$next"
	matches "$err" "skipped.*task $bad,"
	exits 1 sluice task wait
	matches "$err" "task $bad failed: exit 1"
	matches "$(sluice task ls)" "$next +cancelled .*skipped: task $bad did not succeed +touch ran"
	[[ ! -e ran ]]
}

test_priority_and_one_slot() {
	afresh -j 1
	start_family
	for priority in 0 5 -5 5; do
		submit --priority $priority -- sh -c "echo $priority >>order"
	done
	exits 124 sluice task wait --timeout 10ms
	matches "$(sluice task queues)" '4 queued for any CPU'
	sluice task cancel "$id"
	eventually gone "$grandchild"
	exits 1 sluice task wait
	equal "$(<order)" $'5\n5\n0\n-5'
	afresh
}

test_retries_keep_the_last_output() {
	id=$(submit --retries 5 -- sh -c 'echo x >>tries; cat tries; [ "$(wc -l <tries)" = 3 ]')
	equal "$(sluice task fetch "$id")" $'x\nx\nx'
	equal "$(field "$id" attempts)" 3
}

test_timeout_ends_a_deaf_group() {
	id=$(submit --timeout 1 -- sh -c 'trap "" TERM; sleep 999 & echo $!; wait')
	exits 124 sluice task fetch "$id"
	[[ -z $out ]] || eventually gone "$out"
}

# A wait starts a worker, once the module has seen the last one go.
wait_restarts() {
	exits 124 sluice task wait --timeout 1ms "$1"
	[[ -s pid ]]
}

has_no_worker() {
	[[ $(sluice task queues) =~ Workers:\ +none ]]
}

test_a_workers_death() {
	afresh
	idle=$(sluice run -- sh -c 'echo $PPID')
	later=$(submit --after "$(submit --delay 999 --kernel nop)" -- true)
	kill -KILL "$idle" || true # on a slow kernel it has left by now
	equal "$(sluice run -- echo alive)" alive
	equal "$(field "$later" state)" waiting

	afresh -j 1
	start_family --retries 1
	first=$grandchild retried=$id
	sluice worker --detach -j 1
	start_family
	kill -KILL "$(field "$id" worker)"
	exits 125 sluice task fetch "$id"
	matches "$err" 'its worker died'
	eventually gone "$grandchild"
	equal "$(field "$retried" state)" running

	rm pid
	kill -KILL "$(field "$retried" worker)"
	eventually gone "$first"
	eventually wait_restarts "$retried"
	equal "$(field "$retried" attempts)" 2
	afresh
}

test_an_idle_worker_leaves() {
	afresh
	timeout 60 sluice worker --idle 50ms
	eventually has_no_worker
}

test_a_full_disk_is_an_error() {
	mkdir small && mount -t tmpfs -o size=64k,mode=700 tmpfs small
	trap 'umount --lazy small' EXIT
	export SLUICE_SPOOL=small
	id=$(submit -- sh -c 'head -c 1M /dev/zero; exit 0')
	exits 125 sh -c "sluice task fetch $id >/dev/null"
	matches "$err" 'could not store its output: No space left'
	sluice task clear

	chmod 777 small
	exits 1 submit -- true
	matches "$err" 'not yours alone'
}

# A soak makes it a gigabyte.
test_large_output_is_not_held_in_memory() {
	size=$((${SLUICE_SOAK:-1} > 1 ? 1 << 30 : 32 << 20))
	afresh -j 1
	id=$(submit -- head -c $size /dev/zero)
	equal "$(ulimit -Sv 16384 && sluice task fetch "$id" | wc -c)" $size
	read -r _ peak _ < <(grep VmHWM "/proc/$(field "$id" worker)/status")
	((peak < 8192))
	exits 0 sh -c "sluice task fetch $id | head -c 0"
	equal "$err" ''
	afresh
}

test_labels_stay_text() {
	id=$(submit --label $'"<b>\e[2J\xff' --kernel nop)
	sluice task wait "$id"
	matches "$(sluice task ls)" '"<b>\\x1b\[2J\\xff'
	equal "$(sluice task ls --json | jq -r '.tasks[-1].label')" $'"<b>\e[2J\\xff'
}

test_kernel_tasks_and_tracepoints() {
	tracing=/sys/kernel/tracing
	[[ -d $tracing/events/sluice ]] || skip 'no tracefs'
	afresh
	echo mono >$tracing/trace_clock # the default one differs from CPU to CPU
	: >$tracing/trace
	echo 'sluice:sluice_task_*' >$tracing/set_event 2>/dev/null ||
		echo 1 >$tracing/events/sluice/enable
	copy=$(submit --on 0 --kernel copy 4k)
	sum=$(submit --kernel reduce 4k --type i16 --op max)
	walk=$(submit --on 1 --after "$copy,$sum" --kernel walk 64k --chase)
	matches "$(sluice task fetch "$walk")" '^[0-9]+ ns$'
	echo 0 >$tracing/events/sluice/enable
	matches "$(grep -E "id=$walk\b" $tracing/trace)" \
		'sluice-.*submit.*depend.*depend.*ready.*kworker/1.*start.*kworker/1.*end.*state=3'
	matches "$(sluice task queues)" $'\n +1 +online +0 +0 +[1-9]'
}

test_another_user() {
	as() {
		setpriv --reuid "$1" --regid "$1" --groups "$(stat -c %g /dev/sluice/control)" "${@:2}"
	}

	id=$(as 1601 sluice task submit -- id -u)
	equal "$(as 1601 sluice task fetch "$id")" 1601
	equal "$(as 1602 sluice task ls)" ''
	exits 125 as 1602 sluice task fetch "$id"
	exits 2 as 1602 ls /var/tmp/sluice-1601
	# With that worker still there, a sandboxed submitter gets its own.
	matches "$(as 1601 --no-new-privs sluice run -- grep NoNewPrivs /proc/self/status)" 1
	as 1601 sluice task clear
	as 1601 sluice worker --stop
}

test_the_example() {
	matches "$("$build/examples/task_graph")" 'sum 2097152, as expected'
}

# Last by its name. The first attempts may meet the descriptors of processes that are exiting.
test_unloading() {
	afresh
	id=$(submit --kernel sleep 999)
	exits 1 rmmod sluice
	sluice task cancel "$id"
	eventually rmmod sluice
	[[ ${SLUICE_KERNEL:-stock} == stock ]] || build+=/$SLUICE_KERNEL
	insmod "$build/sluice.ko"
	equal "$(sluice task ls)" ''
}

run_tests
