#!/bin/bash
# SPDX-License-Identifier: MIT
# What every subcommand has in common.
. tests/lib.sh

test_unknown_command() {
	exits 2 sluice $'no\e[31m\xff'
	equal "$err" "sluice: no command 'no\\x1b[31m\\xff'; 'sluice --help' lists them"
}

test_full_disk() {
	exits 1 sh -c 'sluice --help >/dev/full'
	matches "$err" 'No space left'
}

run_tests
