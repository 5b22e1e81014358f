#!/bin/bash
# SPDX-License-Identifier: MIT
# Records: what outlives the module, and retry.
# shellcheck disable=SC2016,SC2119
# shellcheck source=tests/queue/lib.sh
. tests/queue/lib.sh

# The first attempts may meet the descriptors of processes that are exiting.
reload() {
	local module=$build/sluice.ko

	[[ ${SLUICE_KERNEL:-stock} == stock ]] || module=$build/$SLUICE_KERNEL/sluice.ko
	eventually rmmod sluice
	insmod "$module"
}

own_spool() {
	export SLUICE_SPOOL=$PWD/spool
	afresh
}

test_results_outlive_a_reload() {
	own_spool
	good=$(submit -- echo good)
	bad=$(submit --label oops -- sh -c 'echo bad; exit 3')
	skipped=$(submit --after "$bad" -- true)
	sleeper=$(submit --kernel sleep 999)
	exits 1 rmmod sluice
	sluice task cancel "$sleeper"
	exits 1 sluice task wait
	before=$(sluice task ls)
	reload
	equal "$(sluice task ls)" "$before"

	new=$(submit --after "$good" -- echo new)
	((new > sleeper))
	equal "$(sluice task fetch "$new") $(sluice task fetch "$good")" 'new good'
	exits 3 sluice task fetch "$bad"
	exits 125 sluice task fetch "$(submit --after "$skipped" -- true)"
	equal "$(sluice task ls | grep -c oops)" 1
	equal "$(stat -c %a spool/{,records,ids} spool/records/"$good"-* | xargs)" '700 700 600 600'

	sluice task clear
	equal "$(sluice task ls)$(find spool -type f)" spool/ids
	reload
	(($(submit --kernel nop) > new + 1))
	exits 125 sluice task fetch "$good"
}

test_ids_go_on_if_their_file_is_lost() {
	own_spool
	id=$(submit -- true)
	sluice task wait
	reload
	rm spool/ids
	(($(submit -- true) > id))
}

test_an_id_from_another_spool_fetches_nothing_else() {
	reload
	own_spool
	id=$(submit -- echo mine)
	sluice task wait
	reload
	equal "$(SLUICE_SPOOL=other submit -- echo theirs)" "$id"
	equal "$(sluice task fetch "$id")" mine
}

test_a_batch_is_cleared_task_by_task() {
	own_spool
	mapfile -t ids < <(submit --file - <<<$'echo a\necho b')
	sluice task wait
	sluice task clear "${ids[0]}"
	reload
	equal "$(sluice task ls -q) $(sluice task fetch "${ids[1]}")" "${ids[1]} b"
	sluice task clear
	equal "$(ls spool/records)" ''
}

test_late_output_does_not_hold_the_module() {
	own_spool
	mkfifo late
	id=$(submit -- sh -c '(read -r _ <late; echo late) &')
	sluice task wait
	reload
	echo >late
	eventually sh -c "sluice task log $id | grep -q late"
}

# A time namespace with a clock that began later stands in for the next boot.
test_a_reboot_cuts_off_a_task_that_can_be_retried() {
	own_spool
	mapfile -t ids < <(submit --file - <<-'EOF'
		{"name": "a", "command": "echo so far; [ -e again ] || { touch again; sleep 999; }"}
		{"command": "echo after", "after": "a"}
	EOF
	)
	eventually test -e again
	eventually sh -c "sluice task log ${ids[0]} | grep -q so"
	kill -KILL "$(field "${ids[0]}" worker)"
	reload
	is "${ids[0]}" result 'its worker died'
	# The offset is in whole seconds.
	sleep 1
	exits 0 unshare --fork --time --boottime "-$(cut -d . -f 1 /proc/uptime)" sluice task ls
	matches "$out" 'failed .*cut off by a reboot +a.*failed .*cut off by a reboot +echo after'
	equal "$(sluice task log "${ids[0]}")" 'so far'
	mapfile -t new < <(sluice task retry "${ids[0]}")
	equal "$(sluice task fetch "${new[1]}")" after
}

test_retry() {
	own_spool
	mkdir here
	bad=$(cd here && WORD=kept submit -- sh -c 'grep NoNewPrivs /proc/self/status; echo $WORD; cat ok')
	good=$(submit -- true)
	next=$(submit --after "$bad,$good" -- pwd)
	last=$(submit --after "$next" --kernel nop)
	submit --after "$(submit -- false)" -- touch unrelated
	exits 1 sluice task wait
	exits 1 sluice task retry "$next"
	matches "$err" "depends on task $bad"

	touch here/ok
	exits 0 setpriv --no-new-privs sluice task retry "$bad"
	matches "$err" "retries $bad in $PWD/here: sh -c 'grep.*own WORD.*retries $next .*: pwd.*retries $last"
	mapfile -t ids <<<"$out"
	equal ${#ids[@]} 3
	sluice task wait "${ids[@]}"
	equal "$(sluice task fetch "${ids[0]}")" $'NoNewPrivs:\t1\nkept'
	equal "$(sluice task fetch "${ids[1]}")" "$PWD"

	exits 1 sluice task retry "$(submit --delay 999 -- true)"
	matches "$err" 'has not finished'
	afresh
}

test_a_damaged_record_is_named_and_hides_no_other() {
	own_spool
	first=$(submit -- true)
	second=$(submit -- true)
	sluice task wait
	reload
	truncate -s 100 spool/records/"$first"-*
	exits 0 sluice task ls -q
	equal "$out" "$second"
	matches "$err" 'left out 1 .*spool/records'
}

run_tests
