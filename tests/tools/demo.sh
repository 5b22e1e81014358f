#!/bin/bash
# SPDX-License-Identifier: MIT
# The main job, and the VM that it runs in.
. tests/lib.sh

test_the_main_job() {
	"$top/tools/setup/demo" >out
	grep -F "$(cd "$top" && cat kmod/*/*.c | sha256sum)" out
	grep -E '^ *3 +done .* close$' out
	grep -F 'context switches' out
	grep -F '$ rmmod sluice' out
	grep -Fx 'killed: status 137' out
	grep -Fx 'another worker finished photo.jpg' out
}

# Two at once: one passes its streams and status through, and the other panics.
test_streams_status_and_panic() {
	local vm=$top/tools/vm status=0

	"$vm" --no-insmod -- sh -c 'echo c >/proc/sysrq-trigger' </dev/null 2>panic &
	head -c 300000 /dev/urandom >sent
	"$vm" -- sh -c 'cat; echo error >&2; touch made; ! touch /etc/made 2>/dev/null && exit 7' \
		<sent >got 2>errors || status=$?
	equal "$status: $(tail -n 1 errors)" '7: error'
	cmp sent got
	[[ -e made ]]
	wait $! || status=$?
	equal "$status" 125
	grep 'Kernel panic' panic
}

test_timeout() {
	exits 124 "$top/tools/vm" --timeout 1 -- sleep 1000
}

test_a_failed_fetch_is_not_kept() {
	cat >fetch <<-EOF
		set -e
		. "$top/tools/setup/lib.sh"
		build() { false; touch out/made; }
		folder=\$(cached thing build)
	EOF
	SLUICE_CACHE=$PWD/cache exits 1 bash fetch
	[[ ! -e cache/thing ]]
}

run_tests
