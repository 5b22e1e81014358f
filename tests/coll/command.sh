#!/bin/bash
# SPDX-License-Identifier: MIT
# sluice bench allreduce and sluice model allreduce.
# shellcheck source=tests/lib.sh
. tests/lib.sh

network=(--latency 2us --bandwidth 1000000000 --compute 4000000000)

# holds FILTER: of the JSON in $out.
holds() {
	jq -e "$1" <<<"$out" >/dev/null || fail "$1 is false of $out"
}

test_bench_has_the_columns_of_nccl_tests() {
	exits 0 sluice bench allreduce -n 2 -b 1k -e 4K --algo ring --plot times.svg
	matches "$out" 'size +count +type +op +algo +time.*algbw.*busbw.*wrong'
	matches "$out" $'\n''2048 +512 +f32 +sum +ring '
	grep -q '<svg' times.svg
}

test_bench_predicts_beside_every_algorithm() {
	exits 0 sluice bench allreduce -n 3 -b 100 -e 100000 -f 1000 --algo all --json
	holds '.results | length == 12 and all(.wrong == 0 and .time > 0 and .predicted > 0)'
	holds '.results | all((.busbw / .algbw - 4 / 3) | fabs < 0.001)'
	holds '.results | all((.algbw * .time * 1000 / .size - 1) | fabs < 0.001)'
}

test_bench_checks_other_types_and_memory() {
	local case

	for case in i8:sum u16:prod i64:xor f16:sum bf16:sum bf16:prod f64:min u32:max; do
		exits 0 sluice bench allreduce -n 3 -b 99999 -e 99999 --type "${case%:*}" \
			--op "${case#*:}" --memory shared --json
		holds ".results | length == 1 and all(.wrong == 0 and .type == \"${case%:*}\")"
	done
}

test_bench_through_kernel_tasks() {
	local command=(sluice bench allreduce -n 2 -b 64k -e 64k --via uring --overlap sleep --json)

	if [[ -w /dev/sluice/control ]]; then
		exits 0 "${command[@]}"
		holds '.via == "uring" and (.results | all(.wrong == 0 and .advanced != null))'
	else
		exits 1 "${command[@]}"
		matches "$err" module
	fi
}

test_bench_refuses_wrong_usage() {
	local words

	for words in '-n 0' '-n 257' '-b 2M -e 1M' '-f 1' '--op xor' '--type f128' '--algo fast' \
		'-e 1 --type f64' '--overlap sleep' '-e 1T' stray; do
		# shellcheck disable=SC2086
		exits 2 sluice bench allreduce $words
		[[ $err && ! $out ]] || fail "$words: no message, or some output"
	done
}

test_model_gives_the_closed_forms() {
	exits 0 sluice model allreduce -n 8 --size 1000000 "${network[@]}" --json
	holds '.algorithms[] | select(.algo == "ring") |
		(.seconds - (14 * (2e-6 + 1e-3 / 8) + 7 * 2.5e-4 / 8)) | fabs < 1e-9'
	holds '.algorithms[] | select(.algo == "butterfly") |
		(.seconds - 3 * (2e-6 + 1e-3 + 2.5e-4)) | fabs < 1e-9'
}

test_model_names_the_winner() {
	exits 0 sluice model allreduce -n 4096 --size 8 "${network[@]}" --plot model.svg
	matches "$out" 'winner: butterfly'
	grep -q 'beats the butterfly' model.svg
	exits 0 sluice model allreduce -n 64 --size 16M "${network[@]}"
	matches "$out" 'winner: rabenseifner'
	exits 0 sluice model allreduce -n 48 --size 1G "${network[@]}"
	matches "$out" 'winner: ring'
}

test_model_measures_what_is_not_given() {
	exits 0 sluice model allreduce -n 16 --size 1k --algo tree --latency 1ms --json
	holds '.latency == 0.001 and .bandwidth > 0 and .compute > 0 and .winner == "tree"'
	exits 2 sluice model allreduce -n 16
	exits 2 sluice model allreduce -n 16 --size 1k --bandwidth 0
}

run_tests
