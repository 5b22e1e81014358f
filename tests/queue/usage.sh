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
	refused '--on' task submit --on 3-1 -- true
	refused '--on' task submit --on 0, -- true
	refused 'needs --retries' task submit --backoff 1 -- true
	refused 'not for a kernel task' task submit --slots 2 --kernel nop
	refused 'give a command' task submit --file - -- true
	refused 'cannot open absent' task submit --file absent
	refused '--state' task ls --state asleep
	refused 'new priority' task priority 1
	refused 'one task' task show
	refused 'ids' task retry
}

# bad_file REGEX LINE...
bad_file() {
	printf '%b\n' "${@:2}" >file
	refused "file: $1.*nothing was submitted" task submit --file file
}

test_bad_files() {
	good='{"name": "a", "command": "true"}'
	bad_file 'line 2: .*JSON' "$good" '{"command": "true"'
	bad_file 'line 3: .*JSON' "$good" '' 'echo plain'
	bad_file 'line 1: .*JSON' "$good $good"
	bad_file 'line 2: this is JSON' 'echo plain' "$good"
	bad_file 'line 1: .*jq -c' "[$good]"
	bad_file 'line 1: .*JSON' '{' '"command": "true"' '}'
	bad_file 'line 1: no key is called "comand"' '{"comand": "true"}'
	bad_file 'line 1: it has no "command"' '{"name": "a"}'
	bad_file 'line 1: "command" must be' '{"command": []}'
	bad_file 'line 1: "command" must be' '{"command": "a\\u0000b"}'
	bad_file 'line 1: "timeout" must be' '{"command": "true", "timeout": "soon"}'
	bad_file 'line 1: "on" must be' '{"command": "true", "on": 8000}'
	bad_file "line 2: line 1 has the name 'a'" "$good" "$good"
	bad_file "line 2: no command has the name 'b'" "$good" '{"command": "true", "after": ["b"]}'
	bad_file "line 2: a cycle: 'b' after 'c' after 'b'" "$good" \
		'{"name": "b", "command": "true", "after": ["a", "c"]}' \
		'{"name": "c", "command": "true", "after": ["b"]}'
	bad_file "line 1: a cycle: 'a' after 'a'" '{"name": "a", "command": "true", "after": "a"}'
	bad_file 'line 1: .*next line' 'echo \x5c' 'more'
	bad_file 'line 1: .*UTF-16' '\xff\xfet\0r\0'
}

test_the_error_names_the_module() {
	exits 1 sluice task ls
	matches "$err" 'sluice module'
	exits 125 sluice run -- true
	matches "$err" 'sluice module'
}

run_tests
