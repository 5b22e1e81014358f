#!/bin/bash
# SPDX-License-Identifier: MIT
# Every interleaving of the ring protocol, in small configurations, by Spin.
. tests/lib.sh

# search NAME=VALUE...: ring.pml says what each means.
search() {
	local -A value=([SLOTS]=1 [PUTTERS]=1 [TAKERS]=1 [EACH]=1 [WAYS]=3 [HOLD]=0 [FATE]=0
		[CLOSER]=0 [RENDEZVOUS]=0 [CURSORS]=0 [WAKE]=0 [ONCE]=0 [PLANT]=0)
	local setting options=()

	for setting; do value[${setting%=*}]=${setting#*=}; done
	for setting in "${!value[@]}"; do options+=("-D$setting=${value[$setting]}"); done
	spin "${options[@]}" -a "$top/tests/model/ring.pml"
	# Partial order reduction is not sound with `unless`.
	cc -O"$((more ? 2 : 0))" -w -DSAFETY -DNOREDUCE -DMEMLIM=8192 -o pan pan.c
	./pan -E -n -w$((more ? 27 : 22)) >result || true
	cat result
}

holds() {
	search "$@"
	grep -q 'errors: 0' result
	exits 1 grep -E 'too small|not completed' result
}

is_caught() {
	search "$@"
	grep -q 'assertion violated' result
}

# A soak has time for one more message.
more=$((${SLUICE_SOAK:-1} > 1))
kill=FATE=1 stop=FATE=2

test_two_putters_and_a_kill() { holds PUTTERS=2 SLOTS=$((1 + more)) WAYS=2 $kill; }
test_two_putters_and_a_stop() { holds PUTTERS=2 SLOTS=2 WAYS=1 $stop; }
test_two_takers_and_a_stop() { holds TAKERS=2 EACH=2 WAYS=2 $stop; }
test_holders_and_a_kill() { holds TAKERS=2 HOLD=1 WAYS=$((1 + 2 * more)) $kill; }
test_waking_one() { holds WAKE=1 WAYS=0 TAKERS=2 SLOTS=2 EACH=2 ONCE=1; }
test_waking_one_and_a_kill() { holds WAKE=1 WAYS=0 TAKERS=2 EACH=$((1 + more)) $kill; }
test_waking_one_and_a_stop() { holds WAKE=1 WAYS=0 TAKERS=2 EACH=$((1 + more)) $stop; }
test_waking_at_the_end() { holds WAKE=1 WAYS=2 TAKERS=2 HOLD=1 CLOSER=$more; }
test_cursors_over_laps() { holds SLOTS=2 EACH=4 WAYS=1 CURSORS=1 $kill; }
test_close() { holds SLOTS=2 EACH=$((1 + more)) CLOSER=1 $kill; }
test_rendezvous() { holds EACH=$((1 + more)) RENDEZVOUS=1 $kill; }

test_planted_wake_up_that_is_not_passed_on() {
	is_caught PLANT=1 WAKE=1 WAYS=0 TAKERS=2 SLOTS=2 EACH=2 ONCE=1
}
test_planted_step_over_that_drops_the_mark() { is_caught PLANT=2 PUTTERS=2 WAYS=1; }
test_planted_buffer_with_no_generation() { is_caught PLANT=3 TAKERS=2 EACH=2 WAYS=2; }
test_planted_put_that_wakes_nobody() { is_caught PLANT=4 WAKE=1; }
test_planted_release_that_hides_the_end() { is_caught PLANT=5 WAKE=1 TAKERS=2 HOLD=1 CLOSER=1 WAYS=2; }
test_planted_end_with_no_seal() { is_caught PLANT=6 CLOSER=1 WAYS=2; }
test_planted_repair_that_wakes_nobody() { is_caught PLANT=7 WAKE=1 TAKERS=2 HOLD=1 WAYS=2 $kill; }

run_tests
