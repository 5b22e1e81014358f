#!/bin/bash
# SPDX-License-Identifier: MIT
# The build on a machine that lacks most libraries, and where nothing may be installed.
. tests/lib.sh

# hide HEADER...: also hides pkg-config's libraries and the test kernel, and notes any use of apt.
hide() {
	local name

	mkdir -p hidden/json-c bin
	for name; do echo '#error not installed' >"hidden/$name"; done
	for name in sudo apt-get apt-cache dpkg-query; do
		printf '#!/bin/sh\necho %s >>%s/called\nexit 1\n' $name "$PWD" >bin/$name
		chmod +x bin/$name
	done
	export PATH=$PWD/bin:$PATH PKG_CONFIG_LIBDIR=/nonexistent SLUICE_CACHE=$PWD/cache
}

bare_make() {
	env -u MAKEFLAGS make -C "$top" B="$PWD/out" CPPFLAGS="-I$PWD/hidden" CFLAGS=-O0 \
		KDIR=/nonexistent PREFIX="$PWD/local" "$@"
}

test_make_builds_what_it_can_and_names_the_rest() {
	local file

	hide liburing.h
	exits 0 bare_make
	[[ ! -e called ]] || fail "make ran $(<called)"
	matches "$out" "Left out coroutines' I/O, for lack of liburing.h"
	matches "$out" "sluice.ko, for lack of a supported kernel's headers in /nonexistent"
	matches "$out" 'sluice-trace, for lack of glib-2.0'
	for file in out/libsluice.so out/libsluice-mpi.so; do
		equal "$(objdump -p $file | awk '$1 == "NEEDED" && $2 !~ /^(lib[cm]\.|ld-)/')" ''
	done

	# With json-c hidden as well, and no way to fetch it, there is still the library.
	hide json-c/json.h
	exits 0 bare_make install-user
	matches "$out" 'out/sluice, for lack of json-c/json.h'
	[[ -e local/lib/libsluice.so && ! -e local/bin ]]
	rm hidden/json-c/json.h
	exits 0 bare_make install-user
	exits 1 grep sudo called

	equal "$(echo a | local/bin/sluice map -- echo got)" 'got a'
	matches "$(local/bin/sluice mpi -- printenv LD_PRELOAD)" "^$PWD/local/.*libsluice-mpi.so"
	exits 0 local/bin/sluice chan --help
	exits 125 local/bin/sluice trace --help
	matches "$err" 'this build left it out'

	cc -Ilocal/include -o io -xc - -Llocal/lib -lsluice <<-'EOF'
		#include <errno.h>
		#include <sluice.h>
		static void *reads(void *result) {
			*(ssize_t *)result = sluice_co_sleep(1000) ?: sluice_co_read(0, result, 1, 0);
			return NULL;
		}
		int main(void) {
			ssize_t result = 0;
			return sluice_co_run(2, reads, &result) || result != -ENOSYS;
		}
	EOF
	LD_LIBRARY_PATH=local/lib ./io
	cc -o program "$top/tests/install/released/program.c" -Llocal/lib -lsluice
	equal "$(LD_LIBRARY_PATH=local/lib ./program)" works
}

test_warnings_are_errors_only_on_request() {
	exits 0 bare_make -n WERROR= "$PWD/out/sluice"
	[[ $out == *-Wall* && $out != *-Werror* ]]
	exits 0 bare_make -n WERROR=1 "$PWD/out/sluice"
	matches "$out" -Werror
}

test_with_no_test_kernel_the_module_is_for_the_running_one() {
	hide
	# shellcheck disable=SC2016
	equal "$(env -u MAKEFLAGS make -sC "$top" B="$PWD/out" --eval 'which: ; @echo $(KDIR)' which)" \
		"/lib/modules/$(uname -r)/build"
	[[ ! -e called ]]
}

run_tests
