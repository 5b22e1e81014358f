#!/bin/bash
# SPDX-License-Identifier: MIT
# Every interleaving of the ring protocol, in small configurations, by Spin.
. tests/lib.sh

# search SLOTS PUTTERS TAKERS EACH CLOSER RENDEZVOUS [PLANT]
search() {
	spin -DSLOTS="$1" -DPUTTERS="$2" -DTAKERS="$3" -DEACH="$4" -DCLOSER="$5" -DRENDEZVOUS="$6" \
		-DPLANT="${7:-0}" -a "$top/tests/model/ring.pml"
	# Partial order reduction is not sound with `unless`.
	cc -O1 -w -DSAFETY -DNOREDUCE -DMEMLIM=8192 -o pan pan.c
	./pan -E -w24 >result || true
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

test_two_putters() { holds 2 2 1 1 0 0; }
test_two_takers() { holds 1 1 2 $((1 + more)) 0 0; }
test_laps_of_a_full_ring() { holds 2 1 1 4 0 0; }
test_close() { holds 2 1 1 $((2 + more)) 1 0; }
test_rendezvous() { holds 1 1 1 2 0 1; }
test_rendezvous_and_close() { holds 1 1 1 $((1 + more)) 1 1; }
test_planted_repair_that_trusts_the_eventcounts() { is_caught 1 1 1 1 0 0 1; }
test_planted_put_that_checks_close_only_first() { is_caught 1 1 1 1 1 0 2; }
test_planted_commit_that_wakes_nobody() { is_caught 1 1 1 1 0 0 3; }

run_tests
