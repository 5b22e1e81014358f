#!/bin/bash
# SPDX-License-Identifier: MIT
# sluice cache sim, as its users run it.
. tests/lib.sh

# counts FILTER ARGUMENT...
counts() {
	sluice cache sim --json "${@:2}" | jq -c "$1"
}

l1='.levels[0] | [.hits, .misses, .evictions]'

need_data() {
	[[ ${SLUICE_TEST_DATA-} ]] || skip 'SLUICE_TEST_DATA does not name the reference traces'
}

# The traces and answers of the CS:APP cache lab (Bryant and O'Hallaron, Carnegie Mellon).
test_cache_lab_answers() {
	local trace cache answer

	need_data
	while read -r trace cache answer; do
		trace=$SLUICE_TEST_DATA/cachelab/$trace.trace
		equal "$(counts "$l1" --cache "$cache" "$trace")" "$answer"
		equal "$(counts "$l1" --cache "$cache" --classify <"$trace")" "$answer"
	done <<-END
		yi2 4:1:2 [9,8,6]
		yi 512:2:16 [4,5,2]
		dave 64:1:16 [2,3,1]
		trans 32:1:8 [167,71,67]
		trans 64:2:8 [201,37,29]
		trans 128:4:8 [212,26,10]
		trans 1024:1:32 [231,7,0]
		long 1024:1:32 [265189,21775,21743]
	END
}

# A block trace from CloudPhysics (Waldspurger et al., FAST 2015), as libCacheSim ships it.
test_block_trace_answers() {
	local answer

	need_data
	for answer in 1:111187 20:105561 1000:94823; do
		equal "$(counts '.levels[0] | [.accesses, .misses]' --cache "${answer%:*}:full:1" \
			--format keys "$SLUICE_TEST_DATA/cloudPhysicsIO.txt")" "[113872,${answer#*:}]"
	done
}

test_block_trace_as_csv() {
	need_data
	equal "$(counts '.levels[0] | [.accesses, .misses]' --cache 1000:full:1 --key lbn \
		"$SLUICE_TEST_DATA/traces/cloudPhysicsIO.csv")" '[19999,15528]'
}

test_no_row_is_taken_for_a_comment() {
	printf '%s\n' '# made today' 'time,key' '#N/A,7' '# a, b' 'SB 1,8' '==1,7' >trace
	equal "$(counts "$l1" --cache 4:full:1 trace)" '[1,2,0]'
}

test_decimal_addresses_are_not_taken_for_hexadecimal() {
	local label

	for label in R 0 l '401000: W'; do
		seq -f "$label %.0f" 3212836864 4 3212840956 >trace
		echo "$label 0xbf800000" >>trace
		exits 2 sluice cache sim --cache 32k:8:64 trace
		matches "$err" 'only decimal digits: give --radix'
		equal "$(counts .levels[0].misses --cache 32k:8:64 --radix 10 trace)" 64
		equal "$(counts .levels[0].misses --cache 32k:8:64 --radix 16 trace)" 125
	done
	equal "$(printf '%s\n' 10 1f 20 | counts "$l1" --cache 1k:1:16 --radix 16)" '[1,2,0]'
}

test_keys_that_are_words() {
	printf '%s\n' /a /b /a '/c d' /b /A >words
	equal "$(counts "$l1" --cache 2:full:1 --format keys words)" '[1,5,3]'
	equal "$(head -n 3 words | counts "$l1" --cache 2:full:1)" '[1,2,0]'
	exits 2 sluice cache sim --cache 2:full:1 words
	matches "$err" 'line 4: not one word'
	sed 's/.*/1,"&"/' words >rows
	equal "$(counts "$l1" --cache 2:full:1 --key 2 rows)" '[1,5,3]'
	equal "$(sed '1itime,url' rows | counts "$l1" --cache 2:full:1 --key URL)" '[1,5,3]'
	equal "$(sed '1itime,url' rows | counts "$l1" --cache 2:full:1 --key 2)" '[1,5,3]'
	exits 2 sluice cache sim --cache 1k:1:64 words
	matches "$err" 'words need lines of one byte'
	exits 0 sluice cache sim --cache 2:full:1 <<<$'block\n1\n2'
	matches "$err" '1 of the 3 keys are words'
}

