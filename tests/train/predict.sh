#!/bin/bash
# SPDX-License-Identifier: MIT
# sluice predict. version1.model, from the table in fruit(), must load in every release.
# shellcheck disable=SC2154,SC2016
. tests/train/lib.sh

fruit() {
	printf '%s\n' kind,grams,colour,id Plum,40,blue,a 'Red apple,150,red,b' lime,60,green,c \
		Plum,NA,blue,d 'Red apple,170,red,e' lime,50,green,f >fruit.csv
	sluice train fruit.csv --bias --l2 0.001 -o model
}

# predicts EXPECTED LINE...
predicts() {
	printf '%s\n' "${@:2}" >new
	exits 0 sluice predict model new
	equal "$(paste -s -d , <<<"$out")" "$1"
}

# agrees MODEL FILE: on the labels and, to five digits, their probabilities.
agrees() {
	liblinear-predict -q -b 1 "$2" "$1" theirs
	sluice predict -p "$1" "$2" | paste - theirs | awk '{ n = NF / 2 }
		NR > 1 && $1 != $(n + 1) { exit 1 }
		{ for (i = 2; i <= n; i++) if (($i - $(i + n)) ^ 2 > 1e-10) exit 1 }'
	equal "$(cut -d ' ' -f 2- "$2" | sluice predict "$1" -)" "$(sed '1d; s/ .*//' theirs)"
}

test_columns_by_name_or_by_place() {
	fruit
	predicts 'lime,Red apple' 'Colour;extra;grams' 'green;x;55' 'RED;y;160,5'
	predicts Plum grams,colour 45,blue
	predicts Plum,lime grams,colour,kind 45,blue, '?,green,pear'
	matches "$err" 'column 2 \(grams\): missing values filled in'
	predicts lime 55,green
	predicts lime 55,green,z
	predicts lime Plum,55,green,z
	predicts 'Red apple' grams,colour 900,pink
	matches "$err" "never saw .*'pink'"
	equal "$(sluice predict model fruit.csv)" "$(sed '1d; s/,.*//' fruit.csv)"
}

test_version_1() {
	cp "$top/tests/train/version1.model" model
	predicts 'Plum,lime,Red apple' colour,grams blue, green,55 red,160
}

test_labels_as_the_data_spells_them() {
	printf '%s\n' label,a FALSE,-1 TRUE,1 >rows.csv
	sluice train rows.csv -o model
	predicts TRUE,FALSE a 3 -3
	predicts FALSE -3
	printf '%s\n' label,a 3,1 5,2 >rows.csv
	sluice train rows.csv --loss squared --bias --l2 0 -o model
	equal "$(printf %.4f "$(echo 10 | sluice predict model -)")" 21.0000
	exits 2 sluice predict -p model rows.csv
	matches "$err" 'only logistic regression'
}

test_liblinear_agrees() {
	three_classes
	problem plain
	sluice train three.svm --bias -o model
	agrees model three.svm
	sluice train plain.svm -o model
	agrees model plain.svm
	liblinear-train -q -s 6 -B 2 three.svm model
	agrees model three.svm
	liblinear-train -q -s 4 plain.svm model
	liblinear-predict -q plain.svm model theirs
	sluice predict model plain.svm | cmp - theirs
}

test_liblinear_reads_a_model_with_columns() {
	fruit
	echo '0 1:55 3:1' >new.svm
	liblinear-predict -q new.svm model theirs
	equal "$(<theirs)" 0
	equal "$(sluice predict model new.svm)" lime
}

test_a_model_without_columns() {
	printf '%s\n' 'solver_type L2R_LR' 'nr_class 2' 'label 1 0' 'nr_feature 2' 'bias -1' w 1 -1 >model
	predicts 1,0 5,2 2,5
	predicts 1,0 a,label,b 5,0,2 2,0,5
	matches "$err" 'taken in order'
	exits 2 sluice predict model - <<<5,2,1,7.5
	matches "$err" 'has 4 columns of features, and the model has 2'
	exits 2 sluice predict model - <<<$'5,2\n5,NA'
	matches "$err" 'line 2: a value is missing'
	exits 2 sluice predict model - <<<'0:5 1:2'
	equal "$(sluice predict model - --zero-based <<<'0:5 1:2')" 1
}

test_index_0_is_remembered() {
	printf '%s\n' '1 0:1' '2 1:1' >rows.svm
	sluice train rows.svm -o model
	predicts 2,1 1:1 0:1
}

test_errors() {
	local edit

	fruit
	exits 2 sluice predict model - <<<$'weight,hue\n5,red\n6,red'
	matches "$err" "lacks the training file's column 2 \(grams\), column 3 \(colour\)"
	exits 2 sluice predict model - <<<$'grams,colour\nheavy,red\n5,red'
	matches "$err" "line 2: the value in column 2 \(grams\), 'heavy', is not a number"
	exits 2 sluice predict fruit.csv model
	matches "$err" 'fruit.csv: is not a model'
	for edit in '8,$d/cut off' '$s/"version":1/"version":2//later release' '$s/"blue",///do not fit' \
		'$s/}$///damaged' '2s/3/4//damaged'; do
		sed "${edit%/*}" model >bad
		exits 2 sluice predict bad fruit.csv
		matches "$err" "${edit##*/}"
	done
}

run_tests
