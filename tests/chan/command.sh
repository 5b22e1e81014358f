#!/bin/bash
# SPDX-License-Identifier: MIT
# `sluice chan`: with files, or under SLUICE_BACKEND=module with devices, which the shell can use too.
. tests/lib.sh

dev=/dev/sluice/c

with_module() {
	[[ ${SLUICE_BACKEND-} == module ]]
}

fresh() {
	with_module || export SLUICE_DIR=$PWD/channels
	sluice chan rm c 2>/dev/null || true
	sluice chan create c "$@"
}

field() {
	sluice chan ls --json | jq -r ".channels[] | select(.name == \"c\") | .$1"
}

stat_has() {
	sluice chan stat c --json | jq -e "[$1] | any" >/dev/null
}

test_echo_and_cat() {
	fresh
	[[ -c $dev && -d '/sys/class/sluice/sluice!c' ]]
	echo one >$dev
	echo two >$dev
	sluice chan put c three -- '-f  our'
	equal "$(sluice chan take c -n 3)" $'one\ntwo\nthree'
	sluice chan close c
	equal "$(cat $dev)" '-f  our'
	exits 1 sh -c "echo late >$dev"
	exits 1 sluice chan put c late
	matches "$err" 'c: closed'
}

test_lines() {
	fresh --capacity 7
	{ seq 3000 && printf '\n\xff no newline'; } >sent
	(sluice chan put c <sent && sluice chan close c) &
	sluice chan take c >got
	echo >>sent
	cmp sent got
}

test_nul() {
	fresh
	printf 'a\nb\0\0c\n\0' | tee sent | sluice chan put c -0
	sluice chan take "$(field path)" -0 -n 3 | cmp - sent
}

test_too_long() {
	fresh --max-size 4
	exits 2 sluice chan put c <<<$'1234\n12345\n6'
	matches "$err" 'line 2 is over .* 4 B'
	exits 2 sluice chan put c </dev/zero
	equal "$(field length)" 1
}

test_failure() {
	fresh
	sluice chan put c last
	sluice chan close c --error $'disk \e[1mfull'
	exits 1 sluice chan take c
	equal "$out" last
	matches "$err" 'closed with an error: disk \\x1b\[1mfull'
	! with_module || exits 1 cat $dev
	equal "$(field state)" failed
}

test_timeouts() {
	fresh --capacity 0
	exits 124 sluice chan take c --timeout 10ms
	exits 124 sluice chan take c --timeout 0
	exits 124 sluice chan put c --timeout 0.01 unwanted
	sluice chan put c wanted &
	equal "$(sluice chan take c -n 1)" wanted
}

test_a_stream() {
	fresh --stream --capacity 3 --max-size 1000
	head -c 300000 /dev/urandom >sent
	(sluice chan put c <sent && sluice chan close c) &
	sluice chan take c | cmp - sent
}

test_a_stream_through_the_device() {
	fresh --stream --capacity 3 --max-size 1000
	head -c 300000 /dev/urandom >sent
	(cat sent >$dev && sluice chan put c <sent && sluice chan put c end && sluice chan close c) &
	{ dd bs=7 count=100 iflag=fullblock status=none && cat; } <$dev >got
	cat sent sent - <<<end | cmp - got
}

test_count_on_a_stream_is_of_lines() {
	fresh --stream
	seq 8 12 | sluice chan put c
	equal "$(sluice chan take c -n 3)" $'8\n9\n10'
	equal "$(sluice chan take c -n 1)" 11
}

test_closed_standard_streams() {
	fresh
	sluice chan put c one two
	exits 1 sh -c 'sluice chan take c -n 1 >&-'
	exits 1 sh -c 'sluice chan put c <&-'
	equal "$(field length)" 2
}

test_a_bound_command_may_read_the_terminal() {
	fresh
	script -qec 'sluice chan bind c -- head -n 1' /dev/null >/dev/null <<<typed
	equal "$(sluice chan take c)" typed
}

