#!/bin/bash
# SPDX-License-Identifier: MIT
# LIBSVM and CSV files as people save them, and the errors for those that cannot be read.
# shellcheck disable=SC2154
. tests/train/lib.sh

clean_files() {
	cat >clean.svm <<-EOF
		1 1:0.5 2:-1.25 3:30
		-1 1:1.5 2:2 3:10
		1 1:-2 2:0.25 3:20
		-1 1:0.75 2:1 3:45
		1 1:3 2:-0.5 3:5
		-1 1:2.5 2:-0.125 3:15
	EOF
	{ echo label,a,b,c && sed 's/ [0-9]:/,/g' clean.svm; } >clean.csv
	expected=$(weights clean.svm)
}

weights() {
	sluice train "$@" -n 3 --tolerance 1e-13 -o model >/dev/null || return
	sed '1,6d; /^#/d' model | xargs printf '%.5f '
}

# same_after FILE COMMAND [OPTION...]: FILE gives the clean weights after COMMAND has filtered it.
same_after() {
	eval "$2" <"$1" >"saved.${1#*.}"
	[[ $(weights "saved.${1#*.}" "${@:3}") == "$expected" ]] || fail "differs after: $2"
}

# refuses TEXT ERROR [OPTION...]
refuses() {
	printf '%b' "$1" >bad
	exits 2 sluice train bad -n 2 -o model "${@:3}"
	matches "$err" "$2"
	[[ ! -e model ]]
}

test_line_ends_and_encodings() {
	local file filter

	clean_files
	for file in clean.svm clean.csv; do
		for filter in cat "sed 's/$/\r/'" "tr '\n' '\r'" "sed '2~2s/$/\r/'" 'head -c -1' \
			"sed 'G; 3s/$/  /'" "sed '1s/^/\xef\xbb\xbf/'" 'iconv -t UTF-16' \
			"sed '1s/^/\xef\xbb\xbf/' | iconv -f UTF-8 -t UTF-16BE"; do
			same_after $file "{ $filter; }"
		done
	done
}

test_libsvm_forms() {
	local filter

	clean_files
	for filter in 's/^1/+1/' 's/^-1/0/' 's/^1/2/; s/^-//' 's/1 /1.0 /' 's/ /\t/g' 's/$/  /' \
		's/ 1:/ 0:/; s/ 2:/ 1:/; s/ 3:/ 2:/' 's/ / qid:7 /' 's/$/ # 4:1, "note"/' \
		'1i# a comment, first' 's/\( 1:[^ ]*\)\(.*\)/\2\1/' 's/3:30/3:3E+1/'; do
		same_after clean.svm "sed '$filter'"
	done
}

test_csv_forms() {
	local filter

	clean_files
	for filter in 1d 's/,/;/g' 's/,/\t/g' 's/,/;/g; s/\./,/g' 's/[^,]*/"&"/g' 's/,/, /g' \
		's/,/ ,  /g' 's/$/,/' '3a,,,' '1isep=,' '1iSurvey of 2030,,,\n' '1a-,kg,m,s' \
		'1s/a,b/"a, ""first""","b\nwrapped"/' '1s/b,c/\xe9,\xff/' '1s/^/# /' \
		's/\([^,]*\),\(.*\)/\2,\1/' 's/\([^,]*\),\(.*\)/\2,\1/; 1d' '1s/label/Target /' \
		's/^1/yes/; s/^-1/No/' 's/^1/TRUE/; s/^-1/FALSE/' 's/^1/y/; s/^-1/n/; 1d' \
		'1s/^/,/; 2,7s/^/9,/' '1s/.*/0,1,2,3/' 's/,/ /g' 's/^/  /; s/,/ \t /g; 1d' \
		's/,/\t/g; 4s/\t/&&/' '1s/^/# /; s/,/ /g' '1s/.*/id,2028,2029,2031/' '1s/.*/label,2028,2029,2031/'; do
		same_after clean.csv "sed '$filter'"
	done
	same_after clean.csv "sed 's/\([^,]*\),\([^,]*\)/\2,\1/; s/label/sick/'" --label sick
	same_after clean.csv "sed 's/$/,\"x, y\",z/'" --ignore 5 --ignore z
	same_after clean.csv "sed 's/$/,\"x; y\",a|b/'" --ignore 5,6
	same_after clean.csv "sed 's/\([^,]*\),\([^,]*\)/\2,\1/; 1d'" --label 2
	same_after clean.csv "sed '1s/$/,note/; 2,7s/.*/&,\"one\nof &\"/'"
}

