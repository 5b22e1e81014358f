#!/bin/bash
# SPDX-License-Identifier: MIT
# What every subcommand has in common, and `sluice doctor`.
. tests/lib.sh

# Prints the command "$@" and each one below it.
commands() {
	local name

	echo "$*"
	for name in $("$@" --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on && /^  [a-z]/ { print $1 }'); do
		commands "$@" "$name"
	done
}

test_each_has_help_with_an_example() {
	local words status

	commands sluice >all
	(($(wc -l <all) > 40))
	while read -ra words; do
		exits 0 "${words[@]}" --help
		matches "$out" "Example.*sluice"
		case ${words[*]} in
		'sluice run' | 'sluice task fetch' | 'sluice mpi' | 'sluice trace'*) status='2|125' ;;
		*) status=2 ;;
		esac
		"${words[@]}" --no-such-option </dev/null 2>err && fail "${words[*]} took it"
		matches "$?: $(<err)" "^($status): .*no-such-option"
	done <all
}

test_unknown_command() {
	exits 2 sluice $'no\e[31m\xff'
	equal "$err" "sluice: no command 'no\\x1b[31m\\xff'; 'sluice --help' lists them"
}

test_full_disk() {
	exits 1 sh -c 'sluice --help >/dev/full'
	matches "$err" 'No space left'
}

test_a_bad_plot_path_is_refused_first() {
	local model=(sluice model allreduce -n 4 --size 1k --plot)

	echo precious >data
	exits 2 "${model[@]}" data
	equal "$out$(<data)" precious
	exits 2 "${model[@]}" absent/plot.svg
	matches "$out$err" '^sluice.*No such file'
	exits 2 "${model[@]}" .
	PMI_RANK=1 PMI_SIZE=2 exits 1 "${model[@]}" absent/plot.svg
	echo old >plot.svg
	"${model[@]}" plot.svg
	grep -q '<svg' plot.svg
}

test_doctor() {
	SLUICE_BACKEND=portable sluice doctor --json >out
	jq -e '.checks | all((.works == "yes") == (.mend == null))' out
	matches "$(jq -r '.checks[] | select(.name == "module") | .mend' out)" SLUICE_BACKEND
	exits 1 env SLUICE_BACKEND=wrong sluice doctor
	matches "$out" 'module or portable'
}

run_tests
