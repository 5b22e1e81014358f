#!/bin/bash
# SPDX-License-Identifier: MIT
# --chan, on a channel that is a file in the test's folder.
# shellcheck disable=SC2016,SC1083
. tests/map/lib.sh

# fill OPTION...: makes ./jobs, puts the lines of standard input, and closes it.
fill() {
	sluice chan create ./jobs --capacity 1000 "$@"
	sluice chan put ./jobs
	sluice chan close ./jobs
}

test_runs_each_message_once() {
	seq 200 | fill
	sluice map --chan ./jobs -j 2 echo >first &
	sluice map --chan ./jobs -j 2 -k echo >second
	wait $!
	sort -n first second | cmp - <(seq 200)
	equal "$(sluice chan take ./jobs)" ''
}

test_a_failure_is_tried_again() {
	echo a | fill
	exits 0 sluice map --chan ./jobs --joblog log sh -c '! mkdir once 2>/dev/null && echo {}'
	equal "$out|$err|$(tail -n +2 log | cut -f 7 | xargs)" 'a||1 0'
}

test_what_keeps_failing_is_set_aside() {
	printf '%s\n' a bad c | fill --max-returns 3
	exits 1 sluice map --chan ./jobs sh -c 'echo {}; [ {} != bad ]'
	equal "$(sort <<<"$out" | xargs)" 'a bad bad bad c'
	matches "$err" '1 of 3 failed.*exit 1.*1 set aside'
	equal "$(sluice chan take --aside ./jobs)" bad
}

test_a_bad_message_stops_no_other() {
	printf 'a\0b,c\nlone\n\nd,e\r\n' | fill
	exits 1 sluice map --chan ./jobs --colsep , echo {2}
	equal "$out" e
	matches "$err" 'message has a NUL.*message has 1 column.*2 set aside'
}

test_a_message_as_standard_input() {
	printf 'a\0b\n' | fill
	sluice map --chan ./jobs --pipe cat | cmp - <(printf 'a\0b')
}

# stop_with SIGNAL: the running jobs' messages go back.
stop_with() {
	rm -f started
	sluice map --chan ./jobs -j 2 sh -c 'echo {} >>started; exec sleep 1000' 2>/dev/null &
	eventually has_lines started 2
	kill "-$1" $!
	wait $! || (($? == 128 + $(kill -l "$1")))
}

test_no_job_is_lost_to_a_signal() {
	seq 5 | fill --max-returns 2
	stop_with TERM
	stop_with TERM
	stop_with KILL
	equal "$(sluice map --chan ./jobs echo | sort | xargs)" '1 2 3 4 5'
}

test_no_job_is_lost_to_a_full_disk_or_a_halt() {
	seq 5 | fill
	exits 1 sh -c 'sluice map --chan ./jobs echo >/dev/full'
	exits 1 sluice map --chan ./jobs --halt false
	matches "$err" halted
	equal "$(sluice map --chan ./jobs echo | sort | xargs)" '1 2 3 4 5'
}

test_waits_for_messages_until_the_end() {
	sluice chan create ./jobs
	sluice map --chan ./jobs echo >seen 2>errors &
	sluice chan put ./jobs one
	eventually has_lines seen 1
	sluice chan close ./jobs --error 'out of work'
	wait $! || equal $? 1
	matches "$(<errors)" 'closed with an error: out of work'
}

test_follows_a_restarted_producer() {
	sluice chan create ./jobs
	sluice map --chan ./jobs --follow echo >seen &
	sluice chan bind ./jobs -- sh -c 'echo 1; until [ -s seen ]; do sleep 0.02; done; kill -9 $PPID' ||
		equal $? 137
	sluice chan bind ./jobs -- echo 2
	wait $!
	equal "$(xargs <seen)" '1 2'
}

# A channel of large messages lets only 256 be held. With -k, the first job keeps all of those.
test_waits_at_the_limit_on_held_messages() {
	local first

	sluice chan create ./jobs --max-size 64M --capacity 8
	seq 270 | sluice chan bind ./jobs -- cat &
	sluice map --chan ./jobs -k -j 2 sh -c "echo {} >>started; echo {}; [ {} != 1 ] || $await" go >first &
	first=$!
	eventually has_lines started 256
	sluice map --chan ./jobs echo >second &
	sleep 0.1
	equal "$(wc -l <started) $(wc -l <second)" '256 0'
	touch go
	wait $first
	wait $!
	sort -n first second | cmp - <(seq 270)
}

test_what_cannot_work_is_refused() {
	sluice chan create ./stream --stream
	exits 2 sluice map --chan ./stream true
	exits 1 sluice map --chan ./absent true
	matches "$err" "no channel './absent'"
	echo a | fill
	exits 2 sluice map --chan ./jobs --dry-run true
	exits 2 sluice map --chan ./jobs -n 2 true
	exits 2 sluice map --chan ./jobs true ::: a
	equal "$(sluice chan take ./jobs)" a
}

run_tests