test_bind() {
	fresh
	sluice chan bind c -- printf '%s\n' a 'b c'
	equal "$(sluice chan take c)" $'a\nb c'

	fresh
	exits 1 sluice chan bind c -- sh -c 'echo partial; exit 3'
	exits 1 sluice chan take c
	equal "$out" partial
	matches "$err" 'sh failed: exit 3'

	fresh
	sluice chan bind c -- sh -c 'echo started; exec sleep 1000' &
	equal "$(sluice chan take c -n 1)" started
	kill -KILL $!
	exits 1 sluice chan take c
	matches "$err" 'has died'
}

test_bind_puts_no_unfinished_line() {
	local end

	for end in 'kill -KILL $$' 'exit 3'; do
		fresh
		exits 1 sluice chan bind c -- sh -c "printf 'whole\\nhal'; $end"
		exits 1 sluice chan take c
		equal "$out" whole
	done
	fresh
	sluice chan bind c -- printf 'no newline'
	equal "$(sluice chan take c)" 'no newline'
}

test_permissions() {
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

	fresh
	exits 1 "${nobody[@]}" cat $dev
	exits 1 "${nobody[@]}" sluice chan take c
	matches "$err" 'Permission denied'
	fresh --mode 602
	equal "$(stat -c %a $dev)" 602
	"${nobody[@]}" sluice chan put c hello
	exits 1 "${nobody[@]}" sluice chan take c
	equal "$(sluice chan take c -n 1)" hello
	fresh --mode 604
	sluice chan put c one two
	equal "$("${nobody[@]}" sluice chan take c -n 1)" one
	"${nobody[@]}" sluice chan stat c
}

test_bad_input() {
	local name

	fresh
	for name in '' .hidden control 'a b' "$(printf '%064d' 0)"; do
		exits 2 sluice chan create "$name"
	done
	exits 1 sluice chan create absent/c
	matches "$err" 'folder does not exist'
	exits 2 sluice chan create d --broadcast --capacity 0
	exits 2 sluice chan create d --broadcast --stream
	exits 2 sluice chan take c --lag
	exits 2 sluice chan create d --max-size 65M
	exits 2 sluice chan create d --capacity many
	exits 2 sluice chan create d --capacity 16M --max-size 64M
	exits 2 sluice chan create d --mode 999
	exits 1 sluice chan take absent
	matches "$err" "no channel 'absent'"
	matches "$(sluice chan ls)" $'\nc +0600 +[0-9]+ +messages +0 +1024 +64 KiB'
}

test_output_ends_quietly() {
	fresh
	yes | sluice chan put c 2>/dev/null &
	equal "$(sluice chan take c 2>&1 | head -n 1)" y
	exits 1 sh -c 'sluice chan take c >/dev/full'
	sluice chan close c
	wait
}

test_create_can_be_repeated() {
	fresh --capacity 5
	sluice chan put c kept
	sluice chan create c --capacity 5
	exits 1 sluice chan create c --capacity 6
	matches "$err" 'with other options'
	exits 1 sluice chan create c --capacity 5 --mode 666
	matches "$err" 'with mode 0600'
	equal "$(sluice chan take c -n 1)" kept
}

test_a_plain_file_in_the_way_is_named() {
	local path

	fresh
	path=$(field path)
	sluice chan rm c
	echo early >"$path"
	exits 1 sluice chan create c
	rm "$path"
	matches "$err" "$path is not a channel"
}

test_a_failed_write_loses_nothing() {
	fresh --max-returns 1
	seq 500 | sluice chan put c
	sluice chan close c
	exits 1 sh -c 'sluice chan take c >/dev/full'
	matches "$err" 'No space left'
	sluice chan take c | sort -n | cmp - <(seq 500)
}

