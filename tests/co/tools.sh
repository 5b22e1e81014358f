#!/bin/bash
# SPDX-License-Identifier: MIT
# gdb, Valgrind and AddressSanitizer inside a coroutine, with the ordinary build of the library.
# shellcheck source=tests/lib.sh
. tests/lib.sh

patient=$build/tests/co/patient
memcheck=(valgrind -q --error-exitcode=9 --leak-check=full)

test_gdb_backtrace_ends_cleanly() {
	exits 0 gdb -nx -q -batch -iex 'set debuginfod enabled off' -ex run -ex backtrace \
		--args "$patient" abort
	matches "$out" ' inner .* outer .* sluice_fiber_main .* sluice_context_start [^#]*$'
	[[ $out$err != *'Backtrace stopped'* && $out != *'??'* ]] || fail "$out"
}

test_valgrind_is_quiet() {
	exits 0 "${memcheck[@]}" "$patient" healthy
	equal "$err" ''
}

test_valgrind_finds_an_overrun() {
	exits 9 "${memcheck[@]}" "$patient" heap
	matches "$err" 'Invalid write of size 1.* inner .* outer '
}

test_asan_is_quiet() {
	local fake_stacks

	for fake_stacks in 0 1; do
		ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks exits 0 "$patient-asan" healthy
		equal "$err" ''
	done
	# What only suspended coroutines point to is no leak.
	exits 0 "$patient-asan" exit
	equal "$err" ''
}

test_asan_finds_overruns() {
	local ailment

	for ailment in heap stack; do
		exits 1 "$patient-asan" "$ailment"
		matches "$err" "$ailment-buffer-overflow.* in inner .* in outer "
	done
}

run_tests
