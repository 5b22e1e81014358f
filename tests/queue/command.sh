#!/bin/bash
# SPDX-License-Identifier: MIT
# Commands through the queue, from the shell. Needs the module and two CPUs.
# shellcheck disable=SC2016
# shellcheck source=tests/queue/lib.sh
. tests/queue/lib.sh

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
	script='printf "[%s]" "$@" "$PWD" "$X"; umask; ulimit -Sn; ulimit -f; nice; ionice; cat <&7
		chrt -p $$ | cut -d : -f 2; cat /proc/self/oom_score_adj; ls /proc/self/fd
		grep -E "Cpus_allowed_list|SigBlk|SigIgn|NoNewPrivs" /proc/self/status'

	# An earlier submitter, whose worker is still there, leaves nothing behind.
	afresh
	ionice -c 3 chrt -i 0 choom -n 900 -- taskset -c 0 \
		sluice task submit --delay 999 -- true 8</dev/null
	mkdir $'odd \xff' && cd $'odd \xff'
	echo inherited >seven
	export X=$'two\nlines'
	umask 027 && ulimit -Sn 99 && ulimit -f 1000 && renice -n 3 $BASHPID
	ionice -c 2 -n 6 -p $BASHPID && chrt -b -p 0 $BASHPID && choom -n 7 -p $BASHPID
	trap '' USR1
	typed=$(sh -c "$script" sh "${words[@]}" 7<seven)
	equal "$(sluice task fetch "$(submit -- sh -c "$script" sh "${words[@]}" 7<seven)")" "$typed"
	equal "$(sluice run -- sh -c "$script" sh "${words[@]}" 7<seven)" "$typed"
	matches "$(sluice run --on 1 -- grep Cpus_allowed_list /proc/self/status)" $'\t1$'
	matches "$(sluice run --on 0,1 -- grep Cpus_allowed_list /proc/self/status)" $'\t0-1$'
	exits 2 taskset -c 0 sluice task submit --on 0-1 -- true
	exits 2 taskset -c 0 sluice task submit --on 0-1 --kernel nop
	sluice task wait "$(submit --on 0-1 --kernel nop)"

	mkdir gone && cd gone && rmdir ../gone
	equal "$(sluice task fetch "$(submit -- echo still)")" still
}

test_a_tiny_limit_on_file_size_costs_only_the_record() {
	id=$(ulimit -f 1 && X=$(printf %02000d 0) submit -- echo small 2> >(cat >&2))
	equal "$(sluice task fetch "$id")" small
}

