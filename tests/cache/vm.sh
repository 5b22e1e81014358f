#!/bin/bash
# SPDX-License-Identifier: MIT
# The experiments as kernel tasks.
. tests/lib.sh

tracing=/sys/kernel/tracing

test_walks_run_as_kernel_tasks() {
	local words

	for words in 'latency --max-size 128k' line assoc 'locality --max-size 64k'; do
		read -ra words <<<"$words"
		sluice cache "${words[@]}" --via uring --rounds 1 --json >result.json
		jq -e '.via == "uring" and (.rows | length > 3) and all(.rows[]; .seconds > 0)' result.json
	done
	equal "$(jq '.found | length' result.json)" $(($(nproc) ** 2))
}

test_walks_run_on_the_chosen_cpu() {
	echo >$tracing/trace
	echo 1 >$tracing/events/sluice/sluice_task_start/enable
	sluice cache line --via uring --rounds 1 --cpus 1 >/dev/null
	echo 0 >$tracing/events/sluice/sluice_task_start/enable
	equal "$(grep -oP '^\s*\Kkworker/\d+|\[\d{3}\]' $tracing/trace | sort -u | xargs)" '[001] kworker/1'
}

test_emulation_is_admitted() {
	[[ $SLUICE_VM == tcg ]] || skip 'the VM is not emulated'
	exits 0 sluice cache line --rounds 1 --plot line.svg
	matches "$out" 'emulated, so these times mean little'
	grep -q emulated line.svg
}

run_tests
