#!/bin/bash
# SPDX-License-Identifier: MIT
# A program that was built for 0.1.0 runs unchanged. released/ has that release's header, and what
# abidw says of its library when that is linked with the node SLUICE_0.1.0.
. tests/lib.sh

released=$top/tests/install/released

# compare_with DESCRIPTION
compare_with() {
	abidiff --no-added-syms --no-architecture --no-default-suppression --leaf-changes-only \
		--suppressions "$top/tests/install/abi.ignore" "$1" "$build/libsluice.so"
}

test_calls_and_structs_are_as_released() {
	local planted

	objdump -h "$build/libsluice.so" >sections
	grep -q debug_info sections || skip 'the library was built without -g'
	compare_with "$released/libsluice.abi"

	for planted in "/class-decl name='sluice_chan_stat'/,/<.class-decl/s/bits='64'/bits='72'/" \
		"/class-decl name='sluice_task_result'/,/<.class-decl/s/bits='64'/bits='72'/" \
		"s/\(name='SLUICE_XOR' value=\)'6'/\1'66'/" 's/sluice_chan_peek/sluice_chan_gone/g'; do
		sed "$planted" "$released/libsluice.abi" >planted.abi
		! compare_with planted.abi >report || fail "abidiff missed $planted"
		grep -q 'changes summary' report
	done
}

# abidiff sees no macros, and no enum that is stored in a plain integer.
test_constants_are_as_released() {
	local folder

	{
		echo '#include <stdio.h>'
		echo '#include <sluice.h>'
		echo '#define SHOW(name) printf("%s %lld", #name, (long long)(name)), puts("");'
		echo 'int main(void) { SHOW(SLUICE_CHAN_MODE(0640)) SHOW(SLUICE_IN_BATCH(3))'
		sed -nE '/SLUICE_NR_|_H$/d; s/^(#define |\t)(SLUICE_\w+)( .*|,?)$/SHOW(\2)/p' "$released/sluice.h"
		echo '}'
	} >constants.c
	for folder in "$released" "$top/user/include"; do
		cc -I"$folder" -o constants constants.c
		./constants >"${folder##*/}"
	done
	grep -qx 'SLUICE_TASK_DONE 3' released
	diff released include
}

test_released_calls_keep_their_version() {
	sed -nE "s/.*<elf-symbol name='(\w+)'.*/\1/p" "$released/libsluice.abi" | sort >names
	nm -D --defined-only --format=just-symbols "$build/libsluice.so" | sort >exported
	equal "$(sed -n 's/@@SLUICE_0\.1\.0$//p' exported | sort | comm -23 - names)" ''
	equal "$(sed -n '/@@SLUICE_0\.1\.0$/!s/@@.*//p' exported | sort | comm -12 - names)" ''
}

# It is linked as it would have been then: to a library with those names, and no versions.
test_a_released_program_runs() {
	sed -nE "s/.*<elf-symbol name='(\w+)'.*/void \1(void) {}/p" "$released/libsluice.abi" >stubs.c
	cc -shared -fPIC -Wl,-soname,libsluice.so.0 -o libsluice.so stubs.c
	cc -o program "$released/program.c" -L. -lsluice
	equal "$(LD_BIND_NOW=1 LD_LIBRARY_PATH=$build ./program 2>&1)" works
}

run_tests
