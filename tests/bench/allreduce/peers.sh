# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For benchmarks of the drop-in: sets $peers, which PEERS may name, and keeps to two CPUs.
# shellcheck source=tests/bench/lib.sh
. tests/bench/lib.sh
# shellcheck source=tests/mpi/launch.sh
. tests/mpi/launch.sh

read -ra peers <<<"${PEERS:-openmpi mpich}"
if [[ -z ${PEERS-} ]] && have_mpi intel; then
	peers+=(intel)
elif [[ -z ${PEERS-} ]]; then
	echo 'Intel MPI, the strongest peer, is left out: "make other-mpis" installs it' >&2
fi

# More than two ranks share two CPUs, on any machine.
two_cpus=$(awk -F '[-,\t]' '/^Cpus_allowed_list/ { print $2 "," ($0 ~ /:\t[0-9]+-/ ? $2 + 1 : $3) }' \
	/proc/self/status)
taskset -pc "${two_cpus%,}" $$ >/dev/null

# versus PEER RANKS ARGUMENT...: its lines, each after "PEER RANKS".
versus() {
	launch "$1" "$2" sluice mpi -- "$(built_for "$1" "$B/tests/bench/allreduce/versus")" "${@:3}" |
		sed "s/^/$1 $2 /"
}

# mean EXPRESSION: the geometric mean of an awk expression over the lines of the input.
mean() {
	awk "{ sum += log($1) } END { printf \"%.3g\", exp(sum / NR) }"
}
