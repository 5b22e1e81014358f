#!/bin/bash
# SPDX-License-Identifier: MIT
# Placeholders in a shell's script, under --shell and in `sh -c`.
# shellcheck disable=SC2016,SC1083,SC1003
. tests/map/lib.sh

texts=(plain 'a  b' '*' '$(touch x)`touch x`' "it's; touch x #" '"; touch x #' 'back\\slash\' '' 2
	$'a\nEOF\ntouch x' '{}' $'\xff\t!')

# Each prints <, its input, and > with a newline.
mapfile -d '' scripts < <(sed 's/^--$/\x00/' <<'END' | sed -z 's/^\n//'
printf '<%s>\n' {}
--
printf '%s\n' "<{}>"
--
printf '%s\n' '<{}>'
--
f() { printf '<%s>\n' {}; }; set -- other words; f one
--
cat <<EOF
<{}>
EOF
--
cat <<-A; : <<'B'; : {}
	<{}>
	A
it's
B
--
printf '%s\n' "$(printf '<%s>' "{}")" # it's {}
--
printf '%s\n' "`printf '<%s>' {}`"
--
printf '%s\n' "$(case a in a) printf '<%s>' '{}' ;; esac)"
--
x='<'; printf '%s>\n' "$x{}"
--
x={}>/dev/null; printf '<%s>\n' "$x"
--
printf '<%s>\n' "${unset:-{}}"
--
x=.{}; printf '<%s>\n' "{}${x#.{}}"
--
: \" \' $((1 << 2)) ${#}; printf '<%s>\n' \
'{}'
END
)

# arrives ARGUMENT...: it does when run, and also by what --dry-run prints.
arrives() {
	sluice map -k -0 -a inputs "$@" | cmp - expected || fail "run: $*"
	sluice map -0 -a inputs --dry-run "$@" | sh | cmp - expected || fail "dry run: $*"
}

test_an_input_arrives_as_its_text() {
	printf '%s\0' "${texts[@]}" >inputs
	printf '<%s>\n' "${texts[@]}" >expected
	equal "${#scripts[@]}" 14
	for script in "${scripts[@]}"; do
		arrives --shell -- "$script"
		arrives -- env bash -o pipefail -c "$script"
	done
	[[ ! -e x ]]
}

test_quoted_names_of_files() {
	touch a.txt b.txt 'a.txt b.txt'
	sluice map --shell 'rm "{}"' <<<'a.txt b.txt'
	sluice map --shell "mv {} '{.}.bak'" ::: *.txt
	equal "$(echo *)" 'a.bak b.bak'
}

test_what_cannot_arrive_is_refused() {
	local script

	for script in $'cat <<"E"\n{}\nE' 'cat <<{}' 'echo \{}' 'echo ${}' "echo \$'{}'" \
		'echo `echo \"{}\"`' 'echo "{}' 'eval "echo {}"' "trap 'rm {}' EXIT" \
		"true | nice sh -ec 'echo {}'" 'echo # no place for the input' 'echo;' \
		$'cat <<E\nno placeholder\nE' $'echo "${x:-\'{}\'}"'; do
		exits 2 sluice map --shell "touch ran; $script" <<<a
		matches "$err" 'nothing was run, as '
	done
	[[ ! -e ran ]]
}

test_arithmetic_takes_only_numbers() {
	exits 1 sluice map -k bash -c 'echo $(({} * 2 + {#}))' ::: 4 -3 'a[$(touch x)]'
	equal "$out" $'9\n-4'
	matches "$err" 'needs a whole number'
	[[ ! -e x ]]
}

test_a_script_keeps_its_own_parameters() {
	equal "$(sluice map sh -c 'echo "$0|${1}|$#|{}"' zero {/} ::: a/b)" 'zero|b|1|a/b'
}

test_an_input_is_code_on_request() {
	equal "$(sluice map sh -c {} <<<'echo a; echo b')" $'a\nb'
	equal "$(sluice map --shell 'eval "{}"' <<<'echo a; echo b')" $'a\nb'
}

test_several_values() {
	local script='x={}; printf "[%s]" "$x" a{}b "c{}d" "$(echo {/})"{.}'

	equal "$(sluice map -n 2 --shell "$script" ::: '1 *' 2.z)" \
		'[1 * 2.z][a1 *][2.zb][c1 *][2.zd][1 * 2.z1 *][2]'
	equal "$(sluice map -X -j 1 --shell "$script" ::: '1 *' 2.z)" \
		'[1 * 2.z][a1 *b][a2.zb][c1 *d][c2.zd][1 *1 *][2.z2]'
	equal "$(sluice map -X -j 1 --dry-run --shell "$script" ::: '1 *' 2.z | sh)" \
		'[1 * 2.z][a1 *b][a2.zb][c1 *d][c2.zd][1 *1 *][2.z2]'
	seq 20000 | sluice map -k -X --shell 'printf "%s\n"' | cmp - <(seq 20000)
}

test_exported_bash_functions() {
	# shellcheck disable=SC2317
	shout() { echo "${1^^}"; }
	export -f shout
	equal "$(sluice map -k --shell shout ::: 'a  b' c)" "$(gnu -k shout ::: 'a  b' c)"
	equal "$(sluice map --shell 'true && shout {} | cat' ::: a)" A
	equal "$(sluice map --shell 'echo shout {} $0' ::: a)" 'shout a sh'
	exits 2 sluice map shout ::: a
	matches "$err" 'shout is a bash function: add --shell'
}

run_tests
