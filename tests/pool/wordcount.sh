#!/bin/bash
# SPDX-License-Identifier: MIT
. tests/lib.sh
. tests/pool/words.sh

test_agrees_with_coreutils() {
	"$build/examples/wordcount" "$top/user" "$top/docs" >counted
	count_words "$top/user" "$top/docs" | cmp - counted
	(($(wc -l <counted) > 1000))
}

test_empty_and_missing() {
	mkdir tree
	exits 0 "$build/examples/wordcount" tree
	equal "$out" ''
	touch tree/empty
	printf 'To be, or not to be' >tree/hamlet
	exits 0 "$build/examples/wordcount" tree
	equal "$out" $'be 2\nnot 1\nor 1\nto 2'
	exits 1 "$build/examples/wordcount" nowhere
	matches "$err" 'nowhere: No such file'
}

run_tests
