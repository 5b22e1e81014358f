# SPDX-License-Identifier: MIT
# shellcheck shell=bash

# count_words FOLDER...: what the wordcount example must print.
count_words() {
	local -x LC_ALL=C

	find "$@" -type f -exec grep -ahoE '[A-Za-z]+' {} + | tr '[:upper:]' '[:lower:]' | sort |
		uniq -c | awk '{ print $2, $1 }'
}
