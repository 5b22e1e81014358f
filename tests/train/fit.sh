#!/bin/bash
# SPDX-License-Identifier: MIT
# What each mode reaches, and what it reports.
# shellcheck disable=SC2154
. tests/train/lib.sh

# in_each_mode 'WORKERS...' LEAST ARGUMENT...
in_each_mode() {
	local mode workers

	for mode in "${modes[@]}"; do
		for workers in $1; do
			exits 0 sluice train "${@:3}" --mode "$mode" -n "$workers" --json
			reached "$2"
		done
	done
}

test_heart() {
	reference
	in_each_mode '1 2 3 8' 0.3787752433 heart_scale --l2 0.01
	exits 0 sluice train heart_scale --l2 0.01 --json
	holds '.rows == 270 and .features == 13 and .right == 225 and (.accuracy * 270 | round) == 225'
}

test_agaricus() {
	reference
	in_each_mode '1 2 3 8' 0.1427007437 agaricus.train --l2 0.01
	exits 0 sluice train agaricus.train --l2 0.01 --json
	holds '.rows == 6513 and .right == 6418'
}

test_unscaled_features() {
	problem unscaled
	in_each_mode '1 3' "$least" unscaled.svm --l2 0.001
	problem offset
	in_each_mode 2 "$least" offset.svm --l2 0.001
}

test_unlike_shares() {
	problem skewed
	in_each_mode '2 8' "$least" skewed.svm --l2 0.001
}

test_least_squares() {
	problem squared
	in_each_mode 2 "$least" squared.svm --l2 0.001 --loss squared
}

test_exact_fit_without_l2() {
	printf '%s\n' '5 1:1' '7 1:2' '13 1:5' >line.svm
	exits 0 sluice train line.svm --loss squared --l2 0 --bias -o model
	equal "$(tail -n 2 model | xargs printf '%.6f ')" '2.000000 3.000000 '
}

test_more_workers_than_rows() {
	printf '%s\n' '1 1:1' '-1 1:-1' >two.svm
	# w = 0.401058 solves w = 1 / (1 + e^w).
	in_each_mode 5 0.5930145581 two.svm --l2 1
}

test_variations() {
	local options

	problem skewed
	for options in '--solver gd' '--mode mapreduce --solver gd' \
		'--mode async --staleness 0' '--mode async --staleness 50' \
		'--mode gossip --topology ring' '--mode gossip --topology ring -n 8'; do
		# shellcheck disable=SC2086
		exits 0 sluice train skewed.svm --l2 0.001 -n 5 $options --json
		reached "$least"
	done
}

test_repeats_exactly() {
	local mode

	problem plain
	for mode in allreduce mapreduce gossip; do
		sluice train plain.svm --mode $mode -n 3 -o first
		sluice train plain.svm --mode $mode -n 3 -o second
		cmp first second
	done
}

test_says_when_it_falls_short() {
	local mode

	problem skewed
	for mode in "${modes[@]}"; do
		exits 1 sluice train skewed.svm --l2 0.001 --mode "$mode" -n 2 --max-passes 5 --json
		matches "$err" 'did not reach the tolerance'
		holds "(.converged | not) and .passes == 5 and .objective - .gap <= $least"
	done
}

test_accounts_for_time_and_bytes() {
	problem plain
	exits 0 sluice train plain.svm --mode mapreduce -n 2 --json
	# Each pass moves 10 weights and 3 other numbers to each worker, and as many back.
	holds '.bytes_sent == .passes * 2 * 2 * 13 * 8'
	holds '[.time[] | "\(.process) \(.clock)"] == ["worker 1 wall", "worker 1 CPU",
		"worker 2 wall", "worker 2 CPU", "server wall", "server CPU"]'
	holds 'all(.time[]; .computing > 0 and .communicating > 0 and .waiting > 0)'
}

test_peak_memory_is_its_own() {
	printf '%s\n' '1 1:1' '-1 1:-1' >two.svm
	need_plain_malloc
	exits 0 python3 -c 'import os; held = b"x" * (200 << 20)
os.execvp("sluice", ["sluice", "train", "two.svm", "--json"])'
	holds '.peak_memory > 1e6 and .peak_memory < 100e6'
}

test_scaling_and_straggler() {
	problem plain
	exits 0 sluice train plain.svm --scaling -n 3 --plot scaling.svg
	matches "$out" 'Speed-up against workers'
	grep -q 'Speed-up against workers' scaling.svg
	exits 0 sluice train plain.svm --scaling -n 3 --json
	holds '[.runs[].workers] == [1, 2, 3] and .runs[0].speed_up == 1'
	exits 0 sluice train plain.svm --mode all --straggler 3 -n 2 --plot loss.svg --json
	holds '[.runs[].straggler] == [null, 3, null, 3, null, 3, null, 3]'
	grep -q 'async, straggler' loss.svg
}

test_progress_only_on_a_terminal() {
	problem plain
	exits 0 sluice train plain.svm
	equal "$err" ''
	matches "$(script -qec 'sluice train plain.svm' /dev/null)" 'pass [0-9]+, objective'
}

run_tests
