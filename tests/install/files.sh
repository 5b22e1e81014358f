#!/bin/bash
# SPDX-License-Identifier: MIT
# The files of `make install`, as tests/install/build.mk has staged them.
. tests/lib.sh

root=$build/tests/install/root
prefix=$root/usr/local
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root

test_the_library_is_versioned() {
	local version

	version=$(pkg-config --modversion sluice)
	equal "$(sluice --version)" "sluice $version"
	equal "$(realpath "$prefix/lib/libsluice.so")" "$(realpath "$prefix/lib")/libsluice.so.$version"
	matches "$(objdump -p "$prefix/lib/libsluice.so")" 'SONAME +libsluice\.so\.0'
	equal "$(dpkg-parsechangelog -l "$top/debian/changelog" -S Version)" "$version"
	cc -I"$prefix/include" -o version -xc - -L"$prefix/lib" -lsluice <<-'EOF'
		#include <sluice.h>
		#include <stdio.h>
		int main(void) {
			printf("%s %d.%d.%d", sluice_version(), SLUICE_VERSION_MAJOR,
			       SLUICE_VERSION_MINOR, SLUICE_VERSION_PATCH);
		}
	EOF
	equal "$(LD_LIBRARY_PATH=$prefix/lib ./version)" "$version $version"
	matches "$(exported)" "sluice_chan_put@@SLUICE_0.1.0.*sluice_version@@SLUICE_0.2.0"
	matches "$(grep -m 1 -B 9 -F 'sluice_*;' "$top/user/libsluice.map")" "SLUICE_${version%.*}.0"
}

exported() {
	nm -D --defined-only --format=just-symbols "$prefix/lib/libsluice.so" | grep -v '^SLUICE_' | sort
}

# Prints each call that a public header declares.
declared() {
	printf '#include "%s"\n' "$prefix"/include/sluice/*.h |
		cc -fsyntax-only -aux-info prototypes -xc -
	sed -nE 's/.*\*\/ extern [^(]*\<(sluice_\w+) \(.*/\1/p' prototypes | sort -u
}

test_it_exports_just_what_the_header_declares() {
	declared >calls
	grep -q sluice_chan_put calls
	exported | sed 's/@@SLUICE_.*//' | sort | diff calls -
	nm -g --defined-only --format=just-symbols "$prefix/lib/libsluice.a" >names
	exits 1 grep -E '^[a-z]' <(grep -v ^sluice_ names)
}

test_programs_build_with_pkg_config() {
	local compiler flags

	read -ra flags < <(pkg-config --cflags --libs sluice)
	for compiler in 'gcc -std=c11' 'g++ -xc++'; do
		$compiler -Wall -Wextra -Werror -o hello "$top/tests/install/hello.c" "${flags[@]}"
		equal "$(LD_LIBRARY_PATH=$prefix/lib ./hello)" hello
	done
	read -ra flags < <(pkg-config --static --cflags --libs sluice)
	cc -static -o hello "$top/tests/install/hello.c" "${flags[@]}"
	equal "$(./hello)" hello
}

test_each_header_stands_alone_in_c_and_cxx() {
	local compiler

	[[ -e $prefix/include/sluice/uapi/control.h ]]
	for compiler in 'gcc -xc -std=c11' 'g++ -xc++ -std=c++11'; do
		$compiler -Wall -Wextra -Werror -fsyntax-only "$prefix"/include/sluice{,/*,/uapi/*}.h
	done
}

test_macros_work_in_cxx() {
	local name program=$top/tests/install/macros.cpp

	g++ -std=c++11 -Wall -Wextra -Werror -I"$prefix/include" -o macros "$program" \
		-L"$prefix/lib" -lsluice
	LD_LIBRARY_PATH=$prefix/lib ./macros
	while read -r name; do
		grep -qw "$name" "$program" || fail "$program does not use $name"
	done < <(grep -ohP '^#define \K\w+(?=\()' "$prefix"/include/sluice/*.h)
}

test_each_call_has_a_man_page_that_says_what_it_does() {
	local name lacking=()

	for name in $(declared); do
		grep -qE "^$name "'\\- *\S' "$prefix/share/man/man3/$name.3" || lacking+=("$name")
	done
	equal "${lacking[*]}" ''
	equal "$(groff -man -ww -z "$prefix"/share/man/man3/* 2>&1)" ''
	grep -q 'A timeout is in nanoseconds' "$prefix/share/man/man3/sluice.3"
	grep -q SLUICE_MAX_MESSAGE "$prefix/share/man/man3/sluice_chan.h.3"
}

test_the_modules_source_is_whole() {
	local tree

	MAKEFLAGS='' make -s -C "$top" install-module DESTDIR="$PWD"
	tree=$(echo usr/src/sluice-*)
	diff -r -x '*.mk' -x '*.o' -x '.*' "$top/kmod" "$tree/kmod"
	cmp "$top/Kbuild" "$tree/Kbuild"
	grep -qx "PACKAGE_VERSION=\"${tree##*-}\"" "$tree/dkms.conf"
}

test_each_man_page_has_its_options_and_an_example() {
	local page name option

	for page in "$prefix"/share/man/man1/*; do
		groff -man -ww -Tascii -P-cbou -rHY=0 "$page" >text 2>warnings
		equal "$page$(<warnings)" "$page"
		grep -q '^EXAMPLES' text || fail "$page has no example"
	done
	for name in map 'task submit' 'trace record' 'cache sim' 'bench allreduce'; do
		groff -man -Tascii -P-cbou -rHY=0 "$prefix/share/man/man1/sluice-${name/ /-}.1" >text
		# shellcheck disable=SC2086
		for option in $(sluice $name --help | grep -o -- '--[a-z-]\+'); do
			grep -q -- "$option" text || fail "the page of $name lacks $option"
		done
	done
}

complete_line() {
	COMP_LINE=$1 bash -c '
		. /usr/share/bash-completion/bash_completion
		. "$0"
		read -ra COMP_WORDS <<<"$COMP_LINE"
		COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_sluice sluice
		echo "${COMPREPLY[*]}"' "$prefix/share/bash-completion/completions/sluice"
}

test_completion() {
	equal "$(complete_line 'sluice tr')" 'trace train'
	equal "$(complete_line 'sluice chan c')" 'close create'
	equal "$(complete_line 'sluice chan create jobs --cap')" '--capacity'
	equal "$(complete_line 'sluice cache sim --pol')" '--policy'
	equal "$(complete_line 'sluice trace rec')" 'record'
	matches "$(complete_line 'sluice run -- sha256su')" '^sha256sum'
}

test_every_subcommand_and_drop_in_is_found() {
	local name

	for name in $(sluice --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p'); do
		exits 0 sluice "$name" --help
		[[ -e $prefix/share/man/man1/sluice-$name.1 ]]
	done
	for name in openmpi mpich; do
		equal "$(sluice mpi -- printenv LD_PRELOAD)" \
			"$(realpath -e "$prefix/lib/libsluice-$name.so")"
	done
}

run_tests
