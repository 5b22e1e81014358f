# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Benchmarks: tests/bench/NAME/run starts at the top of the tree, with sluice on PATH, and prints
# rows with these functions. Anything else goes to standard error.

rounds=${ROUNDS:-5}

# row CASE PEER OURS THEIRS UNIT RATIO [TARGET]: RATIO above 1 means that sluice is better.
row() {
	local name=$1

	[[ ${SLUICE_VM-} != tcg ]] || name+=' (emulated)'
	printf '%s\t%s\t%s\t%s\t%s\t%.2f\t%s\n' "$name" "$2" "$3" "$4" "$5" "$6" "${7:--}"
}

median() {
	sort -g | awk '{ v[NR] = $1 } END { m = v[int((NR + 1) / 2)]
					    printf((m >= 1000 ? "%.0f\n" : "%.3g\n"), m) }'
}

# seconds CMD...: print how long CMD takes.
seconds() {
	local start=$EPOCHREALTIME

	"$@" >/dev/null || return
	awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

# compare CASE UNIT OURS [PEER TARGET THEIRS]...
# OURS and THEIRS are shell commands that print one figure. They take turns, and each row has the
# median of the paired ratios. More is better if UNIT ends in "/s"; otherwise less is.
compare() {
	local name=$1 unit=$2 ours=$3 peers=("${@:4}") pairs=() round i a b

	for ((round = 0; round < rounds; round++)); do
		a=$(eval "$ours") || return
		for ((i = 0; i < ${#peers[@]}; i += 3)); do
			b=$(eval "${peers[i + 2]}") || return
			pairs[i]+=$(awk -v a="$a" -v b="$b" -v unit="$unit" \
				'BEGIN { print a, b, (unit ~ /\/s$/ ? a / b : b / a) }')$'\n'
		done
	done
	for i in "${!pairs[@]}"; do
		row "$name" "${peers[i]}" "$(column_median 1 "${pairs[i]}")" \
			"$(column_median 2 "${pairs[i]}")" "$unit" \
			"$(column_median 3 "${pairs[i]}")" "${peers[i + 1]}"
	done
}

column_median() {
	printf '%s' "$2" | cut -d ' ' -f "$1" | median
}
