#!/bin/bash
# SPDX-License-Identifier: MIT
# The examples of the manual.
# shellcheck source=tests/lib.sh
. tests/lib.sh

examples=$build/examples

test_turns() {
	exits 0 "$examples/co_turns"
	equal "$out" $'task 1, step 1\ntask 2, step 1\ntask 1, step 2\ntask 2, step 2'
}

test_condition() {
	exits 0 "$examples/co_condition"
	equal "$out" $'left waits\nright waits\nwoke 2\nleft got 42\nright got 42'
}

test_timer() {
	exits 0 "$examples/co_timer"
	equal "$out" $'tick 1\ntick 2\ntick 3\nthe timer is closed'
}

test_producer() {
	exits 0 "$examples/co_producer"
	equal "$out" $'1\n4\n9\n16\n25'
}

test_echo() {
	local port line

	"$examples/co_echo" 0 >log 2>&1 &
	# shellcheck disable=SC2064
	trap "kill $!" EXIT
	eventually grep -q 'listening' log
	port=$(sed -n 's/^listening on 127.0.0.1://p' log)
	# A silent client must not hold up the other.
	exec 3<>"/dev/tcp/127.0.0.1/$port" 4<>"/dev/tcp/127.0.0.1/$port"
	echo second >&4 && read -r -t 60 line <&4
	equal "$line" second
	echo first >&3 && read -r -t 60 line <&3
	equal "$line" first
}

test_echo_refuses_a_bad_port() {
	exits 2 "$examples/co_echo" 70000
	matches "$err" usage
}

run_tests
