# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154
. tests/lib.sh

modes=(allreduce mapreduce async gossip)
export OPENBLAS_NUM_THREADS=1

# problem KIND: write KIND.svm, and set $least to its least objective at --l2 0.001.
problem() {
	least=$("$top/tests/train/problem.py" "$1" "$1.svm" 0.001)
}

# Write rows.svm, on which the options in $endless take hours.
endless_rows() {
	awk 'BEGIN { for (i = 0; i < 3000; i++) { printf "%d", i % 7
		for (j = 1; j <= 400; j++) printf " %d:%.15g", j, 1 / (i + j); print "" } }' >rows.svm
	endless=(--loss squared --l2 0 --solver gd --tolerance 1e-30 --max-passes 1000000000)
}

# Write three.svm, whose classes are 1, 2 and 5.
three_classes() {
	awk 'BEGIN { for (i = 0; i < 90; i++)
		printf "%d 1:%g 2:%g 4:%g\n", i % 3 == 2 ? 5 : i % 3 + 1, i % 3 + sin(i),
			(i % 3 == 1) + cos(7 * i), sin(3 * i) }' >three.svm
}

reference() {
	[[ -d ${SLUICE_TEST_DATA-}/libsvm ]] || skip 'no reference data in SLUICE_TEST_DATA'
	ln -s "$SLUICE_TEST_DATA"/libsvm/* .
}

# holds EXPRESSION: of the JSON in $out.
holds() {
	jq -e "$1" <<<"$out" >/dev/null ||
		fail "line ${BASH_LINENO[0]}: not $1: $(jq -c 'del(.time)' <<<"$out")"
}

# reached LEAST: the run in $out came as near to LEAST as its mode promises.
reached() {
	holds "(.objective - $1) as \$excess | .converged and \$excess > -1e-9 and
	       \$excess < (if .mode == \"async\" or .mode == \"gossip\" then 1e-3 else 1e-6 end)"
}