test_an_instruction_cache() {
	printf '%s\n' 'I  0,4' ' L 40,4' 'I  e,4' ' S 0,4' 'I  0,4' >trace
	equal "$(counts '[.levels[] | [.name, .hits, .misses]]' --icache 32:1:16 --cache 64:1:64 \
		--cache 1k:1:64 --straddle trace)" '[["L1d",0,2],["L1i",2,2],["L2",2,2]]'
}

# Cachegrind counts one miss where an access misses in both of its lines, and we count two.
test_split_caches_agree_with_cachegrind() {
	local program=(cksum "$top/Makefile") theirs

	valgrind --tool=cachegrind --cache-sim=yes --I1=8192,2,64 --D1=16384,4,64 --LL=65536,8,64 \
		--cachegrind-out-file=counts "${program[@]}"
	theirs=$(awk '/^summary:/ { printf "[%d, %d, %d]", $6 + $9, $3, $4 + $7 + $10 }' counts)
	exits 0 sluice cache sim --icache 8k:2:64 --cache 16k:4:64 --cache 64k:8:64 --straddle \
		--json -- "${program[@]}"
	jq -e --argjson theirs "$theirs" '[.levels[].misses] as $ours | [$ours, $theirs] | debug |
		transpose | all(.[1] > 1000 and (.[0] / .[1] | . > 0.99 and . < 1.06))' <<<"$out"
}

test_beladys_anomaly() {
	printf '%s\n' 1 2 3 4 1 2 5 1 2 3 4 5 >pages
	equal "$(counts '.paging[0].misses' --cache 1:1:1 --page 1 --frames 3 --policy fifo pages)" 9
	equal "$(counts '.paging[0].misses' --cache 1:1:1 --page 1 --frames 4 --policy fifo pages)" 10
	equal "$(counts '.paging[0].misses' --cache 1:1:1 --page 1 --tlb 4 pages)" 8
}

test_a_large_cache_of_keys() {
	equal "$({ seq 30000 && seq 30000 -1 1; } | counts "$l1" --cache 20000:full:1)" '[20000,40000,20000]'
}

test_48k_12_ways() {
	equal "$({ seq 0 4096 45056 && seq 0 4096 45056; } | counts "$l1" --cache 48KiB:12:64)" '[12,12,0]'
	equal "$({ seq 0 4096 49152 && seq 0 4096 49152; } | counts "$l1" --cache 48k:12:64)" '[0,26,14]'
}

test_classes_of_miss() {
	equal "$(printf '%s\n' 0 2 0 1 3 2 | counts '.levels[0] | [.compulsory, .capacity, .conflict]' \
		--cache 2:1:1 --classify)" '[4,1,1]'
}

test_write_policies() {
	local writes='[.levels[] | [.misses, .writebacks, .write_throughs]]'

	printf ' S %s,1\n' 0 0 1 >stores
	equal "$(counts "$writes" --cache 1:1:1 stores)" '[[2,1,0]]'
	equal "$(counts "$writes" --cache 1:1:1 --write through stores)" '[[2,0,3]]'
	equal "$(counts "$writes" --no-write-allocate --cache 1:1:1 stores)" '[[3,0,3]]'
	equal "$(counts "$writes" --cache 1:1:1:through 1:1:1 stores)" '[[2,0,3],[2,1,0]]'
}

test_fetches_and_straddling() {
	printf 'I  0,4\n L 3e,4\n' >trace
	equal "$(counts '[.levels[0].accesses, .fetches_left_out]' --cache 1k:1:64 trace)" '[1,1]'
	equal "$(counts "$l1" --cache 1k:1:64 --instructions --straddle trace)" '[1,2,0]'
}

# With four elements to a line and no room for a row, an inner step misses 1.25, 0.5 or 2 times.
test_matmul_misses_as_in_textbooks() {
	equal "$(counts '[.levels[:6][] | .misses * 4 / 64 / 64 / 64 | round / 4]' \
		--cache 256:full:32 --experiment matmul -n 64)" '[1.25,0.5,1.25,2,0.5,2]'
	equal "$(counts '[.levels[] | {(.trace): .misses}] | add | .blocked * 5 < .ikj' \
		--cache 32k:full:64 --experiment matmul -n 100)" true
}

test_an_emitted_trace_reads_back() {
	local name

	for name in matmul:blocked false-sharing:shared; do
		set -- --cache 1k:2:32 --cores 2
		equal "$(sluice cache sim "$@" --experiment $name -n 40 --emit | counts "$l1" "$@")" \
			"$(counts "$l1" "$@" --experiment $name -n 40)"
	done
}

