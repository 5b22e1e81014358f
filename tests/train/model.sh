#!/bin/bash
# SPDX-License-Identifier: MIT
# Model files.
# shellcheck disable=SC2154
. tests/train/lib.sh

# agrees TRAINING TEST [OPTION...]
agrees() {
	exits 0 sluice train "$1" --test "$2" -o model --json "${@:3}"
	matches "$(liblinear-predict "$2" model predictions)" \
		"\($(jq -r '"\(.test.right)/\(.test.rows)"' <<<"$out")\)"
	holds '.accuracy == .test.accuracy'
}

test_liblinear_agrees() {
	problem skewed
	problem plain
	agrees skewed.svm skewed.svm -n 3
	agrees skewed.svm skewed.svm --bias
	# Features that training never saw, and labels of other kinds.
	agrees plain.svm skewed.svm --bias -n 2
	sed 's/^-1/2/' skewed.svm >other.svm
	agrees other.svm other.svm
	holds '.accuracy > 0.8'
}

test_liblinear_agrees_on_agaricus() {
	reference
	agrees agaricus.train agaricus.test --l2 0.01 -n 2
}

test_liblinear_agrees_on_least_squares() {
	problem squared
	exits 0 sluice train squared.svm --loss squared --test squared.svm -o model --json
	matches "$(liblinear-predict squared.svm model predictions)" \
		"error = $(printf %g "$(jq .mean_squared_error <<<"$out")") "
}

test_far_apart_indices() {
	printf '%s\n' '1 3:1 1000000:2' '0 3:1 70:1 71:0 72:5' '0 500000:1' >wide.svm
	agrees wide.svm wide.svm -n 2
	holds '.features == 1000000 and .right == 3'
	equal "$(tail -n +7 model | grep -nv '^0$' | cut -d : -f 1 | xargs)" '3 70 72 500000 1000000'
}

test_a_failed_write_keeps_the_old_model() {
	printf '%s\n' '1 1:1' '0 5000000:1' >wide.svm
	mkdir small
	unshare -m true || skip 'cannot mount'
	# shellcheck disable=SC2016
	exits 1 unshare -m sh -c 'mount -t tmpfs -o size=64k none small && echo solver_type old >small/model
		sluice train wide.svm -o small/model; status=$?; ls small; cat small/model; exit $status'
	matches "$err" 'cannot write small/model: .*No space'
	equal "$out" $'model\nsolver_type old'
}

test_bad_paths_are_refused_first() {
	printf '%s\n' '1 1:1' '0 2:1' | tee copy >data
	ln -s data link
	exits 2 sluice train data -o link
	matches "$err" 'link exists and is not a model'
	exits 2 sluice train data -o copy
	exits 2 sluice train data --plot data
	cmp data copy
	exits 0 sluice train data -o model
	exits 0 sluice train data -o model
	exits 2 sluice train data -o missing/model
	matches "$err" 'cannot write missing/model: No such file'
}

test_links_and_pipes_are_written_through() {
	printf '%s\n' '1 1:1' '0 2:1' >data
	install -m 600 /dev/null target
	ln -s target link
	exits 0 sluice train data -o link
	equal "$(stat -c %F link) $(stat -c %a target)" 'symbolic link 600'
	exits 0 sluice train data -o /dev/stdout
	equal "$(head -n 8 <<<"$out")" "$(<target)"
}

run_tests
