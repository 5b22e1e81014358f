# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Starting MPI jobs on this machine alone, for tests and benchmarks.

# Intel MPI is found by $I_MPI_ROOT, as its own set-up script leaves it, or in the cache folder.
intel_root=${I_MPI_ROOT:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice/impi}

mpich_yield=$PWD/${B:-build}/tests/mpi/yield.so

have_mpi() {
	case $1 in
	intel) [[ -x $intel_root/bin/mpiexec.hydra ]] ;;
	*) command -v "mpirun.$1" >/dev/null ;;
	esac
}

# built_for MPI PROGRAM: the build of PROGRAM that has that MPI's ABI.
built_for() {
	if [[ $1 == openmpi ]]; then echo "$2"; else echo "$2-mpich"; fi
}

yielding() {
	((ranks > $(nproc))) || [[ ${always_yield-} ]]
}

launch_openmpi() {
	local options=(--bind-to core)

	! yielding || options=(--bind-to none --mca mpi_yield_when_idle 1)
	mpirun.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader \
		"${options[@]}" -n "$ranks" "$@"
}

# Debian's MPICH has no setting that makes it yield: preloading yield.so does.
launch_mpich() {
	local options=(-bind-to core)

	! yielding || options=(-genv LD_PRELOAD "$mpich_yield")
	UCX_TLS=self,sm mpirun.mpich -launcher fork "${options[@]}" -n "$ranks" "$@"
}

# A program built for MPICH runs on Intel MPI if it finds that under MPICH's name.
launch_intel() {
	local names settings=() status=0 library=$intel_root/lib/libmpi.so.12

	[[ -e $library ]] || library=$intel_root/lib/release/libmpi.so.12
	names=$(mktemp -d)
	ln -s "$library" "$names/libmpich.so.12"
	! yielding || settings=(I_MPI_WAIT_MODE=0 I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1)
	env I_MPI_FABRICS=shm "${settings[@]}" "$intel_root/bin/mpiexec.hydra" -bootstrap fork \
		-genv LD_LIBRARY_PATH "$names:$intel_root/lib" -n "$ranks" "$@" || status=$?
	rm -r "$names"
	return "$status"
}

# launch openmpi|mpich|intel RANKS CMD...: with more ranks than CPUs, the MPI is set to yield.
launch() {
	local ranks=$2

	"launch_$1" "${@:3}" </dev/null
}
