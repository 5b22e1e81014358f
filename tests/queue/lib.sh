# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2016,SC2034
# For the shell tests that use the queue. They need the module and two CPUs.
. tests/lib.sh

submit() {
	sluice task submit "$@"
}

# field ID KEY
field() {
	[[ $(sluice task show --json "$1") =~ \"$2\":\ ?\"?([^,\"$'\n']*) ]]
	echo "${BASH_REMATCH[1]}"
}

# is ID KEY VALUE
is() {
	[[ $(field "$1" "$2") == "$3" ]]
}

# A zombie is gone too.
gone() {
	[[ ! -e /proc/$1/exe ]]
}

# Ends what earlier tests left, and gives these options, if any, to `sluice worker`.
afresh() {
	sluice task cancel --all
	sluice task clear
	sluice task resume
	sluice worker --stop
	((!$#)) || sluice worker --detach "$@"
}

# Starts a family of sleepers with these options, and sets $id and $grandchild.
start_family() {
	rm -f pid
	id=$(submit "$@" -- sh -c 'sleep 999 & echo $! >pid; wait')
	eventually test -s pid
	grandchild=$(<pid)
}
