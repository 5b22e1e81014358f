# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# shellcheck source=tests/lib.sh
. tests/lib.sh

# shellcheck disable=SC2034
workload=$build/tests/trace/workload service=$build/tests/trace/service

need_tracing() {
	[[ ${SLUICE_VM-} ]] || ((EUID == 0)) || skip 'tracing the host needs root'
	[[ ${SLUICE_VM-} ]] ||
		skip_if_refused 125 'needs root|needs a kernel' sluice trace -q true >/dev/null
}

# report [OPTION...]: from t.pftrace to report.json, whose sums must be right.
# shellcheck disable=SC2120
report() {
	sluice trace report --json "$@" t.pftrace >report.json
	holds 'all(.threads[], .tasks[];
		(.running + .dependencies + .queued + .preempted + .throttled + .blocked + .unknown - .total |
			fabs) < 1e-9 and
		(([.causes[].time] | add // 0) + .running + .unknown - .total | fabs) < 1e-9 and
		(([.groups[].time] | add // 0) + .running + .unknown - .total | fabs) < 1e-9) and
		(.received + .lost == .produced or (.complete | not))'
}

# record ARGUMENT...: records to t.pftrace, and reports.
record() {
	need_tracing
	sluice trace record -o t.pftrace "$@"
	report
}

# The start of each member, so that a long one hides no other.
report_in_brief() {
	jq -c 'to_entries[] | {(.key): .value}' report.json | cut -c -2000
}

# holds FILTER [JQ_ARGUMENT...]
holds() {
	jq -e "${@:2}" "$1" report.json >/dev/null ||
		fail "line ${BASH_LINENO[0]}: not $1 in $(report_in_brief)"
}

# Starts the recorder as $recorder, and returns once it is writing.
# shellcheck disable=SC2120
start_recorder() {
	need_tracing
	env --default-signal=INT sluice trace record -o t.pftrace "$@" &
	# shellcheck disable=SC2034
	recorder=$!
	eventually test -s t.pftrace
}

# stall FILTER [JQ_ARGUMENT...]: it holds for some stall. calls(NAME) looks in a stack.
stall() {
	holds "def calls(\$name): any((. // [])[]; .function // \"\" | contains(\$name));
		any(.stalls[]; $1)" "${@:2}"
}

# start_hog COMMAND...: COMMAND runs a thread that never sleeps, $hog, until the test ends.
start_hog() {
	"$@" "$workload" hog 10000 &
	hog=$!
	trap 'kill $hog' EXIT
	eventually grep -qx hog /proc/$hog/comm
}

# A filter for an account: the hog took the CPU from it for about as long as it ran.
# shellcheck disable=SC2016,SC2034
suffered_the_hog='.running as $ran | any(.causes[];
	.part == "preempted" and .by == {tid: $hog, comm: "hog"} and .time > $ran / 4)'

# The first CPU that this process may use.
some_cpu() {
	awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status
}
