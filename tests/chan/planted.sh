#!/bin/bash
# SPDX-License-Identifier: MIT
# The tests of kills and stops must catch the faults of planted.sed.
. tests/lib.sh

# catches FAULT PROGRAM TEST PATTERN
catches() {
	PLANTED_FAULT=$1 exits 1 "$build/tests/chan/planted/$2" -t "$3"
	grep -E "$4" <<<"$out$err"
}

steps_catch() {
	skip_under_sanitizer 'adds steps of its own'
	catches "$@"
}

test_with_no_fault_the_build_passes() { "$build/tests/chan/planted/progress_test" -t in_put_to_a_slot; }
test_a_stop_catches_a_late_write() { steps_catch mark progress_test in_put_to_a_slot 'seen|message'; }
test_a_stop_catches_a_stall() { steps_catch step step_test in_put 'put_whole'; }
test_a_kill_catches_a_lost_hold() { steps_catch late progress_test in_holding_a_buffer 'lost'; }
test_random_kills_catch_a_lost_hold() { catches drop hold_test random_kills_lose_no_job 'lost'; }

run_tests