test_run_has_the_terminal() {
	equal "$(script -qec "sluice run -- sh -c 'echo typed >/dev/tty'" /dev/null </dev/null)" $'typed\r'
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
	kill -INT $!
	wait $! || status=$?
	equal "$status" 42

	mkfifo go
	set -m
	env --default-signal sluice run -- sh -c 'echo $$ >paused; exec cat go' >seen &
	set +m
	eventually test -s paused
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
	eventually is "$(sluice task ls -qn 1)" reason orphan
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

test_backoff_doubles() {
	id=$(submit --retries 2 --backoff 200ms -- sh -c 'date +%s%3N >>stamps; false')
	exits 1 sluice task wait "$id"
	mapfile -t times <stamps
	((${#times[@]} == 3 && times[1] - times[0] >= 200 && times[2] - times[1] >= 400))
	id=$(submit --retries 1 --backoff 999 -- false)
	eventually is "$id" result 'for its backoff'
	sluice task cancel "$id"
}

test_timeout_ends_a_deaf_group() {
	id=$(submit --timeout 1 -- sh -c 'trap "" TERM; sleep 999 & echo $!; wait')
	exits 124 sluice task fetch "$id"
	[[ -z $out ]] || gone "$out"
}

test_cancel_ends_what_left_the_group_and_nothing_else() {
	afresh
	cat >commands <<-'EOF'
		(setsid sleep 999 & echo $! >daemon)
		(setsid sleep 999 & echo $! >escaped); sleep 999
		sleep 999
	EOF
	mapfile -t ids < <(submit --file commands)
	eventually test -s escaped
	eventually is "${ids[2]}" state running
	sluice task cancel "${ids[1]}"
	gone "$(<escaped)"
	is "${ids[2]}" state running
	sluice task cancel "${ids[2]}"
	kill "$(<daemon)"
}

test_a_workers_death() {
	afresh -j 1
	mapfile -t ids < <(submit --retries 3 --file - <<-'EOF'
		setsid sleep 999 & echo $! >pid; wait
		touch ran
	EOF
	)
	other=$(submit -- echo alive)
	skipped=$(submit --after "${ids[1]}" -- true)
	eventually test -s pid
	kill -KILL "$(field "${ids[0]}" worker)"
	for id in "${ids[@]}"; do
		exits 125 sluice task fetch "$id"
		matches "$err" 'its worker died'
	done
	gone "$(<pid)"
	equal "$(field "${ids[0]}" attempts) $(field "$skipped" reason)" '1 skipped'
	equal "$(sluice task fetch "$other")" alive
	matches "$(sluice task ls)" "${ids[1]} +failed .*its worker died"
	equal "$(sluice worker)" 1
	[[ ! -e ran ]]

	id=$(submit --retries 3 -- sh -c 'sleep 999 & echo $! >pid; kill -KILL $PPID; wait')
	exits 125 sluice task fetch "$id"
	matches "$err" 'its worker died'
	eventually gone "$(<pid)"
	afresh
}

test_the_limit_holds_across_cgroups() {
	[[ -e /sys/fs/cgroup/cgroup.procs ]] || skip 'no cgroups'
	afresh -j 1
	start_family
	for group in /sys/fs/cgroup/queue-{1,2}; do
		mkdir "$group"
		last=$(echo 0 >"$group"/cgroup.procs && submit -- cat /proc/self/cgroup)
	done
	equal "$(sluice task ls -q --state running)" "$id"
	echo 1 >/sys/fs/cgroup/queue-1/cgroup.kill
	eventually is $((last - 1)) reason worker
	sluice task cancel "$id"
	equal "$(sluice task fetch "$last")" 0::/queue-2
	afresh
	eventually rmdir /sys/fs/cgroup/queue-1
	eventually rmdir /sys/fs/cgroup/queue-2
}

test_a_stopped_worker_holds_up_nobody() {
	afresh -j 1
	sluice task pause
	first=$(submit -- echo first)
	second=$(submit -- true)
	kill -STOP "$(field "$first" worker)"
	sluice task resume
	sluice task wait "$second"
	is "$first" result 'its worker is stopped'
	kill -CONT "$(field "$first" worker)"
	equal "$(sluice task fetch "$first")" first
	afresh
}

test_pause_and_a_new_priority() {
	afresh -j 1
	sluice task pause
	mapfile -t ids < <(printf 'echo %s >>order\n' a b c | submit --file -)
	nop=$(submit --kernel nop)
	sluice task priority "${ids[2]}" 5
	sluice task priority "${ids[0]}" -5
	is "$nop" result 'the queue is paused'
	matches "$(sluice task queues)" paused
	[[ ! -e order ]]
	sluice task resume
	sluice task wait
	equal "$(<order)" $'c\nb\na'
	exits 1 sluice task priority "$nop" 1
	matches "$err" 'finished already'
	afresh
}

test_slots() {
	afresh -j 3
	start_family --slots 2
	wide=$(submit --slots 2 -- true)
	narrow=$(submit -- true)
	widest=$(submit --slots 9 -- true)
	equal "$(sluice task ls -q --state queued | xargs)" "$wide $narrow $widest"
	matches "$(sluice task show "$wide")" 'queued for a slot.*2 of 3 slots in use'
	sluice task cancel "$wide"
	sluice task wait "$narrow"
	is "$widest" state queued
	sluice task cancel "$id"
	sluice task wait "$widest"
	afresh
}

test_log_of_a_running_task_and_late_output() {
	mkfifo go late
	id=$(submit -- sh -c 'echo one; read -r _ <go; echo two >&2; (read -r _ <late; echo three) &')
	sluice task log -f "$id" >followed 2>&1 &
	eventually grep -q one followed
	equal "$(sluice task log "$id")" one
	echo >go
	wait $!
	equal "$(<followed)" $'one\ntwo'
	is "$id" state 'done'
	echo >late
	eventually sh -c "sluice task log $id | grep -q three"
}

test_show() {
	afresh
	long=$(printf %0300d 0)
	id=$(submit --retries 1 -- sh -c 'dd if=/dev/zero of=/dev/null bs=20M count=1' "it's" "$long" $'\e')
	sluice task wait "$id"
	exits 0 sluice task show "$id"
	matches "$out" "count=1' 'it'\\\\''s' $long '.x1b'"
	matches "$out" "Folder: +$PWD.*Submitted: +20.*Ended: .*1 of 2.*CPU time: .*Peak memory: +2[0-9.]+ MiB"
	equal "$(sluice task show --json "$id" | jq -r '.command[3]')" "it's"
	first=$(submit --delay 999 -- true)
	matches "$(sluice task show "$first")" 'waiting for its delay'
	matches "$(sluice task show "$(submit --after "$id,$first" -- true)")" "waiting for task $first"
	exits 2 sluice task show 999999
	afresh
}

test_filters_and_watch() {
	afresh
	mapfile -t ids < <(submit --file - <<<$'true\nfalse\ntrue x\nfalse x')
	exits 1 sluice task wait
	equal "$(sluice task ls -q --state failed,cancelled | xargs)" "${ids[1]} ${ids[3]}"
	equal "$(sluice task ls -q --label x --state finished --last 1)" "${ids[3]}"
	equal "$(sluice task ls --json -n 2 | jq -c '[.tasks[].id]')" "[${ids[2]},${ids[3]}]"
	sluice task ls --watch >seen &
	eventually grep -q false seen
	submit --label news --kernel nop
	eventually grep -q news seen
	kill $!
}

test_a_file_as_an_editor_saves_it() {
	for command in 'echo  a' '/bin/echo a' '{ "echo" a; }' '{"command": "echo a"}'; do
		printf '\xef\xbb\xbf# note\r\n\r\n  %s \r\n\r\n%s' "$command" "$command" >file
		mapfile -t ids < <(submit --file file)
		equal "${#ids[@]} $(sluice task fetch "${ids[0]}")" '2 a'
	done
}

test_a_file_is_a_graph() {
	afresh
	earlier=$(submit -- true)
	cat >graph <<-EOF
		{"name": "last", "command": "cat sub/a b", "after": ["a", "b", $earlier]}
		{"name": "a", "command": "echo a >a", "folder": "sub", "after": "make", "on": 1}
		{"name": "b", "command": ["sh", "-c", "echo b >b"], "timeout": "5m", "slots": 2}
		{"name": "make", "command": "mkdir sub", "priority": 3, "on": "0-1"}
	EOF
	sluice task pause
	mapfile -t ids < <(submit --file graph)
	is "${ids[3]}" worker "$(field "${ids[0]}" worker)"
	sluice task resume
	equal "$(sluice task fetch "${ids[0]}")" $'a\nb'
	equal "$(field "${ids[1]}" label) $(field "${ids[1]}" cpu)" 'a 1'

	printf '{"command": "true"}\n{"command": "true", "after": 999999}\n' >graph
	exits 2 submit --file graph
	matches "$err" 'no task 999999'
	equal "$(sluice task ls -q | wc -l)" 5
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
	id=$(submit -- sh -c "head -c $size /dev/zero; grep VmHWM /proc/\$PPID/status >memory")
	equal "$(ulimit -Sv 16384 && sluice task fetch "$id" | wc -c)" $size
	read -r _ peak _ <memory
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
	matches "$(as 1601 --no-new-privs sluice run -- grep NoNewPrivs /proc/self/status)" 1
	as 1601 sluice task clear
	as 1601 sluice worker --stop
}

test_the_example() {
	matches "$("$build/examples/task_graph")" 'sum 2097152, as expected'
}

run_tests
