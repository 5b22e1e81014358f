#!/bin/bash
# SPDX-License-Identifier: MIT
# Tracing of any program's threads. It traces only its own processes, and needs no module.
# shellcheck disable=SC2016
# shellcheck source=tests/trace/lib.sh
. tests/trace/lib.sh

test_switch_counts() {
	local pid voluntary involuntary

	record -- "$workload" switches 50 >usage
	equal "$(wc -l <usage)" 2
	while read -r pid voluntary involuntary; do
		((voluntary && involuntary))
		equal "$(jq -c ".threads[] | select(.tid == $pid) | [.voluntary, .involuntary]" \
			report.json)" "[$voluntary,$involuntary]"
	done <usage
	holds '.lost == 0 and .complete'
}

test_live() {
	local switch='[0-9]+\.[0-9]{6} +[0-9]+ +'

	need_tracing
	# Several, since some kernels keep quiet about a switch from certain threads.
	exits 3 sluice trace -- sh -c 'sleep 0.05; sleep 0.05; sleep 0.05; exit 3'
	matches "$out" 'TIME +CPU +FROM +TO +WAITED +WOKEN BY +WHY'
	grep -Eq "^ *${switch}sleep/[0-9]+ .* sleep in hrtimer_nanosleep$" <<<"$out"
	grep -Eq "^ *${switch}.* sleep/[0-9]+ +[0-9.]+ [num]?s +\(interrupt\)" <<<"$out"
	grep -Eq "^ *${switch}sleep/[0-9]+ .* exit$" <<<"$out"
	matches "$out" 'blocked in do_wait, woken by (threads of )?sleep'

	sluice trace --json -- sleep 0.1 | jq -s . >report.json
	holds '.[-1].switches == length - 1 and any(.function == "hrtimer_nanosleep")'
}

test_statuses() {
	need_tracing
	exits 143 sluice trace -q -- sh -c 'kill $$'
	exits 127 sluice trace record -o t.pftrace -- ./absent
	exits 126 sluice trace -q -- /dev/null
	exits 0 sluice trace -q -d 0.1 -- sleep 100
	exits 2 sluice trace -p 1 -- true
	exits 2 sluice trace -p 2147483647
	matches "$err" 'no process'
	exits 2 sluice trace record -- true
	exits 2 sluice trace record -o absent/t.pftrace -- touch ran
	[[ ! -e ran ]]
	exits 125 sluice trace record -o /dev/full -- touch ran
	matches "$err" 'No space left'
	[[ -e ran ]]
}

test_interrupt_gives_a_summary() {
	local tracer status=0

	need_tracing
	env --default-signal=INT sluice trace -- sleep 100 >out &
	tracer=$!
	eventually grep -q 'in hrtimer_nanosleep' out
	kill -INT $tracer
	wait $tracer || status=$?
	equal $status 130
	grep -q 'blocked in hrtimer_nanosleep' out
}

test_command_keeps_the_terminal() {
	need_tracing
	echo hello | timeout 60 script -qec "sluice trace -q -- sh -c 'read -r x; echo got \$x'" \
		/dev/null >out
	grep -q 'got hello' out
}

test_exits_at_once() {
	record -- true
	holds '[.threads[] | .comm] == ["true"] and .threads[0].running > 0'
}

test_many_forks() {
	record -- "$workload" forks 10000
	holds '(.threads | length) == 10001 and .lost == 0'
}

test_pid_namespace() {
	unshare -pf true || skip 'there are no pid namespaces here'
	record -- unshare -pf sh -c 'sleep 0.01; :'
	holds '([.threads[].comm] | sort) == ["sh", "sleep", "unshare"]'
}

