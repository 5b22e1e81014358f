#!/bin/bash
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC1083
. tests/map/lib.sh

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
}

test_earlier_logs_are_kept() {
	local i

	for i in {1..12}; do sluice map --joblog log true <<<"$i"; done
	equal "$(tail -qn +2 log log.* | cut -f 10 | xargs)" '12 11 10 9 8 7 6 5 4 3'
	echo precious >log.2
	exits 2 sluice map --joblog log true <<<13
	equal "$(tail -qn 1 log log.[12] | cut -f 10 | xargs)" '12 11 precious'
}

test_says_what_it_skipped_and_what_changed() {
	exits 0 resume -j 2 echo {#} {%} {} ::: a b
	equal "$err" ''
	exits 0 resume -j 1 echo {#} {%} {} ::: c b a
	equal "$err" 'sluice map: skipped 2 inputs that had succeeded, by log'
	exits 0 resume echo new ::: a b d
	equal "$out" 'new d'
	matches "$err" 'skipped 2 inputs.*command has changed since 2 of them ran; it was: echo [12] [12] '
}

test_lists_and_columns() {
	resume echo ::: a b ::: 1 >/dev/null
	equal "$(resume echo ::: a b ::: 1 2)" $'a 2\nb 2'
	equal "$(resume echo ::: 'a 1' 'a\,1')" $'a 1\na\\,1'
	equal "$(resume --colsep , echo <<<$'b,1\nc,1')" 'c 1'
}

test_groups() {
	exits 1 resume -n 2 sh -c '[ "$0" = c ]' ::: a dir b dir c dir
	equal "$(resume -n 2 echo {#} {} ::: a dir b dir c dir)" $'1 a dir\n2 b dir'
	rm log
	seq 7 | resume -n 3 true
	equal "$(seq 11 | resume -n 3 echo {#} {})" $'4 8 9 10\n5 11'
	equal "$(seq 0 12 | resume -n 3 echo {#} {})" '6 0 12'
	equal "$(seq 15 | resume -X -j 1 echo)" '13 14 15'
	equal "$(seq 16 | resume echo)" 16
}

test_blocks() {
	seq 9 >stream
	exits 1 resume --pipe --block 6 grep -v '[456]' <stream
	equal "$(resume --pipe --block 6 cat <stream | xargs)" '4 5 6'
	equal "$(tr 8 x <stream | resume --pipe --block 6 cat | xargs)" '7 x 9'
}

test_half_an_output_is_taken_back() {
	local job=(-j 1 seq -f line-{}-%g 119999)

	echo before >all
	seq 3 >inputs
	(ulimit -f 4000 && ! resume "${job[@]}" <inputs >>all)
	equal "$(wc -c <all)" 4096000
	resume "${job[@]}" <inputs >>all
	cmp all <(echo before && sluice map "${job[@]}" <inputs)
	[[ ! -e log.printing ]]
}

test_a_kill_leaves_whole_lines_in_a_pipe() {
	mkfifo pipe
	sluice map --joblog log seq -f 'the line %g of many' ::: 50000 >pipe &
	{
		dd bs=1 count=1 status=none
		kill -9 $!
		cat
	} <pipe >seen
	equal "$(grep -vc '^the line [0-9]* of many$' seen) $(tail -c 5 seen | wc -l)" '0 1'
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

# The master is stopped, so its workers are on their own until they have run what they were sent.
test_a_kill_repeats_one_job_a_worker() {
	local job

	seq 300 >inputs
	for job in 'echo {} >>ran' 'echo {} >>ran; echo'; do
		rm -f log ran
		sluice map -j 2 -a inputs --joblog log sh -c "$job; [ {} != 100 ] || kill -STOP \$(cat pid)" >out &
		echo $! >pid
		eventually grep -q ') T ' "/proc/$!/stat"
		sleep 0.1
		kill -9 $!
		wait $! || (($? == 137))
		(($(wc -l <ran) <= $(tail -n +2 log | wc -l) + 2))
	done
}

test_lines_that_ran_together_count_for_nothing() {
	resume true ::: 12 4
	sed -i '2{N;s/2\n//}' log
	equal "$(resume echo ::: 1 12 4 | xargs)" '1 12 4'
}

test_survives_kill_9_at_any_moment() {
	local kills=$((15 * ${SLUICE_SOAK:-1})) i

	RANDOM=1
	seq $((kills * 40)) >inputs
	for ((i = 0; i < kills; i++)); do
		sluice map -j 2 --joblog log --resume echo <inputs >>printed &
		sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
		kill -9 $! 2>/dev/null || true
		wait $! || (($? == 137))
	done
	sluice map -j 2 --joblog log --resume echo <inputs >>printed
	sort -nu printed | cmp - inputs
	(($(wc -l <printed) <= kills * 41))
	tail -n +2 log | cut -f 10 | sort -n | cmp - inputs
}

run_tests
