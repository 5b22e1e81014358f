#!/bin/bash
# SPDX-License-Identifier: MIT
# Allreduce between hosts.
# shellcheck disable=SC2154
. tests/lib.sh
. tests/mpi/launch.sh
. tests/hosts/lib.sh

# sums MPI RANKS...
sums() {
	hosts_possible || skip 'cannot make namespaces'
	hosts_up "${@:2}"
	exits 0 hosts_mpirun "$1" env SLUICE_MPI_STATS=1 sluice mpi -- \
		"$(built_for "$1" "$build/tests/hosts/sums")"
	matches "$err" 'MPI_Barrier: passed on 1 call: ranks on other machines'
	(($(hosts_sent 2) > 20000000)) || fail 'the data did not cross the network'
}

in_two_levels() {
	sums "$@"
	matches "$err" 'MPI_Allreduce: took 31 calls'
}

test_open_mpi_even() { in_two_levels openmpi 2 2; }
test_open_mpi_uneven() { in_two_levels openmpi 3 1 2; }
test_mpich_even() { in_two_levels mpich 2 2; }
test_mpich_uneven() { in_two_levels mpich 2 3 2; }

test_lone_ranks_are_left_to_mpi() {
	sums openmpi 1 1 1
	matches "$err" 'MPI_Allreduce: passed on 31 calls: ranks on other machines'
}

run_tests