# A tracer within a namespace gives that one's numbers; and there a pid can be reused on demand.
test_reused_pid() {
	need_tracing
	unshare -pf --mount-proc true || skip 'there are no pid namespaces here'
	mkfifo first second
	unshare -pf --mount-proc bash -ec '
		sluice trace record -o t.pftrace -- \
			sh -c "sleep 0 & wait; echo \$! >first; read -r _ <second" &
		read -r pid <first
		echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid
		"$0" name impostor &
		[[ $! == "$pid" ]]
		wait $!
		echo >second
		wait
		echo "$pid"' "$workload" >pid
	report
	holds '[.threads[] | select(.tid == $pid) | .comm] == ["sleep"]' --argjson pid "$(<pid)"
	holds 'all(.threads[]; .comm != "impostor")'
}

test_running_process() {
	local shell

	mkfifo go
	sh -c 'read -r _ <go & wait; "$0" faults 1; :' "$workload" &
	shell=$!
	eventually grep -q do_wait\\\|sigsuspend /proc/$shell/wchan
	start_recorder -p $shell
	echo >go
	wait "$recorder"
	report
	holds '([.threads[].comm] | sort) == ["sh", "sh", "toucher", "workload"]'
	holds '.threads[] | select(.tid == $pid) | all(.causes[]; .part != "blocked" or .function)' \
		--argjson pid $shell
}

test_process_that_never_switches() {
	start_hog
	record -p $hog -d 0.2 --counters cpu-clock
	holds '.threads[0] | .running > 0 and .["cpu-clock"] > 0 and .total > 0.1 and
		.unknown < .total / 2'
}

test_cpu_hog() {
	# Both outweigh whatever else the machine is running.
	local favoured=(nice -n -20 taskset -c "$(some_cpu)")

	need_tracing
	start_hog "${favoured[@]}"
	record -- "${favoured[@]}" "$workload" spin 0.2
	holds '[.threads[].comm] == ["workload"]'
	holds ".threads[0] | $suffered_the_hog" --argjson hog $hog
	sluice trace report t.pftrace | grep -q "preempted by hog/$hog"
}

