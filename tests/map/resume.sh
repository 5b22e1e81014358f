#!/bin/bash
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
. tests/lib.sh

resume() {
	sluice map -k --joblog log --resume "$@"
}

test_goes_by_text_and_reruns_failures() {
	exits 1 resume sh -c 'echo "$0"; [ "$0" != b ]' <<<$'a\nb\nc\nc'
	exits 0 resume --dry-run echo <<<$'new\nc\nb\nc\na\nc'
	equal "$out" $'echo new\necho b\necho c'
	exits 0 resume echo <<<$'new\nc\nb\nc\na\nc'
	equal "$out" $'new\nb\nc'
	exits 0 resume echo <<<$'new\nc\nb\nc\na\nc'
	equal "$out" ''
	exits 0 sluice map --joblog log echo <<<a
	equal "$out:$(wc -l <log)" a:2
}

test_any_input_is_told_from_any_other() {
	printf '%s\0' $'a\tb' $'a\nb' $'a\r' "a\\" '' $'\xff' >first
	printf '%s\0' 'a\tb' 'a\nb' a "a\\\\" ' ' $'\xfe' >second
	resume -0 true <first
	equal "$(awk -F '\t' '{ print NF }' log | uniq -c | xargs)" '7 10'
	cat first second | resume -0 printf '%s\0' | cmp - second
}

test_a_log_cut_at_any_byte() {
	local size lines

	printf '%s\n' 1 12 >inputs
	resume -j 1 true <inputs
	mv log whole
	for ((size = 0; size < $(wc -c <whole); size++)); do
		head -c "$size" whole >log
		lines=$(wc -l <log)
		equal "$(resume echo <inputs)" "$(tail -n "+$((lines ? lines : 1))" inputs)"
		equal "$(awk -F '\t' 'NF == 10' log | wc -l)" 3
	done
}

# Release 0.1 wrote this, and then Windows saved it.
test_reads_version_1() {
	printf '%b\r\n' \
		'\xef\xbb\xbfSeq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\tInput(v1)' \
		'1\th\t1.000\t0.001\t0\t0\t0\t0\ttrue a\ta' '2\th\t1.000\t0.001\t0\t0\t0\t9\ttrue b\tb' >log
	equal "$(resume echo <<<$'a\nb')" b
}

test_other_files_are_left_alone() {
	echo precious >log
	exits 2 resume true <<<a
	exits 2 sluice map --joblog log true <<<a
	equal "$(<log)" precious
	printf 'Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n' >log
	exits 2 resume true <<<a
	matches "$err" 'GNU parallel or a later sluice'
	rm log
	exits 1 resume sluice map --joblog log true <<<a
	matches "$err" 'another sluice map is using log'
}

test_survives_kill_9_at_any_moment() {
	local kills=$((15 * ${SLUICE_SOAK:-1})) i

	RANDOM=1
	seq $((kills * 40)) >inputs
	for ((i = 0; i < kills; i++)); do
		sluice map -j 2 --joblog log --resume echo <inputs >>printed &
		sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
		kill -9 $! 2>/dev/null || true
		wait $! || true
	done
	sluice map -j 2 --joblog log --resume echo <inputs >>printed
	sort -nu printed | cmp - inputs
	(($(wc -l <printed) <= kills * 41))
	tail -n +2 log | cut -f 10 | sort -n | cmp - inputs
}

run_tests
