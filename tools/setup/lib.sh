# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the set-up scripts and the VM share.

cache=${SLUICE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice}

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() { say "$@"; exit 1; }

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# cached NAME BUILDER: print the folder $cache/NAME, which BUILDER fills on first use. BUILDER
# runs in a scratch folder and writes to ./out, so an interrupted run leaves nothing half made.
cached() {
	local folder=$cache/$1

	if [[ ! -d $folder ]]; then
		mkdir -p "$cache"
		(
			flock 9
			[[ -d $folder ]] && exit
			rm -rf "$folder.new"
			mkdir -p "$folder.new/out"
			cd "$folder.new" || exit
			"${@:2}" >&2
			mv out "$folder"
			rm -rf "$folder.new"
		) 9>"$folder.lock"
	fi
	echo "$folder"
}

# Package lists of our own, in the current folder: fresh, and had without root.
own_apt() {
	if [[ ! -d lists ]]; then
		mkdir -p lists/partial
		own_apt apt-get -qq update >&2
	fi
	"$1" -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/lists" \
		-o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# unpack FOLDER PACKAGE...: their files, without installing them.
unpack() {
	local deb

	say "fetching ${*:2} into $cache"
	own_apt apt-get -qq download "${@:2}"
	for deb in ./*.deb; do
		dpkg -x "$deb" "$1"
		rm "$deb"
	done
}
