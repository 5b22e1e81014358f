#!/bin/bash
# SPDX-License-Identifier: MIT
# mpirun sluice train.
# shellcheck disable=SC2154
. tests/train/lib.sh
. tests/hosts/lib.sh

up() {
	hosts_possible || skip 'cannot make namespaces'
	hosts_up "$@"
}

# all_modes MPI WORKERS RANKS...
all_modes() {
	up "${@:3}"
	problem skewed
	exits 0 hosts_mpirun "$1" sluice train skewed.svm --l2 0.001 -n "$2" --mode all \
		--test skewed.svm -o model --json
	reached "$least"
	holds ".machines == $# - 2 and .test == .training and (.runs | length) == 4"
	holds "all(.runs[]; .objective - $least | fabs < 1e-3)"
	matches "$(liblinear-predict skewed.svm model predictions)" "\($(jq .right <<<"$out")/600\)"
}

test_open_mpi_even() { all_modes openmpi 4 2 2; }
test_open_mpi_uneven() { all_modes openmpi 6 3 1 2; }
test_mpich_even() { all_modes mpich 8 2 2; }
test_mpich_uneven() { all_modes mpich 4 1 2 1; }

# Long enough for the plan that splits the vector.
test_many_features() {
	up 1 2 1
	awk 'BEGIN { for (i = 0; i < 12; i++) { printf "%d", i % 2
		for (j = 1; j <= 3000; j++) printf " %d:%d", i * 2000 + j, j % 5; print "" } }' >wide.svm
	least=$(sluice train wide.svm --l2 100 --json | jq .objective)
	exits 0 hosts_mpirun openmpi sluice train wide.svm --l2 100 --json
	reached "$least"
	holds '.workers == 4 and .features == 25000'
}

test_a_compressed_table_of_several_classes() {
	up 1 2
	awk 'BEGIN { print "label,size,kind"
		for (i = 0; i < 90; i++) print "c" i % 3 "," (i % 10 ? i % 7 : "NA") ",k" i % 4 }' |
		gzip >rows.csv.gz
	least=$(sluice train rows.csv.gz --json | jq .objective)
	exits 0 hosts_mpirun openmpi sluice train rows.csv.gz --json
	holds ".machines == 2 and .features == 5 and (.objective - $least | fabs) < 1e-5"
}

test_a_file_that_is_not_shared() {
	up 1 1
	printf '%s\n' '1 1:1' '0 2:1' | hosts_run 1 tee /dev/shm/local.svm
	exits 2 hosts_mpirun openmpi sluice train /dev/shm/local.svm
	matches "$err" 'is missing or different on host2: it must be on a shared file system'
}

test_a_lost_host_ends_the_job() {
	local job status=0

	up 2 2
	endless_rows
	hosts_mpirun openmpi sluice train rows.svm "${endless[@]}" -o model >out 2>err &
	job=$!
	eventually has_sent 2 300000
	hosts_kill 2
	wait $job || status=$?
	((status != 0 && status != 124)) || fail "mpirun gave $status"
	matches "$(<err)" host2
	[[ ! -e model ]]
}

has_sent() {
	(($(hosts_sent "$1") > $2))
}

run_tests
