#!/bin/bash
# SPDX-License-Identifier: MIT
# Run the manual's examples. A block fenced as sh, python, or c with a main() runs on the host; with
# "vm" after the language it runs in the VM, and with "manual" not at all.
. tests/lib.sh

# Writes the blocks of the page $1 that belong here as files named LINE.LANGUAGE, and lists them.
extract() {
	awk -v place="${SLUICE_VM:+vm}" '
		/^```/ && open { open = 0; if (file != "") close(file); next }
		/^```/ {
			open = 1
			language = substr($1, 4)
			file = language ~ /^(sh|c|python)$/ && $2 == place ? NR "." language : ""
			if (file != "")
				print file
			next
		}
		open && file != "" { print >file }' "$1"
}

run_c() {
	grep -q '^int main' "$1" || return 0
	cc -Wall -Werror -I"$top/user/include" -o example "$1" -L"$build" -lsluice
	LD_LIBRARY_PATH=$build ./example
}

# A page's shell blocks are one session, so a later one may use what an earlier one made.
run_page() {
	local block

	[[ ${SLUICE_VM-} ]] || export SLUICE_DIR=$PWD/channels
	ln -s "$build" build
	ln -s "$top"/{user,tools,kmod} .
	for block in $(extract "$1"); do
		echo "the block at line ${block%.*}:"
		# shellcheck source=/dev/null
		case $block in
		*.sh) . "./$block" ;;
		*.python) PYTHONPATH=$build/python /usr/bin/python3 "$block" ;;
		*.c) run_c "$block" ;;
		esac
	done
}

for page in README.md docs/*.md; do
	name=$(basename "$page" .md)
	if grep -qE "^\`\`\`(sh|c|python)${SLUICE_VM:+ vm}\$" "$page"; then
		eval "test_${name//-/_}() { run_page \"\$top/$page\"; }"
	fi
done

if [[ -z ${SLUICE_VM-} ]]; then
	test_links() {
		local page target

		for page in "$top"/README.md "$top"/docs/{,*/}*.md; do
			while read -r target; do
				[[ -e ${page%/*}/$target ]] || fail "$page: no $target"
			done < <(grep -oP '\]\(\K(?!https?:)[^)#]+' "$page")
		done
	}
fi

run_tests
