# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the set-up scripts and the VM share.

# Or a fetch that fails inside $(...) would go on, and be kept.
shopt -s inherit_errexit

cache=${SLUICE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice}
own_options=() own_lists=lists
install_lock=$(realpath "${BASH_SOURCE[0]}")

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
	if [[ ! -d $own_lists ]]; then
		mkdir -p "$own_lists/partial"
		own_apt apt-get -qq update >&2
	fi
	"$1" -o Dir::State::Lists="$PWD/$own_lists" -o Dir::Cache="$PWD/$own_lists" \
		-o APT::Sandbox::User="$(id -un)" "${own_options[@]}" "${@:2}"
}

# own_suites SUITE...: from now on own_apt sees just those, on this system's mirror.
own_suites() {
	local mirror suite

	# shellcheck disable=SC2016
	mirror=$(own_apt apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ $mirror ]] || die "apt's sources name no Debian mirror"
	for suite; do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
	done >sources.list
	rm -r "$own_lists"
	own_options=(-o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-)
}

# From now on own_apt sees the packages of that architecture, and none as installed.
own_architecture() {
	own_lists=lists-$1
	own_options=(-o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State::Status=/dev/null)
}

extract() {
	local deb

	for deb in "${@:2}"; do
		dpkg -x "$deb" "$1"
		rm "$deb"
	done
}

# unpack FOLDER PACKAGE...: their files, without installing them.
unpack() {
	say "fetching ${*:2} into $cache"
	own_apt apt-get -qq download "${@:2}"
	extract "$1" ./*.deb
}

# download PACKAGE...: into ./debs, with all that they need and the system lacks. In the middle of
# an installation, apt would find the system broken.
download() {
	flock 8
	say "fetching $* into $cache"
	mkdir -p debs/partial
	own_apt apt-get -qq -o Dir::Cache::Archives="$PWD/debs" -o Debug::NoLocking=1 \
		install --download-only --no-install-recommends "$@"
} 8<"$install_lock"
