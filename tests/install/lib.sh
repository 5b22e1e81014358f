# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For tests that install into the VM.
. tests/lib.sh

[[ ${SLUICE_VM-} ]] || fail "this installs files, so it runs only in tools/vm"

# From here on the script has a /usr, /etc and /var of its own to write to.
[[ ${OWN_SYSTEM-} ]] || OWN_SYSTEM=1 exec unshare --mount "$0" "$@"
layers=$(mktemp -d -p /run)
for folder in /usr /etc /var; do
	mkdir -p "$layers$folder"/{upper,work}
	mount -t overlay overlay "$folder" \
		-o "lowerdir=/run/vm/host$folder,upperdir=$layers$folder/upper,workdir=$layers$folder/work"
done
export PATH=/usr/local/bin:/usr/sbin:/usr/bin

# as_user GROUP CMD...: with the checkout hidden.
as_user() {
	# shellcheck disable=SC2016
	unshare --mount sh -c 'mount -t tmpfs none "$0" && mount -t tmpfs none /run/vm &&
		exec setpriv --reuid 4242 --regid 4242 --groups "$@"' "$top" "$1" \
		env -i -C / "PATH=$PATH" "${@:2}"
}

run_the_main_job() {
	as_user "$1" bash -c "$(<"$top/tests/install/job")"
	matches "$(sluice trace -- sleep 0.1 2>&1)" sleep
}
