#!/bin/bash
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC1083,SC2094
. tests/map/lib.sh

is_stopped() {
	grep -q ') T ' "/proc/$1/stat"
}

# peak_kib CMD...: the most memory that any one of its processes used.
peak_kib() {
	/usr/bin/time -o peak -f %M "$@" | wc -c >bytes
	cat peak
}

test_inputs_stay_text() {
	printf '%s\0' 'a b' $'new\nline' '$(touch x)' '`touch x`; touch x' "it's \"so\"" -n '' '{}' \
		$'\xff\xfe' $'cr\r' '*' >inputs
	sluice map -k -0 -- printf '%s\0' <inputs | cmp - inputs
	sluice map -k -0 --shell -- 'printf "%s\0" {} | cat' <inputs | cmp - inputs
	sluice map -k -0 --dry-run -- printf '%s\0' <inputs | sh | cmp - inputs
	[[ ! -e x ]]
}

test_windows_lines_are_clean_lines() {
	equal "$(printf '\xef\xbb\xbfa\r\nb\r\nc' | sluice map -k echo '<{}>')" $'<a>\n<b>\n<c>'
}

test_bad_usage_and_input() {
	exits 2 sluice map
	exits 2 sluice map --resume true
	exits 2 sluice map -j many true
	exits 2 sluice map -j 2000 true
	exits 2 sluice map --halt now,fail=1 true
	matches "$err" 'write --halt=now'
	exits 2 sluice map -a nowhere true
	exits 2 sluice map -a . true
	matches "$err" 'Is a directory'
	exits 2 sluice map -k echo < <(printf 'a\nb\0c\nd\n')
	equal "$out" a
	matches "$err" 'input 2 has a NUL byte: use -0'
	exits 2 sluice map echo < <(printf 'a\rb\r')
	matches "$err" 'end in CR alone'
	exits 2 sluice map echo < <(yes | tr -d '\n')
	matches "$err" 'input 1 is longer than'
	equal "$(head -c 131071 /dev/zero | tr '\0' x | sluice map printf %s | wc -c)" 131071
	exits 0 sluice map false </dev/null
}

test_outputs_never_interleave() {
	seq 8 | sluice map -j 8 sh -c 'for i in 1 2 3; do yes "$0" | head -n 60000; done' >all
	equal "$(uniq -c all | awk '{ print $1 }' | uniq -c | xargs)" '8 180000'
}

test_order_is_kept_on_request() {
	local job='[ "$0" = 1 ] && until [ -e 40 ]; do sleep 0.02; done; touch "$0"; seq "$0" 20000'

	seq 40 | sluice map -j 3 -k sh -c "$job" >all
	for i in {1..40}; do seq "$i" 20000; done | cmp - all
}

test_jobs_is_a_limit_and_is_reached() {
	seq 12 | sluice map -j 4 sh -c 'echo + >>log; until [ "$(wc -l <log)" -ge 4 ]; do sleep 0.02; done
					 echo - >>log'
	equal "$(awk '{ n += $1 1; if (n > most) most = n } END { print most }' log)" 4
}

# Job 100 follows many short ones, so the next has been sent to the same worker.
test_nothing_waits_behind_a_slow_command() {
	seq 200 | sluice map -j 2 sh -c 'echo "$0" >>ran; [ "$0" = 100 ] || exit 0
					  until [ "$(wc -l <ran)" = 200 ]; do sleep 0.02; done'
	seq 200 | cmp - <(sort -n ran)
}

test_starts_before_its_input_ends() {
	{ echo one && eventually has_lines seen 1 && echo two; } | sluice map echo >seen
	equal "$(<seen)" $'one\ntwo'
}

test_commands_do_not_eat_the_input() {
	equal "$(seq 3 | sluice map -j 1 sh -c 'cat; echo "$0"')" "$(seq 3)"
}

test_memory_is_flat() {
	local few many

	need_plain_malloc
	few=$(seq 1000 | peak_kib sluice map --dry-run echo)
	many=$(seq 1000000 | peak_kib sluice map --dry-run echo)
	equal "$(<bytes)" 11888896
	((many < few + 2048))
	many=$(seq $((2000 * ${SLUICE_SOAK:-1})) | peak_kib sluice map -j 2 -k --joblog log echo)
	((many < few + 4096))
	many=$(echo 1G | peak_kib sluice map head -c {} /dev/zero)
	equal "$(<bytes)" $((1 << 30))
	((many < few + 8192))
}

test_a_full_disk_is_an_error() {
	exits 1 sh -c 'echo x | sluice map --joblog log echo >/dev/full'
	matches "$err" 'cannot write the output: No space'
	equal "$(wc -l <log)" 1
	exits 1 sluice map --joblog /dev/full echo <<<x
	exits 1 bash -c 'ulimit -f 4000; echo 9M | sluice map head -c {} /dev/zero'
	equal "$out" ''
	matches "$err" 'cannot use a temporary file'
}

test_head_ends_it_quietly() {
	exits 0 bash -c 'yes 2>/dev/null | sluice map echo | head -n 1'
	equal "$out|$err" 'y|'
}

test_failures_are_listed_at_the_end() {
	exits 1 sluice map -k sh -c 'echo "$0"; eval "$0"' <<<$'exit 3\ntrue\nkill -9 $$ #\e[31m'
	matches "$err" '2 of 3 failed:.*#1 .*: exit 3.*#3 .*\\x1b.*: killed by SIGKILL'
	exits 1 sluice map no-such-program <<<x
	matches "$err" 'command not found.*exit 127'
}

