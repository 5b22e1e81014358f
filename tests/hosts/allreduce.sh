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

# plans MPI 'OPTION...' UP-ARGUMENT...
plans() {
	hosts_possible || skip 'cannot make namespaces'
	hosts_up "${@:3}"
	# shellcheck disable=SC2086
	exits 0 hosts_mpirun "$1" sluice bench allreduce --via mpi --json $2
	equal "$(jq '[.results[].wrong] | add' <<<"$out")" 0
	algos=$(jq -r '[.results[].algo] | unique | join(" ")' <<<"$out")
}

test_plans_over_open_mpi() {
	plans openmpi '-b 4 -e 500k -f 331' 2 2 1
	equal "$algos" 'MPI_Allreduce butterfly direct rabenseifner reduce-bcast ring tree'
	equal "$(jq '[.results[] | select(.predicted > 0)] | length' <<<"$out")" 18
	exits 2 hosts_mpirun openmpi sluice bench allreduce --via mpi -n 3
	matches "$err" 'the launcher started 5 ranks'
}

test_plans_over_mpich() {
	plans mpich '-b 6 -e 100k -f 9001 --type bf16 --op max' 2 2
	equal "$algos" 'butterfly direct rabenseifner reduce-bcast ring tree'
}

# A lower bound holds however loaded the machine is: the ring sends four messages in turn.
test_links_have_their_delay() {
	plans openmpi '-b 12 -e 12 --algo ring' --delay 5 1 1 1
	equal "$(jq '.results[0].time > 15000' <<<"$out")" true
}

test_via_mpi_needs_a_launcher() {
	exits 2 sluice bench allreduce --via mpi
	matches "$err" 'run it under mpirun'
}

run_tests