test_a_first_row_that_looks_like_a_header() {
	local text

	for text in 'y,a,b,c\n0,1,2,3\n1,5,3,2\n0,2,2,2\n' 'y,a,b,c\n1,2,3,4\n0,5,3,2\n1,2,2,2\n' \
		'kind,a\ntarget,1\ndecoy,5\ndecoy,6\n' 'target,1\ndecoy,5\ntarget,2\n'; do
		printf '%b' "$text" >rows.csv
		exits 0 sluice train rows.csv --json
		holds '.rows == 3'
	done
	printf '%s\n' 1,2,3,4 0,5,3,2 1,2,2,2 >rows.csv
	exits 0 sluice train rows.csv
	matches "$err" 'is taken as the header'
	exits 0 sluice train rows.csv --no-header --json
	holds '.rows == 3'
}

test_a_first_row_with_gaps_or_a_hash_is_data() {
	local text

	for text in 'a,b,label\nNA,NA,yes' 'a,b,label\n,,yes' 'NA,NA,yes' '7,,yes'; do
		printf '%b\n' "$text" 1,2,no 2,1,yes 0,3,no >rows.csv
		exits 0 sluice train rows.csv --json
		holds '.rows == 4'
	done
	for text in 'name,total,label\n' ''; do
		printf '%b\n' "$text#1 Pizza,2.5,0" Bar,7.5,1 Cafe,1.5,0 Deli,9,1 >rows.csv
		exits 0 sluice train rows.csv --json
		holds '.rows == 4'
	done
	printf '%s\n' a,b,label cm,kg, 1,2,no 2,1,yes 0,3,no >rows.csv
	exits 0 sluice train rows.csv
	matches "$err" "the line 'cm,kg,' is taken for a title or for units"
}

test_compressed_files() {
	local packer

	clean_files
	for packer in gzip xz; do
		same_after clean.svm $packer
		same_after clean.csv "{ iconv -t UTF-16 | $packer; }"
		equal "$($packer <clean.csv | weights -)" "$expected"
		seq -f '1 1:%g' 100000 | $packer | head -c -100 >part
		exits 2 sluice train part
		matches "$err" 'part: cannot be read'
	done
}

test_utf16_cut_inside_a_character() {
	local rows size tail

	for rows in 0 1 20000; do
		{ printf '\xff\xfe' && seq -f '1 1:%g' $rows | iconv -t UTF-16LE; } >whole
		size=$(stat -c %s whole)
		for tail in '1' '\x3d\xd8' '\x3d\xd81\0'; do
			{ cat whole && printf %b "$tail"; } >part
			exits 2 sluice train part
			matches "$err" "part: has a broken UTF-16 character at byte $size\$"
		done
	done
}

test_pipes() {
	clean_files
	equal "$(weights - <clean.svm)" "$expected"
	equal "$(tac clean.svm | weights -)" "$expected"
	equal "$(iconv -t UTF-16 clean.svm | weights -)" "$expected"
	sed '1i1 1:99' clean.svm >longer.svm
	equal "$({ read -r && weights -; } <longer.svm)" "$expected"
	equal "$(weights <(cat clean.csv) --test <(cat clean.csv))" "$expected"
}

test_lines_longer_than_a_block() {
	local row

	for row in 1 0 1; do
		echo "$row $(seq -f "%.0f:$row.5" -s ' ' 100000)"
	done >long.svm
	exits 0 sluice train long.svm -n 7 --json
	holds '.rows == 3 and .features == 100000'
}