test_retries() {
	local job='echo >>"$0"; wc -l <"$0"; [ "$(wc -l <"$0")" -gt "$0" ]'

	exits 1 sluice map -k --retries 2 sh -c "$job" < <(seq 0 3)
	equal "$out" $'1\n2\n3\n3'
	matches "$err" '1 of 4 failed'
}

test_halt() {
	exits 1 sluice map -j 1 --halt sh -c 'echo "$0"; [ "$0" != 50 ]' < <(seq 100)
	equal "$out" "$(seq 50)"
	exits 1 sluice map -j 2 --halt=now sh -c '[ "$0" = 2 ] || exec sleep 1000; false' < <(seq 9)
	matches "$err" '1 of 1 failed.*halted'
}

test_timeout_ends_all_that_the_command_started() {
	exits 1 sluice map --timeout 1 sh -c '(setsid sleep 1000 & echo $! >pid); sleep 1000' <<<x
	matches "$err" 'timed out after 1'
	[[ ! -s pid ]] || is_gone "$(<pid)"
}

# The daemon's own child loses its parent while the second job runs, which is then stopped.
test_a_daemon_outlives_its_job_and_the_next() {
	cat >daemon <<-'EOF'
		until [ -e next ]; do sleep 0.02; done
		sleep 1000 &
		echo $! >pid
	EOF
	exits 1 sluice map -j 1 sh -c {} ::: 'sh daemon >/dev/null 2>&1 &' \
		'touch next; until [ -s pid ]; do sleep 0.02; done; kill $PPID; sleep 1000'
	if is_gone "$(<pid)"; then fail 'the daemon was ended'; fi
	kill "$(<pid)"
}

# stop_with SIGNAL STATUS
stop_with() {
	local map status=0

	rm -f pids
	seq 9 | sluice map -j 2 sh -c 'sh -c "echo \$\$ >>pids; echo $PPID >>pids; exec sleep 1000"; :' 2>errors &
	map=$!
	eventually has_lines pids 4
	kill "-$1" "$map"
	wait "$map" || status=$?
	equal "$status" "$2"
	while read -r pid; do eventually is_gone "$pid"; done <pids
	equal "$(wc -l <pids)" 4
}

test_signals_end_the_commands() {
	stop_with INT 130
	matches "$(<errors)" 'stopped by SIGINT'
	stop_with TERM 143
	stop_with KILL 137
}

test_a_killed_worker_fails_only_its_job() {
	exits 1 sluice map -j 2 -k sh -c '[ "$0" != 30 ] || { kill -9 $PPID; sleep 1000; }; echo "$0"' \
		< <(seq 60)
	equal "$out" "$(seq 60 | grep -vx 30)"
	matches "$err" '1 of 60 failed.*worker [0-9]+ was killed by signal 9'
	exits 0 sluice map --retries 1 sh -c '! mkdir once || { kill -9 $PPID; sleep 1000; }' <<<x
}

# The master is held up, so that the output of job 29 is still with the worker when job 30 is due.
test_a_killed_worker_loses_no_earlier_output() {
	cat >job <<-'EOF'
		case $1 in
		29) kill -STOP "$master"; (sleep 0.2; kill -CONT "$master") >&- 2>&- & seq 2000 ;;
		30) kill -9 $PPID; sleep 1000 ;;
		esac
	EOF
	exits 1 sh -c 'export master=$$; seq 31 >inputs; exec sluice map -j 1 -a inputs sh job'
	equal "$out" "$(seq 2000)"
	matches "$err" '1 of 31 failed'
}

# Once the worker's parent has reaped it and sleeps again, it has told the master.
test_a_killed_idle_worker_loses_nothing() {
	local parent

	{
		echo 1
		eventually has_lines seen 1
		parent=$(cut -d ' ' -f 4 "/proc/$(<seen)/stat")
		kill -9 "$(<seen)"
		eventually test ! -e "/proc/$(<seen)"
		eventually grep -q ') S ' "/proc/$parent/stat"
		echo 2
	} | sluice map -j 1 sh -c 'echo $PPID' >seen
	equal "$(wc -l <seen)" 2
}

test_a_terminal_gets_a_progress_bar() {
	printf '%s\n' . . go >inputs
	echo "$await" >await
	script -qefc 'cat inputs | sluice map sh -c ". ./await"' screen </dev/null >/dev/null &
	eventually grep -sqE '\[#{16}\.{8}\] 2/3, 0:[0-9:]{5} left, 1 running' screen
	touch go
	wait $!
	exits 0 sluice map sleep <<<0.3
	equal "$err" ''
}

test_ctrl_z_suspends_the_commands() {
	local command worker

	skip_under_tsan 'loses its handlers to a vfork child'
	mkfifo go
	set -m
	env --default-signal sluice map sh -c 'echo $$ $PPID >pids; exec cat "$0"' <<<go >seen &
	set +m
	eventually has_lines pids 1
	read -r command worker <pids
	kill -TSTP -- -$!
	eventually is_stopped "$command"
	eventually is_stopped "$worker"
	kill -CONT -- -$!
	echo resumed >go
	eventually is_gone $!
	equal "$(<seen)" resumed
}

test_a_prompt_fails_and_does_not_hang() {
	exits 1 script -qec 'sluice map cat ::: /dev/tty' /dev/null </dev/null
	matches "$out" 'cat /dev/tty: it wanted the terminal'
}

test_ctrl_c_on_a_terminal() {
	seq 5 >inputs
	exits 130 script -qec "exec sluice map -j 2 -a inputs sh -c 'echo \$\$ >>pids; exec sleep 1000'" \
		/dev/null < <(eventually has_lines pids 2 && printf '\3')
	while read -r pid; do eventually is_gone "$pid"; done <pids
}

run_tests
