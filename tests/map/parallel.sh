#!/bin/bash
# SPDX-License-Identifier: MIT
# The same jobs, side by side with GNU parallel.
# shellcheck disable=SC2016,SC1083
. tests/lib.sh

names=('a b' x/y.tar.gz '' .rc /a a/b/ //a a//b "it's" a.b/c foo. / 'é=,@%+:' '$x' -v '{#}' $'\xff')

gnu() {
	HOME=$PWD parallel --will-cite --plain "$@"
}

# same ARGUMENT...: both print the same. GNU parallel needs -q to keep the command from a shell.
same() {
	sluice map -k "$@" <inputs >ours 2>our-errors || true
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
	sluice map -k --joblog ours expr {} + 0 <inputs &>/dev/null || true
	gnu -k --joblog theirs expr {} + 0 <inputs &>/dev/null || true
	diff <(cut -f 1,5-9 ours | sort) <(cut -f 1,5-9 theirs | sort)
}

run_tests
