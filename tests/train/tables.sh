#!/bin/bash
# SPDX-License-Identifier: MIT
# Tables with text, gaps and several classes, and the guess of their label.
# shellcheck disable=SC2154
. tests/train/lib.sh

weights() {
	sluice train "$@" --tolerance 1e-13 -o model >/dev/null
	sed '1,6d; /^#/d' model | xargs printf '%.5f '
}

# guesses COLUMN ROWS [OPTION...]: ROWS has blanks between them.
guesses() {
	tr ' ' '\n' <<<"$2" >rows.csv
	exits 0 sluice train rows.csv --json "${@:3}"
	holds "(.columns[] | select(.kind == \"label\").column) == $1"
	matches "$err" "the label is column $1"
}

test_text_and_gaps_are_as_if_encoded() {
	local workers

	printf '%s\n' label,age,name,town,doors,void yes,30,Ann,Ur,2, no,NA,Bob,Kish,4, \
		',99,Cy,Lagash,2,' 'yes,50,Di,?,more,' no,10,Ed,UR,more, 'yes,,Flo,"Kish",2.0' >rows.csv
	printf '%s\n' '1 1:30 3:1 4:1' '0 1:30 2:1 5:1' '1 1:50 6:1' '0 1:10 3:1 6:1' \
		'1 1:30 2:1 4:1' >rows.svm
	for workers in 1 4; do
		equal "$(weights rows.csv -n $workers)" "$(weights rows.svm)"
	done
	exits 0 sluice train rows.csv --json
	holds '.rows == 5 and .rows_left_out == 1 and .classes == ["no", "yes"] and
		[.columns[] | [.kind, .features, .missing]] == [["label", 0, null], ["number", 1, 2],
		["names", 0, null], ["text", 2, 1], ["text", 3, 0], ["empty", 0, null]]'
	matches "$err" 'column 3 \(name\) is left out.*no label: 1, from line 4'
	exits 0 sluice train rows.csv --text name,age --test rows.csv
	matches "$out" 'one feature each: 10, 30, 50; none if missing.*each: Ann, Bob'
}

test_a_word_among_measurements() {
	{ echo label,size && seq 60 | awk '{ print $1 % 2 "," ($1 % 3 ? $1 : "unknown") }'; } >rows.csv
	exits 2 sluice train rows.csv
	matches "$err" "line 4: .*'unknown'.* --missing"
	exits 0 sluice train rows.csv --missing unknown --missing 59 --json -o model --loss squared
	holds '.columns[1].missing == 21'
	equal "$(printf '%s\n' size unknown NA | sluice predict model - | uniq -c | awk '{ print $1 }')" 2
}

test_spellings_of_one_value() {
	printf '%b\n' label,drink '1,caf\xc3\xa9' '0,CAFE\xcc\x81' 1,tea 0,Tea '1,th\xe9' >rows.csv
	exits 0 sluice train rows.csv --json
	holds '.features == 3'
	{ echo label,a && seq -f 'yes,%g' 15 && seq -f 'no,%g' 15 && echo no.,3; } >rows.csv
	exits 0 sluice train rows.csv
	matches "$err" "line 32: no other row has the class 'no.'"
}

test_nothing_but_words() {
	printf '%s\n' p,x,s e,x,y e,b,s p,x,y e,b,y >rows.data
	exits 0 sluice train rows.data --json
	holds '.rows == 5 and .features == 4'
	sed -i 1ikind,cap,skin rows.data
	exits 0 sluice train rows.data --json
	holds '.rows == 5 and .columns[1].name == "cap"'
}

# Far below the first lines, which are all that the layout is taken from.
test_late_surprises() {
	awk 'BEGIN { print "label,size,kind,note"
		for (i = 0; i < 40000; i++)
			print i % 2 "," (i == 39000 ? "" : i % 7) "," (i < 30000 ? i % 3 : "other") \
				(i < 20000 ? "," : ",\"no " i "\r\n1,2,3,\"\"x\"\"\"") }' >rows.csv
	exits 0 sluice train rows.csv -n 3 --test rows.csv --json
	holds '.rows == 40000 and .test.rows == 40000 and .features == 5 and .columns[1].missing == 1'
	echo 1,2x,0, >>rows.csv
	exits 2 sluice train rows.csv -n 3
	matches "$err" "line 60002: .*'2x'"
}

test_the_guess_of_the_label() {
	guesses 4 'x,y,z,price 1,2,3,10 2,1,5,20 3,5,1,15' --loss squared
	guesses 2 'x,y 1,2 2,4 3,7' --loss squared
	guesses 1 'sick,x,y 1,5,2 0,2,4 0,3,7 1,1,1'
	guesses 1 'lived,class,fare 1,a,2.5 0,b,4 0,c,7 1,a,1 0,b,3 0,c,3'
	guesses 3 'sex,size,class m,2.5,a f,4,b m,7,c f,1,a'
	guesses 2 'id,lived,port 1,0,a 2,1,b 3,1,c 4,0,a'
	guesses 3 '5.1,3.5,a 4.9,3,b 4.7,3.2,c 1,2,a'
	guesses 3 '0,3,1 0,4,2 0,9,3 0,2,1'
	guesses 1 "$(seq -f '0,%g,1' 300 | xargs) 0,7,0 1,5,0"
}

test_several_classes_in_each_mode() {
	local mode least

	three_classes
	exits 0 sluice train three.svm --json
	least=$(jq .objective <<<"$out")
	for mode in "${modes[@]}"; do
		exits 0 sluice train three.svm --mode "$mode" -n 3 --json --plot loss.svg
		holds ".converged and (.objective - $least | fabs) < 1e-3"
	done
}

test_several_classes_as_liblinear_fits_them() {
	three_classes
	liblinear-train -q -s 0 -B 1 -e 1e-8 three.svm theirs
	sluice train three.svm --bias --tolerance 1e-13 -o ours
	equal "$(head -n 6 ours)" "$(head -n 6 theirs)"
	paste ours theirs | awk 'NR > 6 { for (i = 1; i <= 3; i++) if (($i - $(i + 3)) ^ 2 > 1e-8) exit 1 }'
}

test_a_quantity_is_not_taken_for_classes() {
	seq -f '%g 1:1' 50 >rows.svm
	exits 2 sluice train rows.svm
	matches "$err" 'makes 50 classes.* --loss squared'
}

# Fisher's and Anderson's irises, and Harrell's passengers, as seaborn-data ships them.
test_iris_and_titanic() {
	reference
	exits 0 sluice train "$SLUICE_TEST_DATA/tables/iris.csv" --bias --json
	holds '.rows == 150 and .right == 144'
	exits 0 sluice train "$SLUICE_TEST_DATA/tables/titanic.csv" --ignore alive --bias --json
	holds '.rows == 891 and .columns[0].kind == "label" and .columns[3].missing == 177 and
		.accuracy > 0.8 and .accuracy < 0.86'
}

run_tests
