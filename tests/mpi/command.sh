#!/bin/bash
# SPDX-License-Identifier: MIT
# sluice mpi itself, and a real application.
# shellcheck source=tests/lib.sh
. tests/lib.sh
# shellcheck source=tests/mpi/launch.sh
. tests/mpi/launch.sh

always_yield=1

# shellcheck disable=SC2016
test_status_and_arguments_pass_through() {
	exits 7 sluice mpi --mpi mpich -- sh -c 'echo "$1|$LD_PRELOAD"; exit 7' sh '-a $b'
	matches "$out" '^-a \$b\|/.*/libsluice-mpich.so$'
	exits 127 sluice mpi --mpi mpich -- ./missing
	exits 126 sluice mpi --mpi mpich -- /dev/null
	exits 125 sluice mpi
}

test_other_preloads_stay() {
	LD_PRELOAD=libm.so.6 exits 0 sluice mpi --mpi mpich -- printenv LD_PRELOAD
	matches "$out" '^libm.so.6:/'
}

test_a_program_of_no_known_mpi_runs_as_it_is() {
	exits 1 sluice mpi -- printenv LD_PRELOAD
	matches "$err" 'cannot tell which MPI'
}

test_the_wrong_drop_in_says_so() {
	launch mpich 2 sluice mpi --mpi openmpi -- "$build/tests/mpi/client-mpich" progress \
		>output 2>&1 && fail 'it ran'
	matches "$(<output)" 'this drop-in is for another MPI'
}

# Its checks, and the residuals of its exact tests.
hpcc_results() {
	sed 's/^1000  *Ns/200 Ns/; s/^2  *Qs/1 Qs/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
	rm -f hpccoutf.txt
	SLUICE_MPI_STATS=1 exits 0 launch openmpi 2 "$@" hpcc
	grep -E '^(Success|HPL_(Rn|An|Xn|Bn)orm.|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess.*Errors)=' \
		hpccoutf.txt
}

test_hpcc_gives_the_same_results() {
	hpcc_results >plain
	hpcc_results sluice mpi -- >ours
	matches "$(<ours)" 'Success=1.*HPL_RnormI='
	matches "$err" 'MPI_Allreduce: took'
	diff plain ours
}

run_tests
