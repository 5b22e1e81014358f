#!/bin/bash
# SPDX-License-Identifier: MIT
# What the task commands say before they need the module.
. tests/lib.sh
export SLUICE_BACKEND=portable

# refused REGEX ARGUMENT...
refused() {
	exits 2 sluice "${@:2}"
	matches "$err" "$1"
}

test_bad_input() {
	refused 'give a command' task submit
	refused 'give a command' run
	refused "--after: '' is not" task submit --after '' -- true
	refused '--after' task submit --after 1,x -- true
	refused '--on' task submit --on -1 -- true
	refused 'at most 127 bytes' task submit --label "$(printf %0128d 0)" -- true
	refused 'copy.*reduce.*walk' task submit --kernel dance
	refused '--chase is not for a copy' task submit --kernel copy --chase
	refused '--stride is not for a command' task submit --stride 8 -- true
	refused 'only for integers' task submit --kernel reduce --op xor
	refused 'not a multiple of 4' task submit --kernel reduce 6
	refused 'too many' task submit --kernel sleep -- true
	refused "ID: '' is not" task wait ''
	refused 'one task' task fetch 1 2
	refused '--all' task cancel
	refused '-j' worker -j 0
}

test_the_error_names_the_module() {
	exits 1 sluice task ls
	matches "$err" 'sluice module'
	exits 125 sluice run -- true
	matches "$err" 'sluice module'
}

run_tests