# The taker is blocked on a pipe that is full, and holds messages.
test_a_signal_loses_nothing() {
	local signal fd

	seq -f %0999g 1000 >sent
	for signal in TERM KILL; do
		fresh
		sluice chan put c <sent
		sluice chan close c
		mkfifo $signal
		sluice chan take c >$signal &
		exec {fd}<$signal
		eventually stat_has '.taken > 0 and .held > 0'
		eventually grep -q '^State:.S' /proc/$!/status
		kill -$signal $!
		wait $! || equal $? $((128 + $(kill -l $signal)))
		{ cat <&$fd && sluice chan take c; } | sort | cmp - sent
	done
}

test_a_taker_follows_a_restarted_producer() {
	local taker

	fresh
	sluice chan take c --follow >got &
	taker=$!
	exits 1 sluice chan bind c -- sh -c 'echo one; kill -KILL $$'
	equal "$(field state)" failed
	sluice chan bind c -- sh -c 'echo two; exec sleep 1000' &
	eventually grep -q two got
	kill -KILL $!
	wait $! || true
	sluice chan bind c -- echo three
	wait $taker
	equal "$(<got)" $'one\ntwo\nthree'
	stat_has '.restarts == 2 and .state == "closed"'
}

test_what_was_set_aside_can_be_taken() {
	local fd

	fresh --max-returns 1 --max-size 2M
	head -c 2000000 /dev/zero | tr '\0' x | sluice chan put c
	mkfifo unread
	exec {fd}<>unread
	sluice chan take c >&$fd &
	eventually stat_has ".participants[] | .pid == $! and .holds == 1 and .held_seconds >= 0"
	kill -KILL $!
	eventually stat_has '.aside == 1 and .length == 0'
	exits 124 sluice chan take c --timeout 0
	equal "$(sluice chan take c --aside | wc -c)" 2000001
	equal "$(sluice chan take c --aside)" ''
}

test_a_broadcast() {
	fresh --broadcast --capacity 8
	sluice chan take c >one &
	sluice chan take c >two &
	eventually stat_has '.subscribers == 2 and .kind == "broadcast"'
	seq 3000 | sluice chan put c
	sluice chan close c
	wait
	seq 3000 | cmp - one
	cmp one two
}

test_a_subscriber_that_lags_is_told() {
	fresh --broadcast --capacity 8
	sluice chan take c --lag >got 2>said &
	eventually stat_has '.participants[] | .waits_for == "a message"'
	kill -STOP $!
	eventually grep -q '^State:.T' /proc/$!/status
	seq 100 | sluice chan put c
	stat_has '.participants[0].lag == 100'
	sluice chan close c
	kill -CONT $!
	wait $!
	equal "$(tail -n 1 got)" 100
	matches "$(<said)" "missed $((100 - $(wc -l <got))) messages"
}

test_stat_shows_who_waits() {
	fresh --capacity 2
	sluice chan bind c -- printf '%s\n' a bb ccc &
	eventually stat_has ".participants[] | .pid == $! and .waits_for == \"room\""
	stat_has '.length == 2 and .bytes == 3 and .put == 2 and .taken == 0'
	matches "$(sluice chan stat c)" "$! +sluice +bound +room"
	sluice chan take c
	stat_has '.length == 0 and .put == 3 and .taken == 3 and .participants == []'
}

test_rmmod() {
	fresh
	"$build/tests/chan/pending_take" $dev >said &
	eventually grep -q pending said
	exits 1 rmmod sluice
	kill -KILL $!
	eventually rmmod sluice
	[[ ! -e /dev/sluice ]]
	equal "$(sluice chan ls)" ''
	insmod "$build/sluice.ko"
}

# The VM is slow, so it leaves out what does not depend on the kind of channel.
if with_module; then
	unset -f test_{bad_input,nul,too_long,a_stream,closed_standard_streams} \
		test_{a_bound_command_may_read_the_terminal,bind_puts_no_unfinished_line} \
		test_{count_on_a_stream_is_of_lines,a_subscriber_that_lags_is_told}
else
	unset -f test_{echo_and_cat,a_stream_through_the_device,permissions,rmmod}
fi
run_tests
