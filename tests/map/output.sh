#!/bin/bash
# SPDX-License-Identifier: MIT
# Late output, --line-buffer and --results.
# shellcheck disable=SC2016,SC1083,SC2094
. tests/map/lib.sh

test_late_output_outlives_the_run() {
	sluice map --tag --results saved sh -c "echo now; ($await; echo late; printf oh >&2) &" \
		<<<go >seen 2>errors
	equal "$(<seen)" $'go\tnow'
	touch go
	eventually test -s errors
	eventually has_lines seen 2
	equal "$(cat seen errors)" $'go\tnow\ngo\tlate\ngo\toh'
	equal "$(<saved/1/go/stdout)" $'now\nlate'
}

# Job 2's child writes when the job is long over, and still job 1 holds up its output.
test_late_output_follows_its_job() {
	equal "$(sluice map -k -j 2 sh -c {} ::: \
		'until [ -e wrote ]; do sleep 0.02; done; sleep 0.1; echo 1' \
		'echo 2; (sleep 0.7; echo late; touch wrote) &')" $'1\n2\nlate'
}

test_late_output_splits_no_job() {
	local job='[ "$0" = 1 ] || exec seq 200000; (until [ -e over ]; do echo late; sleep 0.001; done) &'

	{ seq 2 && sleep 0.8 && seq 2 10; } | { sluice map sh -c "$job" && touch over; } | cat >all
	equal "$(awk '$0 == "late" { if (n % 200000) bad++; next } { n++ } END { print n, bad + 0 }' all)" \
		'2000000 0'
}

# Each child writes only once the last job has started.
test_children_keep_no_slot() {
	seq 20 | sluice map -j 1 sh -c 'echo {} >>started
		(until [ "$(wc -l <started)" = 20 ]; do sleep 0.1; done; echo {}) &' | sort -n >seen
	cmp seen started
	equal "$(sluice map -j 1 -k sh -c 'echo {%}; sleep 0.1 &' ::: a b c | xargs)" '1 1 1'
}

test_line_buffer() {
	local job='printf "$0 a\n$0 "; until [ -e go ]; do sleep 0.02; done; echo b'

	sluice map -j 2 --line-buffer --results saved sh -c "$job" ::: 1 2 >seen &
	eventually has_lines seen 2
	equal "$(sort seen)" $'1 a\n2 a'
	touch go
	wait $!
	equal "$(sort seen)" $'1 a\n1 b\n2 a\n2 b'
	equal "$(<saved/1/2/stdout)" $'2 a\n2 b'

	rm go
	sluice map -j 2 -k --lb sh -c "$job" ::: 1 2 >ordered &
	eventually has_lines ordered 1
	touch go
	wait $!
	equal "$(<ordered)" $'1 a\n1 b\n2 a\n2 b'
}

test_line_buffer_keeps_long_lines_whole() {
	sluice map -j 3 --lb sh -c 'for i in 1 2 3; do head -c 600000 /dev/zero | tr "\0" {}; echo; done' \
		::: a b c >all
	equal "$(tr -s abc <all | sort | xargs) $(wc -c <all)" 'a a a b b b c c c 5400009'
}

test_results_have_a_place_for_any_input() {
	local long

	long=$(printf %0300d 0)
	sluice map --results deep/saved echo ::: a a .. . '' / '\_' "${long}1" "${long}2" >/dev/null
	equal "$(find . -name stdout | grep -c '^./deep/saved/1/[^/]*/stdout$')" 9
	equal "$(cat deep/saved/1/a/seq deep/saved/1/'a\#2'/seq)" 12
	sluice map -n 2 --results groups echo ::: a b c >/dev/null
	equal "$(cat groups/{1,2}/stdout)" $'a b\nc'
	exits 2 sluice map --results /dev/null/x touch ::: ran
	[[ ! -e ran ]]
}

test_results_are_whole_or_absent() {
	local i file

	exits 1 bash -c 'ulimit -f 4000; sluice map -j 1 --results full seq ::: 10 630000'
	matches "$err" 'cannot write full/1/630000/stdout'
	equal "$(find full -name stdout -o -name '.*')" full/1/10/stdout
	RANDOM=1
	seq 100000 >expected
	for ((i = 0; i < 10; i++)); do
		sluice map --results saved sh -c 'cat expected' ::: {1..20} >/dev/null &
		sleep "0.0$((RANDOM % 5))$((RANDOM % 10))"
		kill -9 $! 2>/dev/null || true
		wait $! || (($? == 137))
		while read -r file; do cmp "$file" expected; done < <(find . -path './saved/*/stdout')
	done
}

run_tests
