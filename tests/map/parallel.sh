#!/bin/bash
# SPDX-License-Identifier: MIT
# The same jobs, side by side with GNU parallel.
# shellcheck disable=SC2016,SC1083
. tests/map/lib.sh

names=('a b' x/y.tar.gz '' .rc /a a/b/ //a a//b "it's" a.b/c foo. / 'é=,@%+:' '$x' -v '{#}' $'\xff')

# same ARGUMENT...: both print the same. GNU parallel needs -q to keep the command from a shell.
same() {
	sluice map -k "$@" <inputs >ours 2>our-errors || (($? == 1))
	gnu -k -q "$@" <inputs >theirs 2>their-errors || true
	[[ -s theirs ]]
	diff ours theirs
	sed '/^sluice map: /,$d' our-errors | diff - their-errors
}

test_replacement_strings() {
	printf '%s\n' "${names[@]}" >inputs
	same -- printf '[%s]\n' {} x{.}y {/} {//} {/.} {#} {}{} {x}
	same -- printf '[%s]\n'
	same -- echo {#}
}

test_nul_and_no_final_end() {
	printf 'a\nb\0\0c d' >inputs
	same -0 -- printf '[%s]'
}

test_tags_errors_and_failures() {
	printf '%s\n' one 'two words' 3 >inputs
	same --tag -- sh -c 'printf "1\r2\r\n\n%s\n" "$0"; echo "oh $0" >&2; [ "$0" = 3 ]'
	same --tag -- printf %s
	same --tag -- sh -c 'seq 100000'
}

test_dry_run() {
	printf '%s\n' "${names[@]}" >inputs
	diff <(sluice map --dry-run echo {} x{.}y {/} {//} {/.} {#} <inputs) \
		<(gnu -k --dry-run echo {} x{.}y {/} {//} {/.} {#} <inputs)
	seq 3 >inputs
	same --dry-run --tag -- echo 'a b'
}

test_shell() {
	printf '%s\n' "${names[@]}" >inputs
	diff <(sluice map -k --shell 'printf %s {} | wc -c; printf "%s\n" {/.}' <inputs) \
		<(gnu -k 'printf %s {} | wc -c; printf "%s\n" {/.}' <inputs)
}

test_job_log() {
	printf '%s\n' 0 3 'no number' >inputs
	sluice map -k --joblog ours expr {} + 0 <inputs &>/dev/null || (($? == 1))
	gnu -k --joblog theirs expr {} + 0 <inputs &>/dev/null || true
	diff <(cut -f 1,5-9 ours | sed 's/ #$//' | sort) <(cut -f 1,5-9 theirs | sort)
}

test_retry_failed_runs_the_right_command() {
	touch a
	exits 1 sluice map --joblog log rm {}.tmp <<<a
	touch a.tmp
	gnu --retry-failed --joblog log
	[[ -e a && ! -e a.tmp ]]

	printf '%s\0' "it's" 'a\tb' $'a\tb\nc\r' '%s #' >inputs
	exits 1 sluice map -0 -k --joblog log --shell $'cat go\nprintf "%s\\0" "{}" && [ -e go ]' <inputs
	touch go
	gnu -k --retry-failed --joblog log | cmp - inputs

	exits 1 sluice map --pipe --joblog log sh -c 'cat >block; false' <<<data
	exits 1 gnu --retry-failed --joblog log
	equal "$(<block)" data
}

test_lists() {
	printf '%s\n' 'x y' d/z.c >inputs
	same -- printf '[%s]' {} x{/}y {2.} {-1//} {1} {#} ::: a.b "it's" ::: q/r.s '' :::: -
	same -a inputs -a inputs --tag -- echo {2} {1}
	same -a inputs --dry-run -- echo ::: 1 2
}

test_columns() {
	printf '%s\n' 'a , b c,d.e' 'e,,' $',x\ty  z,,,' >inputs
	same --colsep , -- printf '[%s]' {2} {3.} x{-1} {}
	same --colsep '\t' --tag -- printf '[%s]\n'
	same --colsep ' +|,' -- printf '[%s]' {1} {2}
}

test_groups() {
	printf '%s\n' a 'b c' d.e f g h i j k l >inputs
	same -n 3 --tag -- printf '[%s]\n' x{.}y {#}
	same -n 2 -- echo {2} {1} :::: -
	same -X -j 4 -- echo x{}y {#} {.}
	same -X -n 4 -j 2 -- echo x{}y
	same -X -j 1 -- echo x{} ::: a b ::: c d
	same -I @ -j 1 -- echo @ {.} {} {%}
}

test_pipe() {
	seq 3000 >inputs
	same --pipe --block 1000 -- wc
	same --pipe --block 4096 --line-buffer -- sed 's/^/{#} /'
}

test_results() {
	sluice map --results ours sh -c 'echo "$0"; echo "$1" >&2' ::: a/b 'c\d e' ::: 1 2 &>/dev/null
	gnu --results theirs -q sh -c 'echo "$0"; echo "$1" >&2' ::: a/b 'c\d e' ::: 1 2 &>/dev/null
	diff -r ours theirs
}

run_tests