test_a_test_table_is_matched_by_name() {
	clean_files
	awk -F , -v OFS=, '{ print $4, "note", $3, $1, $2 }' clean.csv >shuffled.csv
	exits 0 sluice train clean.csv --loss squared --test shuffled.csv --json
	holds '(.test.mean_squared_error - .training.mean_squared_error | fabs) < 1e-12'
	cut -d , -f 1,2,4 clean.csv >short.csv
	exits 2 sluice train clean.csv --test short.csv
	matches "$err" "short.csv: lacks the training file's column 3 \(b\)"
}

test_a_test_file_with_other_labels() {
	clean_files
	sed '6s/^-1/0/' clean.svm >other.svm
	exits 2 sluice train clean.svm --test other.svm -n 3 -o kept
	matches "$err" "other.svm: line 6: the label '0' is neither"
	[[ -s kept ]]
}

test_libsvm_errors() {
	local rows='1 1:1\n0 1:2\r\n\n# four\n1 2:1\n'

	refuses "${rows}0 2:x\n1 y\n" "line 6: the value of feature 2, 'x', is not a number"
	refuses "${rows}0 2:nan\n" "line 6: .*'nan', is not a finite number"
	refuses "${rows}0 2:1e999\n" 'line 6: .* is not a finite number'
	refuses "${rows}0 2:1,5\n" "line 6: .*'1,5', is not a number"
	refuses "${rows}0 2:" 'line 6: the value of feature 2 is missing'
	refuses "${rows}0 -2:1\n" "line 6: '-2:1' is not INDEX:VALUE"
	refuses "${rows}0 3:1 2:1 3:1\n" 'line 6: feature 3 is given twice'
	refuses "${rows}0 18446744073709551617:1\n" 'line 6: .* over the limit'
	refuses "${rows}1:1 2:1\n" "line 6: the label, '1:1', is not a number"
	refuses "${rows}0 1:\e[31m\n" 'line 6: .*\\x1b'
	refuses '1 1:1\n1 1:2\n' 'two classes are needed'
	refuses '0.5 1:1\n1 1:2\n' 'line 1: .* --loss squared'
}

test_csv_errors() {
	local rows='Title\ny,a,b\n1,2,3\n0,3,4\n1,4,6\n'

	refuses "${rows}0,2x,1\n" "line 6: the value in column 2 \(a\), '2x', is not a number"
	refuses "${rows}0,2x,1\n1,2,O\n" "line 6: .*'2x'.* Also line 7: .*'O'"
	refuses 'a,y\n#DIV/0!,1\n2,0\n3,1\n4,0\n' "line 2: .*'#DIV/0!'"
	refuses "${rows}0,1,2,3\n" 'line 6: there are 4 cells, where the table has 3'
	refuses 'y a b\n1 2 3\n0 3 4\n1 4\n' 'line 4: there are 2 cells'
	refuses "${rows}Total,9,13\n" "line 6: the label 'Total' is not a number"
	refuses 'y,a\n1,5%\n0,7%\n1,5%\n' "line 2: .*'5%'.* no unit"
	refuses 'y;a\n1;1.250\n0;980\n' "'1.250' is ambiguous"
	refuses "${rows}0,1,\"2\n" 'line 6: a quoted cell does not end'
	refuses "${rows}0,1,\"1,234.5\"\n" 'line 6: .* no thousands marks'
	refuses "${rows}x,1,2\n" "line 6: .*'x', is not a number" --loss squared
	refuses "$rows" "has no column 'p', 'q', 'z'" --label z --ignore p,a,q
	refuses 'y;a\n1;1,234\n0;5,678\n' "'5,678' is ambiguous"
	exits 0 sluice train bad --decimal-comma
}

test_files_without_rows() {
	refuses '' 'bad: is empty'
	refuses '# nothing\n' 'bad: has no rows'
	refuses 'label,a\n' 'bad: has no rows'
	refuses '1\n0\n' 'bad: has no features'
	refuses '\xff\xfe1\0\0\xd8 \0' 'has a broken UTF-16 character at byte 4'
	refuses 'PK\x03\x04\x14\0' 'save the table as CSV'
	exits 2 sluice train /dev/zero
	matches "$err" 'is not text'
	exits 2 sluice train .
	matches "$err" 'Is a directory'
	exits 2 sluice train missing
	matches "$err" 'missing: No such file'
}

run_tests
