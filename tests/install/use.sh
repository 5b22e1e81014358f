#!/bin/bash
# SPDX-License-Identifier: MIT
# What `make install` gives is enough for an ordinary user.
. tests/install/lib.sh

test_the_main_job() {
	cp -a "$build/tests/install/root/usr/local" /usr
	chgrp 4243 /dev/sluice/control
	run_the_main_job 4243
	echo 0 >/proc/sys/kernel/unprivileged_bpf_disabled
	exits 125 as_user 4243 sluice trace -- true
	matches "$err" CAP_BPF
	as_user 4244 sluice chan create outside
	[[ -f /dev/shm/sluice-4242/outside ]]
	exits 1 as_user 4244 sluice task ls
	matches "$err" 'join that group'
}

run_tests
