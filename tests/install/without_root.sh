#!/bin/bash
# SPDX-License-Identifier: MIT
# `make user` in a clone, by an ordinary user on a machine that lacks liburing and json-c.
. tests/lib.sh

test_make_user() {
	((EUID == 0)) || skip "only root can hide liburing and become another user"
	git clone -q "file://$top" clone
	echo '#error not installed' >missing.h
	chown -R nobody .
	# shellcheck disable=SC2016
	unshare --mount sh -ec 'mount --bind missing.h /usr/include/liburing.h
		mount --bind missing.h /usr/include/json-c/json.h
		exec setpriv --reuid nobody --regid nogroup --clear-groups \
			env -i "HOME=$PWD" PATH=/usr/bin make -C clone user install-user "PREFIX=$PWD/local"'
	[[ -e .cache/sluice/liburing-dev && -e .cache/sluice/libjson-c-dev ]]
	[[ -e local/lib/libsluice-openmpi.so ]]
	equal "$(echo a | local/bin/sluice map -- echo got)" 'got a'
	cc -o hello "$top/tests/install/hello.c" -Ilocal/include -Llocal/lib -lsluice
	equal "$(LD_LIBRARY_PATH=local/lib ./hello)" hello
	exits 1 grep -E 'NEEDED.*uring' <(objdump -p local/lib/libsluice.so)
	exits 1 grep -iv ' sluice_' <(nm -D --defined-only local/lib/libsluice.so)
}

run_tests
