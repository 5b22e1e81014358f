#!/bin/bash
# SPDX-License-Identifier: MIT
# Lists, columns, groups and blocks, where parallel.sh has nothing to compare with.
# shellcheck disable=SC2016,SC1083,SC2094
. tests/map/lib.sh

test_words_stay_text() {
	local words=('a  b' $'new\nline' $'cr\r' '' '{1}' '$(touch x)' -n)

	sluice map -k printf '%s\0' ::: "${words[@]}" </dev/null | cmp - <(printf '%s\0' "${words[@]}")
}

test_an_empty_list_runs_nothing() {
	exits 0 sluice map false :::
	exits 0 sluice map false ::: a :::: /dev/null
}

test_a_position_needs_a_list_or_a_column() {
	equal "$(sluice map echo '[0-9]{1}' <<<a)" '[0-9]{1} a'
	equal "$(sluice map echo '{2}[0-9]{3}' ::: a ::: b)" 'b[0-9]{3}'
	equal "$(sluice map --colsep '|' echo {2} {0} <<<'a|b')" 'b {0}'
	equal "$(sluice map -X -j 1 echo {2}={1} ::: a b ::: c)" 'c=a c=b'
}

test_a_missing_column_is_an_error() {
	exits 2 sluice map --colsep , echo old/{2} <<<$'a,b\n\n \nc;d\ne,f'
	equal "$out" old/b
	matches "$err" "input 4 has 1 column, but the command needs 2; the first is 'c;d'"
}

test_every_list_is_read_as_lines_are() {
	printf '\xef\xbb\xbfa\r\nb' >list
	equal "$(sluice map -k echo {1}{2} :::: list list | xargs)" 'aa ab ba bb'
	printf 'a\0b\n' >bad
	exits 2 sluice map echo :::: list bad
	equal "$out" ''
	matches "$err" 'bad: input 1 has a NUL'
}

test_the_options_of_xargs() {
	printf 'a b\n\nc\n' >list
	equal "$(sluice map -P 1 -I % echo '<%>' {} <list)" "$(xargs -I % echo '<%>' {} <list)"
	equal "$(sluice map -P 1 -I{} echo x <list)" "$(xargs -I{} echo x <list)"
	equal "$(sluice map -P 1 -I @ sh -c 'echo "@"' <list)" "$(xargs -I @ sh -c 'echo "@"' <list)"
	equal "$(sluice map -P 1 -r -d , -n 2 echo <<<a,b,c)" "$(xargs -r -d , -n 2 echo <<<a,b,c)"
}

# slots OPTION...: how many there are.
slots() {
	seq 2000 | sluice map --dry-run "$@" {%} | sort -n | tail -n 1
}

test_numbers_of_slots() {
	local cpus

	cpus=$(slots)
	equal "$(slots -j 300%) $(slots -j 1%) $(slots -j +1)" "$((cpus * 3)) 1 $((cpus + 1))"
	equal "$(slots -j 50%)" $((cpus > 1 ? cpus / 2 : 1))
	# All 40 run at once, each in a slot of its own.
	seq 40 | sluice map -j 0 sh -c 'echo {%} >>slots; until [ "$(wc -l <slots)" = 40 ]; do sleep 0.2; done'
	sort -n slots | cmp - <(seq 40)
	seq 200 | sluice map -j 3 sh -c 'mkdir slot{%} && rmdir slot{%} && [ {%} -le 3 ]'
}

test_a_group_is_no_longer_than_a_command_can_be() {
	seq 100000 >inputs
	sluice map -k -X printf '%s\n' <inputs | cmp - inputs
	sluice map -k -n 90000 printf '%s\n' <inputs | cmp - inputs
	sluice map -k -X printf '%s\n' a-long-word-before-each-{} <inputs | cut -d - -f 6 | cmp - inputs
}

test_blocks_keep_every_byte() {
	{ printf '\xef\xbb\xbfa\r\n\0\n' && head -c 3M /dev/zero && seq 300000 && printf end; } >stream
	sluice map -k --pipe cat <stream | cmp - stream
	sluice map -k --pipe --block 100k -a stream cat | cmp - stream
	equal "$(seq 300000 | sluice map -k --pipe --block 1500k head -n 1 | wc -l)" 2
	equal "$(printf 'a\nb\0c\0' | sluice map -k --pipe -0 --block 4 wc -c | xargs)" '4 2'
	equal "$(seq 5 | sluice map --pipe --retries 1 sh -c '! mkdir once && wc -l' 2>/dev/null)" 5
}

test_what_is_lacking_is_refused_by_name() {
	local option

	for option in -L -N -m -q -u -S -t -i --eta --link --pipepart --header --retry-failed \
		--resume-failed --delay --max-lines --max-chars --ungroup --progress --bar --group \
		--tagstring --workdir --replace --xargs --trim --recend; do
		exits 2 sluice map "$option" echo <<<a
		matches "$err" "option '?$option"
	done
	exits 2 sluice map echo ::: a :::+ b
	matches "$err" 'no :::\+ here'
	exits 2 sluice map echo '{= s/a/b/ =}' ::: a
	exits 2 sluice map --halt 2 echo ::: a
	exits 2 sluice map --pipe -n 2 cat
	exits 2 sluice map --pipe tee {}.out
	exits 2 sluice map --colsep '\d' echo
	exits 2 sluice map --colsep ',*' echo
	exits 2 sluice map echo :::: - -
}

run_tests
