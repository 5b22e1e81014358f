# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Shell tests: source this, define functions named test_*, and end with run_tests. Each runs in a
# subshell under `set -e`, in a new empty folder. $top is the tree and $build its outputs.

wanted_tests=("$@")
top=$PWD
build=$top/${B:-build}
# shellcheck source=/dev/null
. "$build/linux/tools/testing/selftests/kselftest/ktap_helpers.sh"

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*" >&2
	: >"$skip_mark"
	exit "$KSFT_SKIP"
}

# refused STATUS REGEX CMD...: true if CMD gave STATUS and an error that matches, which is left in
# $err; false if it succeeded. Anything else, such as a crash, fails the test.
refused() {
	local status=0

	"${@:3}" 2>.errors || status=$?
	err=$(<.errors)
	((status)) || return 1
	[[ $status == "$1" && $err =~ $2 ]] || fail "'${*:3}' gave $status: $err"
}

skip_if_refused() {
	! refused "$@" || skip "$err"
}

# skip_under_sanitizer WHY
skip_under_sanitizer() {
	[[ -z ${SLUICE_SANITIZER-} ]] || skip "a sanitizer $1"
}

need_plain_malloc() {
	skip_under_sanitizer 'keeps memory of its own'
}

# skip_under_tsan WHY
skip_under_tsan() {
	[[ ${SLUICE_SANITIZER-} != thread ]] || skip "ThreadSanitizer $1"
}

# equal ACTUAL EXPECTED
equal() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', expected '$2'"
}

# matches TEXT REGEX
matches() {
	[[ $1 =~ $2 ]] || fail "line ${BASH_LINENO[0]}: '$1' does not match '$2'"
}

# exits STATUS CMD...: leaves CMD's output in $out and its errors in $err.
exits() {
	local status=0

	# shellcheck disable=SC2034
	out=$("${@:2}" 2>.errors) || status=$?
	err=$(<.errors)
	((status == $1)) || fail "line ${BASH_LINENO[0]}: '${*:2}' gave $status, not $1: $err"
}

# eventually CMD...: wait for CMD to succeed.
eventually() {
	local end=$((SECONDS + 60 * ${SLUICE_SLOWNESS:-1}))

	until "$@"; do
		((SECONDS < end)) || fail "line ${BASH_LINENO[0]}: '$*' never held"
		sleep 0.05
	done
}

# The script's arguments, if any, name the tests to run.
run_tests() {
	local names=("${wanted_tests[@]}") name scratch skip_mark

	((${#names[@]})) || mapfile -t names < <(compgen -A function test_ | cut -c 6-)
	scratch=$(mktemp -d)
	chmod 755 "$scratch"
	ktap_print_header
	ktap_set_plan ${#names[@]}
	for name in "${names[@]}"; do
		mkdir "$scratch/$name"
		skip_mark=$scratch/$name.skipped
		(
			set -eE
			trap '((BASH_SUBSHELL > 1)) || echo "line $LINENO: $BASH_COMMAND" >&2' ERR
			cd "$scratch/$name"
			"test_$name"
		) >"$scratch/log" 2>&1
		# A command may fail with the status of a skip, as jq does.
		case $?$([[ -e $skip_mark ]] && echo ' skipped') in
		0) ktap_test_pass "$name" ;;
		"$KSFT_SKIP skipped") ktap_test_skip "$name: $(tail -n 1 "$scratch/log")" ;;
		*) sed 's/^/# /' "$scratch/log" && ktap_test_fail "$name" ;;
		esac
	done
	rm -rf "$scratch"
	ktap_finished
}
