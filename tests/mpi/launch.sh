# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Starting MPI jobs on this machine alone, for tests and benchmarks.
#
# The MPIs are openmpi and mpich from Debian, and from conda-forge openmpi5, mpich5, intel, and
# abi, which is MPICH 5 through the standard ABI. `make other-mpis` installs those four.

mpi_top=$PWD
mpich_yield=$mpi_top/${B:-build}/tests/mpi/yield.so

# mpi_root MPI: its folder. Intel's own set-up script leaves that in $I_MPI_ROOT.
mpi_root() {
	case $1 in
	intel) if [[ ${I_MPI_ROOT-} ]]; then echo "$I_MPI_ROOT"; else mpi_root impi; fi ;;
	abi) mpi_root mpich5 ;;
	*) "$mpi_top/tools/setup/conda" "$1" ;;
	esac
}

have_mpi() {
	case $1 in
	openmpi | mpich) command -v "mpirun.$1" >/dev/null ;;
	*) mpi_root "$1" >/dev/null ;;
	esac
}

# built_for MPI PROGRAM: the build of PROGRAM that runs on that MPI.
built_for() {
	case $1 in
	openmpi) echo "$2" ;;
	intel) echo "$2-mpich" ;;
	*) echo "$2-$1" ;;
	esac
}

yielding() {
	((ranks > $(nproc))) || [[ ${always_yield-} ]]
}

# launch_by_open_mpi MPIRUN CMD...
launch_by_open_mpi() {
	local options=(--bind-to core)

	! yielding || options=(--bind-to none --mca mpi_yield_when_idle 1)
	"$1" --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl "self,vader${with_tcp:+,tcp}" \
		--mca btl_tcp_if_include lo "${options[@]}" -n "$ranks" "${@:2}"
}

# launch_by_hydra MPIRUN CMD...: no setting makes MPICH over UCX yield, so yield.so does.
launch_by_hydra() {
	local options=(-bind-to core)

	! yielding || options=(-genv LD_PRELOAD "$mpich_yield")
	UCX_TLS=self,sm "$1" -launcher fork "${options[@]}" -n "$ranks" "${@:2}"
}

# A program built for MPICH runs on Intel MPI if it finds that under MPICH's name.
launch_by_intel() {
	local names settings=() status=0 library=$1/lib/libmpi.so.12

	[[ -e $library ]] || library=$1/lib/release/libmpi.so.12
	names=$(mktemp -d)
	ln -s "$library" "$names/libmpich.so.12"
	! yielding || settings=(I_MPI_WAIT_MODE=0 I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1)
	env I_MPI_FABRICS=shm "${settings[@]}" "$1/bin/mpiexec.hydra" -bootstrap fork \
		-genv LD_LIBRARY_PATH "$names:$1/lib" -n "$ranks" "${@:2}" || status=$?
	rm -r "$names"
	return "$status"
}

# launch MPI RANKS CMD...: with more ranks than CPUs, the MPI is set to yield.
launch() {
	local ranks=$2

	case $1 in
	openmpi) launch_by_open_mpi mpirun.openmpi "${@:3}" ;;
	openmpi5) launch_by_open_mpi "$(mpi_root "$1")/bin/mpirun" "${@:3}" ;;
	mpich) launch_by_hydra mpirun.mpich "${@:3}" ;;
	mpich5 | abi) launch_by_hydra "$(mpi_root "$1")/bin/mpirun" "${@:3}" ;;
	intel) launch_by_intel "$(mpi_root intel)" "${@:3}" ;;
	esac </dev/null
}
