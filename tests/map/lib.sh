# SPDX-License-Identifier: MIT
# shellcheck shell=bash
. tests/lib.sh

# A script that waits for the file named by its argument.
# shellcheck disable=SC2016,SC2034
await='until [ -e "$0" ]; do sleep 0.02; done'

is_gone() {
	[[ ! -e /proc/$1 || $(cut -d ' ' -f 3 "/proc/$1/stat") == Z ]]
}

has_lines() {
	[[ -e $1 && $(wc -l <"$1") -ge $2 ]]
}

gnu() {
	HOME=$PWD parallel --will-cite --plain "$@"
}
