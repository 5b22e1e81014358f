#!/bin/bash
# SPDX-License-Identifier: MIT
# drop-in.sh [TEST...]: unchanged programs under the MPI that $MPI names.
# shellcheck source=tests/lib.sh
. tests/lib.sh
# shellcheck source=tests/mpi/launch.sh
. tests/mpi/launch.sh

export SLUICE_MPI_STATS=1
always_yield=1
client=$(built_for "$MPI" "$build/tests/mpi/client")

# job RANKS CMD...: it must succeed. The statistics are then in $err.
job() {
	have_mpi "$MPI" || skip "$MPI is not installed"
	exits 0 launch "$MPI" "$1" sluice mpi -- "${@:2}"
}

took_each_collective() {
	local name

	for name in Allreduce Reduce Bcast Reduce_scatter Scan Exscan Allgather Barrier; do
		matches "$err" "MPI_$name: took"
	done
}

test_results_equal_those_of_mpi() {
	local ranks

	for ranks in 2 3; do
		job "$ranks" "$client" results last-words
		took_each_collective
		[[ $(grep -v MPI_Comm_ <<<"$err") != *passed* ]] || fail "$err"
	done
}

test_what_cannot_be_done_exactly_is_passed_on() {
	job 4 "$client" passed-on
	matches "$err" 'MPI_Allreduce: passed on 1 call: a user-defined or unsupported operation'
	matches "$err" 'MPI_Allreduce: passed on 1 call: a derived or unsupported type'
	matches "$err" 'MPI_Allreduce: passed on 1 call: an intercommunicator'
	matches "$err" 'MPI_Allreduce: passed on 1 call: a single rank'
	matches "$err" 'MPI_Allreduce: took 1 call, 20 bytes'
}

test_data_of_any_type_moves() {
	local ranks name

	for ranks in 2 3; do
		job "$ranks" "$(built_for "$MPI" "$build/tests/mpi/moves")" $((150 * ${SLUICE_SOAK:-1}))
		for name in Bcast {Allgather,Gather,Scatter,Alltoall}{,v} Alltoallw; do
			matches "$err" "MPI_$name: took"
		done
		[[ $err != *passed* ]] || fail "$err"
	done
	job 1 "$(built_for "$MPI" "$build/tests/mpi/moves")" 400
	matches "$err" 'MPI_Alltoallw: took'
}

# Each figure is at least 100 ms, since the other rank sleeps for longer than that.
test_statistics_tell_waiting_from_work() {
	local long='[1-9][0-9]{2,}\.[0-9] ms'

	job 2 "$client" waiting
	matches "$err" "MPI_Allreduce: took 1 call, 4 bytes; $long, $long of it waiting"
	matches "$err" "MPI_Allreduce: passed on 1 call: a user[^;]*; $long, $long of it waiting"
	matches "$err" "MPI_Recv: passed on 1 call: not a call that sluice takes; $long"
	matches "$err" "in all: $long in MPI, [0-9.]+% of the run; at least $long of it waiting"
	SLUICE_MPI_STATS='' exits 0 launch "$MPI" 2 sluice mpi --stats --pass-on -- "$client" progress
	matches "$err" 'MPI_Allreduce: passed on 1 call: SLUICE_MPI_TAKE is 0'
}

test_progress_threads_and_disagreement() {
	local ranks

	for ranks in 2 3; do
		job "$ranks" "$client" progress threads disagreement
		matches "$err" 'MPI_Allreduce: took 602 calls'
		matches "$err" 'ranks disagree'
	done
}

test_thousands_of_communicators_leak_nothing() {
	job 2 "$client" leaks
	matches "$err" 'too many communicators'
}

test_bits_never_change() {
	job 3 "$client" same-bits
	matches "$err" 'MPI_Allreduce: took 291 calls'
}

test_one_buffer_twice_is_judged_as_by_mpi() {
	job 2 "$client" one-buffer
	matches "$err" 'MPI_Allreduce: took'
	[[ $MPI == intel ]] || matches "$err" 'MPI_Allreduce: passed on . calls?: .*arguments'
}

test_spawned_ranks_without_the_drop_in() {
	[[ $MPI == openmpi* ]] || skip 'MPICH over UCX cannot spawn'
	with_tcp=1 job 2 "$client" spawn
	matches "$err" 'MPI_Allreduce: took 1 call'
	matches "$err" 'MPI_Allreduce: passed on 1 call: ranks from another launch'
}

test_sessions() {
	[[ $MPI == openmpi5 || $MPI == mpich5 || $MPI == abi ]] || skip 'it cannot start a second session'
	job 2 "$client" sessions
	matches "$err" 'MPI_Allreduce: took 3 calls'
}

test_fortran() {
	[[ $MPI == openmpi || $MPI == mpich ]] || skip "it is built with Debian's bindings"
	job 2 "$build/tests/mpi/fortran-$MPI"
	took_each_collective
	matches "$err" 'MPI_Barrier: took 2 calls.*MPI_Allreduce: took 3 calls.*MPI_Alltoallw: took'
	matches "$err" 'MPI_Sendrecv: passed on 1 call'
}

# Beside a library with stubs of the same names, which must go on reaching its own.
test_mpi_loaded_late() {
	local stubs=$build/tests/mpi/stubs.so

	job 2 "$build/tests/mpi/late" "$stubs" "$client.so" "$stubs" -- progress
	matches "$err" 'MPI_Allreduce: took 1 call'
	equal "$(grep -c 'stubs: 21' <<<"$out")" 4
}

test_python() {
	[[ $MPI == openmpi ]] || skip "Debian's mpi4py is built for Open MPI"
	job 3 /usr/bin/python3 "$top/tests/mpi/client.py"
	matches "$err" 'MPI_Allreduce: took 1 call'
}

# shellcheck disable=SC2016
test_plain_preload_is_silent() {
	have_mpi "$MPI" || skip "$MPI is not installed"
	SLUICE_MPI_STATS='' exits 0 launch "$MPI" 2 \
		bash -c 'LD_PRELOAD+=" $0" exec "$@"' "$build/libsluice-${MPI/intel/mpich}.so" "$client" progress
	equal "$out$err" ''
}

run_tests
