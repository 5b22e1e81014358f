#!/bin/bash
# SPDX-License-Identifier: MIT
# `sluice chan`, and the device from the shell.
. tests/lib.sh

dev=/dev/sluice/c

fresh() {
	sluice chan rm c 2>/dev/null || true
	sluice chan create c "$@"
}

field() {
	sluice chan ls --json | jq -r ".channels[] | select(.name == \"c\") | .$1"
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
	sluice chan take $dev -0 -n 3 | cmp - sent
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
	exits 1 cat $dev
	equal "$(field state)" failed
}

test_timeouts() {
	fresh --capacity 0
	exits 124 sluice chan take c --timeout 10ms
	exits 124 sluice chan take c --timeout 0
	exits 124 sluice chan put c --timeout 0.01 unwanted
	echo wanted >$dev &
	equal "$(sluice chan take c -n 1)" wanted
}

test_stream() {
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
	equal "$(field length)" 1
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
	exits 1 "${nobody[@]}" sluice chan create mine
	matches "$err" 'group sluice'
	fresh --mode 602
	equal "$(stat -c %a $dev)" 602
	"${nobody[@]}" sluice chan put c hello
	exits 1 "${nobody[@]}" sluice chan take c
	equal "$(sluice chan take c -n 1)" hello
}

test_bad_input() {
	local name

	fresh
	for name in '' a/b .hidden control 'a b' "$(printf '%064d' 0)"; do
		exits 2 sluice chan create "$name"
	done
	exits 1 sluice chan create c
	exits 2 sluice chan create d --max-size 65M
	exits 2 sluice chan create d --capacity many
	exits 2 sluice chan create d --capacity 16M --max-size 64M
	exits 2 sluice chan create d --mode 999
	exits 1 sluice chan take absent
	matches "$err" "no channel 'absent'"
	matches "$(sluice chan ls)" $'\nc +0600 +0 +messages +0 +1024 +64 KiB'
}

test_output_ends_quietly() {
	fresh
	yes | sluice chan put c 2>/dev/null &
	equal "$(sluice chan take c 2>&1 | head -n 1)" y
	exits 1 sh -c 'sluice chan take c >/dev/full'
	sluice chan close c
	wait
}

test_rmmod() {
	fresh
	"$build/tests/chan/pending_take" $dev >said &
	eventually grep -q pending said
	exits 1 rmmod sluice
	kill -KILL $!
	eventually rmmod sluice
	[[ ! -e /dev/sluice ]]
	exits 1 sluice chan ls
	matches "$err" 'module'
	insmod "$build/sluice.ko"
}

run_tests
