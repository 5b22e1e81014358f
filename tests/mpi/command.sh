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
	matches "$out" '^-a \$b\|/.*/libsluice-mpi.so$'
	exits 127 sluice mpi -- ./missing
	exits 126 sluice mpi -- /dev/null
	exits 125 sluice mpi
}

test_other_preloads_stay() {
	LD_PRELOAD=libm.so.6 exits 0 sluice mpi -- printenv LD_PRELOAD
	matches "$out" '^libm.so.6:/'
}

test_an_unknown_mpi_runs_as_it_would_alone() {
	exits 0 sluice mpi -- "$build/tests/mpi/late" "$build/tests/mpi/stubs.so" --
	equal "$out" 'stubs: 21'
	matches "$err" '^sluice: [^ ]*/stubs.so is not an MPI that sluice knows[^:]*$'
}

test_the_drop_in_needs_only_libc() {
	skip_under_sanitizer 'has a library of its own'
	equal "$(objdump -p "$build/libsluice-mpi.so" | awk '/NEEDED/ && !/ld-linux/ { print $2 }')" \
		libc.so.6
}

test_a_slurm_step_is_not_an_mpi_launch() {
	SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 exits 0 sluice map -- echo <<<one
	equal "$out$err" one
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
