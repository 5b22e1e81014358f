#!/bin/bash
# SPDX-License-Identifier: MIT
# Dependencies point one way, as docs/architecture.md draws them.
. tests/lib.sh

# A folder, and the other folders or files that it may include. The first pattern to match counts.
allowed='
kmod/uapi
kmod/shared		kmod/uapi
kmod/*			kmod kmod/shared kmod/uapi
kmod			kmod/*
bpf			kmod/uapi
user/include
user/os			user/include kmod/shared kmod/uapi
user/queue		user/include user/os user/chan kmod/shared kmod/uapi
user/chan		user/include user/os kmod/shared
user/co			user/include user/os user/chan kmod/shared
user/pool		user/include user/os user/chan kmod/shared
user/coll		user/include user/os kmod/shared
user/mpi		user/include user/os user/coll user/pool kmod/shared
user/python		user/include user/os kmod/shared
user/*			user/include
tools/common		user/include
tools/bench		user/include tools tools/common
tools/trace		user/include tools tools/common bpf
tools/labs/sim		user/include tools tools/common tools/labs/cache
tools/labs/predict	user/include tools tools/common tools/labs/train
tools/labs/model	user/include tools tools/common tools/bench
tools*			user/include tools tools/common
'

folder_of() {
	[[ $1 =~ ^(bpf|tools/labs/[^/]+|[^/]+/[^/]+|[^/]+)/ ]]
	REPLY=${BASH_REMATCH[1]}
}

# may_include FOLDER OTHER_FOLDER FILE
may_include() {
	local pattern others other

	[[ $1 != "$2" ]] || return 0
	# shellcheck disable=SC2053 # these are patterns
	while read -r pattern others; do
		[[ $1 == $pattern ]] || continue
		for other in $others; do [[ $2 != $other && $3 != "$other" ]] || return 0; done
		break
	done <<<"$allowed"
	return 1
}

# Prints each include in the current tree that the table does not allow.
forbidden_includes() (
	local file header root path from

	set -f
	while read -r file header; do
		for root in "${file%/*}" user/include "${file%%/*}" user kmod tools .; do
			[[ -e $root/$header ]] || continue
			path=${root}/$header path=${path#./}
			[[ $path != *../* ]] || path=$(realpath -s --relative-to=. "$path")
			folder_of "$file" && from=$REPLY
			folder_of "$path"
			may_include "$from" "$REPLY" "$path" || echo "$file includes $path"
			break
		done
	done < <(grep -rE --include='*.[ch]' '^#\s*include ["<]' kmod bpf user tools |
		sed -E 's/:#\s*include .([^">]*).*/ \1/')
)

test_includes() {
	equal "$(cd "$top" && forbidden_includes)" ''
}

test_a_forbidden_include_is_found() {
	mkdir -p kmod/{chan,queue} bpf user/{os,chan} tools/labs/train
	touch kmod/queue/queue.h user/chan/chan.h user/os/wait.h
	echo '#include "queue/queue.h"' >kmod/chan/a.c
	echo '#include "../chan/chan.h"' >user/os/b.c
	echo '#include <os/wait.h>' | tee tools/labs/train/c.c >user/chan/allowed.c
	equal "$(forbidden_includes)" 'kmod/chan/a.c includes kmod/queue/queue.h
user/os/b.c includes user/chan/chan.h
tools/labs/train/c.c includes user/os/wait.h'
}

# The tools link the static library, in which a declaration of their own would reach any function.
test_tools_call_only_what_is_exported() {
	local source objects=()

	while read -r source; do
		objects+=("$build/obj/${source%.c}.o")
	done < <(cd "$top" && find tools user/examples -name '*.c')
	nm -g --defined-only --format=just-symbols "$build/libsluice.a" | sort -u >defined
	nm -D --defined-only --format=just-symbols "$build/libsluice.so" | sed 's/@.*//' | sort >exported
	nm -g --defined-only --format=just-symbols "${objects[@]}" | sort -u >own
	nm -u --format=just-symbols "${objects[@]}" | sort -u | comm -23 - own >called
	grep -qx sluice_strerror called
	equal "$(comm -23 defined exported | comm -12 - called)" ''
}

# Others may ask sluice_module_status(), as any program may.
test_only_os_and_queue_know_of_the_module() {
	local words='SLUICE_IOC_|SLUICE_CONTROL_PATH|SLUICE_LINK_MODULE'

	equal "$(cd "$top" && grep -rlE --include='*.[ch]' "$words|sluice_(control|use_module)\(" \
		user tools | grep -vE '^user/(os|queue)/')" ''
}

run_tests