test_messages() {
	# Two reads, a write that takes or updates the other copy, and a read of it.
	printf '%s 40,8\n' '0 L' '1 L' '0 S' '1 L' >trace
	equal "$(counts '[.coherence[] | [.requests, .probes, .acks, .data]]' --cache 1k:1:64 \
		--cores 4 trace)" '[[4,12,0,4],[4,3,4,4],[3,9,0,2],[3,2,3,2]]'
	equal "$(counts '[.cores[].coherence]' --cache 1k:1:64 --cores 2 --classify trace)" '[0,1]'
	equal "$(counts '.levels[0].misses' --cache 1k:1:64 --cores 2 --protocol update trace)" 2
}

test_only_false_sharing_is_named() {
	local named='[.false_sharing[] | [.trace, .address, .false_misses, .bytes]]'

	equal "$(counts "$named" --cache 32k:8:64 --experiment false-sharing -n 100)" \
		'[["shared","0x10000000",198,"core 0: 0-7; core 1: 8-15"]]'
	# The miss is on an untouched word, but the core goes on to read the written one.
	printf '%s,8\n' '1 L 0' '0 S 8' '1 L 0' '1 L 8' '0 S 8' '1 L 8' >shared
	equal "$(counts "$named" --cache 1k:1:64 --cores 2 shared)" '[]'
}

test_a_program() {
	exits 0 sluice cache sim --cache 32k:8:64 --json -- echo --cache 'a  b'
	equal "$err" '--cache a  b'
	equal "$(jq '.levels[0] | .misses > 100 and .hits > .misses' <<<"$out")" true
	exits 1 sluice cache sim --cache 32k:8:64 -- false
	matches "$out" L1
	exits 2 sluice cache sim --cache 32k:8:64 -- env true
	matches "$err" 'executed another program'
	exits 2 sluice cache sim --cache 32k:8:64 -- ./absent
	matches "$err" 'cannot run ./absent'
}

test_a_programs_threads_are_cores() {
	exits 0 sluice cache sim --cache 32k:8:64 --cores 3 --json -- "$build/tests/cache/neighbours"
	equal "$(jq -r --arg line "$err" '.false_sharing[] | select(.address == $line).bytes' \
		<<<"$out")" 'core 0: 0-7; core 1: 8-15'
}

test_memory_does_not_grow_with_the_trace() {
	local lines peaks=()

	need_plain_malloc
	for lines in 500000 5000000; do
		seq $lines | command time -o peak -f %M sluice cache sim --cache 1000:full:1 >/dev/null
		peaks+=("$(<peak)")
	done
	((peaks[1] < peaks[0] + 2048)) || fail "${peaks[*]} KiB"
}

test_errors_name_their_cause() {
	local words cause

	printf ' L 10,1\n L 10,1\n L \033oops,1\n' >bad
	while IFS='|' read -r words cause; do
		read -ra words <<<"$words"
		exits 2 sluice cache sim "${words[@]}"
		matches "$err" "$cause"
		equal "$out" ''
	done <<-'END'
		--cache 1k:1:64 bad|bad: line 3: the address .*x1boops
		--cache 1k:1:64 --format keys bad|line 1: a key
		--cache 1k:1:64 absent|cannot open absent
		--cache 1k:1:64 .|Is a directory
		--cache 1k:1:48 bad|1k:1:48: a line of 48 bytes is not a power of two
		--cache 1000:1:64 bad|1000 is not one or more whole lines
		--cache 0:1:64 bad|0 is not one or more whole lines
		--cache 1k:3:64 bad|16 lines do not divide into sets of 3
		--cache 64:2:64 bad|sets of 2
		--cache 1k:0:64 bad|the ways
		--cache 1k:1 bad|SIZE:WAYS:LINE
		--cache 1T:1:1 bad|over the limit
		--cache 1k:1:64:mru bad|'mru'
		--cache 1k:1:64 --cache 8k:1:32 bad|shorter lines
		--cache 1k:1:64 --tlb 6:4 bad|--tlb 6:4
		--cache 1k:1:64 --cores 2 --write through bad|write-back
		--cache 1k:1:64 --experiment matmul:ijj|not one of ijk
		--cache 1k:1:64 bad bad|two traces
	END
}

test_plot() {
	echo 1 | sluice cache sim --cache 1k:1:64 --classify --plot misses.svg >/dev/null
	xmllint --noout misses.svg
	grep -q compulsory misses.svg
}

run_tests