test_sites() {
	record -- "$workload" sites 200
	# A timer may run out before its thread has left the CPU.
	# The names depend on what the kernel's compiler has inlined.
	holds '.threads[0].causes as $causes | all("nanosleep", "poll", "sigtimedwait"; . as $name |
		[$causes[] | select(.function // "" | contains($name)).count] | add |
		. > 100 and . <= 200)'
}

test_a_known_site_is_not_unwound_again() {
	need_tracing
	SLUICE_BPF_LOG=1 exits 0 sluice trace record -o t.pftrace -- "$workload" sites 200
	matches "$err" ': [0-9]{1,2} kernel stacks had to be unwound'
}

test_losses() {
	local switches

	mkfifo go
	start_recorder --buffer 4k -- \
		sh -c 'read -r _ <go; "$0" ping-pong 2000 >usage; echo >go' "$workload" 2>errors
	kill -STOP "$recorder"
	echo >go
	read -r _ <go
	kill -CONT "$recorder"
	wait "$recorder"
	grep -q 'events were lost.*--buffer' errors
	report 2>/dev/null
	switches=$(awk '{ sum += $2 + $3 } END { print sum }' usage)
	holds '.lost > 0 and .switches < $all and .switches + .lost >= $all' --argjson all "$switches"
	holds 'any(.threads[]; .unknown > 0)'
}

test_counters() {
	local most=5020

	record --counters page-faults,major-faults -- "$workload" faults 5000
	# A kernel that keeps quiet about a switch adds another thread's faults. The VM's does not.
	[[ ${SLUICE_VM-} ]] || most=10000
	holds '.threads[] | select(.comm == "toucher") | .["page-faults"] | . >= 5000 and . < $most' \
		--argjson most $most
	holds '.threads[] | select(.comm == "workload") | .["page-faults"] | . > 0 and . < 5000'
}

test_misses() {
	local line

	need_tracing
	line=$(grep -n 'the faulting line' "$top/tests/trace/workload.c" | cut -d : -f 1)
	sluice trace misses --event page-faults --json --plot p.svg -- "$workload" faults 5000 \
		>report.json
	holds '.functions[0] | .function == "touch_pages" and .samples >= 5000 and .samples < 5005'
	holds '.lines[0] | (.file | endswith("workload.c")) and .line == $line and .samples >= 5000' \
		--argjson line "$line"
	grep -q touch_pages p.svg
}

# A PMU may have some events and not others, and may count but not sample.
can_count() {
	! refused 125 'no PMU here' sluice trace -q --counters "$1" true >/dev/null
}

test_hardware_counters() {
	local event counted=

	need_tracing
	for event in cache-misses instructions cycles; do
		can_count $event || continue
		record --counters $event -- "$workload" faults 20000 2>errors
		if grep -q "$event has no count" errors; then
			holds 'all(.threads[]; .[$event] == null)' --arg event $event
		else
			holds '[.threads[][$event]] | add > 0' --arg event $event
			counted=yes
		fi
	done
	[[ $counted ]] || skip 'this machine has no PMU that counts'
}

test_hardware_samples() {
	need_tracing
	skip_if_refused 125 'no PMU here' \
		sluice trace misses --event cycles --json -- "$workload" spin 0.3 >report.json
	[[ $err != *'no sample of cycles'* ]] || skip "$err"
	holds '.samples > 0 and .samples == ([.functions[].samples] | add)'
}

test_a_counter_that_never_advances() {
	export LD_PRELOAD=$build/tests/trace/mock_pmu.so ASAN_OPTIONS+=:verify_asan_link_order=0
	record --counters cycles,cache-misses,major-faults -- "$workload" spin 0.02 2>errors
	grep -q 'cache-misses has no count' errors
	holds '.threads[0] | .cycles > 0 and .["cache-misses"] == null and .["major-faults"] >= 0'
}

test_missing_counter() {
	need_tracing
	exits 2 sluice trace misses --event cash-misses -- true
	matches "$err" 'there are cache-misses'
	! can_count cache-misses || skip 'this machine has a PMU'
	exits 125 sluice trace misses -- touch ran
	matches "$err" 'cannot sample cache-misses.*page-faults.*sluice cache sim'
	equal "$out" ''
	cp "$top/tests/trace/version1.pftrace" t.pftrace
	exits 125 sluice trace record -o t.pftrace --counters cache-misses -- touch ran
	cmp t.pftrace "$top/tests/trace/version1.pftrace"
	[[ ! -e ran ]]
}

test_missing_privileges() {
	local drop=()

	((EUID)) || drop=(setpriv --bounding-set -all --inh-caps -all)
	exits 125 "${drop[@]}" sluice trace -- true
	matches "$err" 'needs root.*sudo'
	equal "$out" ''
}

test_names_stay_text() {
	local name=$'"<script>\e[7m\xff&' view

	record -- "$workload" name "$name"
	holds '.threads[0].comm == "\"<script>\u001b[7m\\xff&"'
	sluice trace report --plot t.svg t.pftrace >table
	sluice trace -- "$workload" name "$name" >live
	xmllint --noout t.svg
	grep -q '&lt;script&gt;' t.svg
	grep -q '<script>' table live
	for view in t.svg table live report.json; do
		iconv -f UTF-8 -t UTF-8 $view >/dev/null
		if grep -q $'\e' $view; then fail "an escape code in $view"; fi
	done
}

test_killed_recorder() {
	start_recorder -- "$workload" sites 1000000
	eventually eval 'sluice trace report t.pftrace 2>/dev/null | grep -q do_sigtimedwait'
	kill -KILL "$recorder"
	wait "$recorder" || true
	report
	holds '(.complete | not) and .threads[0].voluntary > 0'
}

test_memory_is_flat() {
	local small large

	need_plain_malloc
	need_tracing
	peak() {
		env time -o peak -f %M sluice trace record --buffer 256k --min-stall 1000s \
			-o /dev/null -- \
			sh -c '"$0" forks "$1"; "$0" ping-pong "$1"0' "$workload" "$1" >/dev/null
		tail -n 1 peak
	}
	small=$(peak 1000)
	large=$(peak 10000)
	((large < small + 1024)) || fail "$small KiB grew to $large KiB"
}

run_tests
