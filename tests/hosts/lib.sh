# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A cluster on one machine. Each host has its own name, address, processes and /dev/shm, so MPI
# uses TCP between them. The launcher and the bridge are in a namespace too, and nothing has a route
# out. Files are shared. It all ends with the shell that called hosts_up.
#
#	hosts_up [--delay MS] [--rate MBIT] RANKS...	a host for each count of ranks
#	hosts_mpirun openmpi|mpich CMD...
#	hosts_run N CMD...				on host N, from 1; the launcher is 0
#	hosts_sent N					bytes that host N has sent
#	hosts_kill N					end all its processes at once
#	hosts_down

hosts_tools=$(realpath "${BASH_SOURCE[0]%/*}")
hosts_yield=$(realpath -m "$hosts_tools/../../${B:-build}/tests/mpi/yield.so")
hosts_net=10.77.0
hosts_lifetime=900

hosts_possible() {
	unshare --net --uts --ipc --mount --pid --fork ip link add eth0 type bridge 2>/dev/null
}

hosts_run() {
	"$hosts_tools/enter" --exec "host$1" "${@:2}"
}

# hosts_make N [UNSHARE-OPTION...]: namespaces, which last as long as their first process.
hosts_make() {
	local name=host$1 unsharer pid

	# shellcheck disable=SC2016
	setpriv --pdeathsig KILL unshare --net --uts --ipc --mount --pid --kill-child "${@:2}" \
		bash -ec 'hostname "$1"
			  mount --bind "$SLUICE_HOSTS/names" /etc/hosts
			  mount -t tmpfs tmpfs /dev/shm
			  ip link set lo up
			  touch "$SLUICE_HOSTS/$1.ready"
			  sleep "$2" & wait' - "$name" "$hosts_lifetime" </dev/null \
		>"$SLUICE_HOSTS/$name.log" 2>&1 &
	unsharer=$!
	disown "$unsharer"
	until [[ -e $SLUICE_HOSTS/$name.ready ]]; do
		kill -0 "$unsharer" || { cat "$SLUICE_HOSTS/$name.log" >&2 && return 1; }
		sleep 0.01
	done
	pid=$(pgrep -P "$unsharer")
	echo "$pid" >"$SLUICE_HOSTS/$name"
}

# hosts_delay N MS: pass host N's link through a relay, as not every kernel has netem.
hosts_delay() {
	local hub=$SLUICE_HOSTS/hub$1

	hosts_run 0 ip -batch - <<-EOF
		tuntap add near$1 mode tap
		tuntap add far$1 mode tap
		link add relay$1 up type bridge
		link set link$1 master relay$1
		link set near$1 up master relay$1 txqueuelen 10000
		link set far$1 up master eth0 txqueuelen 10000
	EOF
	# In the launcher's pid namespace, so as to end with it.
	nsenter --target "$(<"$SLUICE_HOSTS/host0")" --net --pid sh -ec "
		vde_switch --daemon --hub --tap near$1 --sock '$hub'
		setsid -f sh -c \"sleep infinity | wirefilter -v '$hub:tap://far$1' -d $2\"" \
		</dev/null >"$hub.log" 2>&1
}

hosts_link() {
	local n=$1

	hosts_run 0 ip link add "link$n" up master eth0 type veth peer name eth0 \
		netns "$(<"$SLUICE_HOSTS/host$n")"
	hosts_run "$n" ip -batch - <<-EOF
		address add $hosts_net.$((n + 1))/24 dev eth0
		link set eth0 up
	EOF
}

# hosts_limit N MBIT
hosts_limit() {
	local bucket=(root tbf rate "$2mbit" burst 4kb latency 2s)

	hosts_run "$1" tc qdisc add dev eth0 "${bucket[@]}" &&
		hosts_run 0 tc qdisc add dev "link$1" "${bucket[@]}"
}

# --delay is one way between two hosts. It is rounded up to an even number, as each of two relays
# holds packets for whole milliseconds. --rate is what each host may send, and receive.
hosts_up() {
	local delay=0 rate=0 n

	while [[ $1 == --* ]]; do
		printf -v "${1#--}" %s "$2"
		shift 2
	done
	SLUICE_HOSTS=$(mktemp -d)
	export SLUICE_HOSTS
	trap hosts_down EXIT
	hosts_list='' hosts_ranks=0
	echo '127.0.0.1 localhost' >"$SLUICE_HOSTS/names"
	for ((n = 0; n <= $#; n++)); do
		echo "$hosts_net.$((n + 1)) host$n"
	done >>"$SLUICE_HOSTS/names"

	hosts_make 0 || return
	hosts_run 0 ip -batch - <<-EOF
		link add eth0 address 02:00:00:00:00:01 up type bridge
		address add $hosts_net.1/24 dev eth0
	EOF
	for ((n = 1; n <= $#; n++)); do
		hosts_make "$n" --mount-proc && hosts_link "$n" || return
		[[ $delay == 0 ]] || hosts_delay "$n" $(((delay + 1) / 2)) || return
		[[ $rate == 0 ]] || hosts_limit "$n" "$rate" || return
		hosts_list+=${hosts_list:+,}host$n:${!n}
		hosts_ranks=$((hosts_ranks + ${!n}))
	done
}

# There are more ranks than CPUs, so none is bound to one, and they yield while they wait.
hosts_mpirun() {
	local launcher=(timeout -k 5 "${HOSTS_TIMEOUT:-120}" "mpirun.$1" -np "$hosts_ranks")

	case $1 in
	openmpi)
		launcher+=(--allow-run-as-root --host "$hosts_list" --bind-to none -x PATH
			--mca plm_rsh_agent "$hosts_tools/enter" --mca plm_rsh_no_tree_spawn 1
			--mca routed direct --mca rtc ^hwloc --mca pml ob1 --mca btl 'self,vader,tcp'
			--mca mpi_yield_when_idle 1)
		;;
	mpich)
		launcher+=(-hosts "$hosts_list" -launcher rsh -launcher-exec "$hosts_tools/enter"
			-genv UCX_TLS 'self,tcp' -genv UCX_NET_DEVICES eth0)
		[[ ! -e $hosts_yield ]] || launcher+=(-genv LD_PRELOAD "$hosts_yield")
		;;
	esac
	hosts_run 0 "${launcher[@]}" "${@:2}"
}

hosts_sent() {
	hosts_run "$1" ip -json -stats link show eth0 | jq '.[0].stats64.tx.bytes'
}

hosts_kill() {
	kill -KILL "$(<"$SLUICE_HOSTS/host$1")"
	rm "$SLUICE_HOSTS/host$1"
}

hosts_down() {
	local file

	[[ ${SLUICE_HOSTS-} ]] || return 0
	for file in "$SLUICE_HOSTS"/host*[0-9]; do
		[[ ! -e $file ]] || hosts_kill "${file##*/host}"
	done
	rm -rf "$SLUICE_HOSTS"
	unset SLUICE_HOSTS
}
