#!/bin/bash
# SPDX-License-Identifier: MIT
# Install the Debian packages in $SLUICE_DEBS, use them, and remove them. `make soak-packages`
# runs this. The tests go in order, each from where the last ended.
. tests/install/lib.sh

test_install() {
	local modules

	modules=/lib/modules/$(uname -r)
	mkdir -p "$modules"
	ln -s "$SLUICE_TEST_KERNEL/build" "$modules"
	cp "$SLUICE_TEST_KERNEL"/modules/modules.{order,builtin*} "$modules"
	rm -f /var/lib/man-db/auto-update
	dpkg -i "$SLUICE_DEBS"/*.deb
	matches "$(dkms status sluice -k "$(uname -r)")" ': installed$'
}

has_its_group() {
	[[ $(stat -c '%G %a' /dev/sluice/control) == 'sluice 660' ]]
}

test_load() {
	/lib/systemd/systemd-udevd --daemon &>/dev/null
	xargs modprobe </usr/lib/modules-load.d/sluice.conf
	eventually has_its_group
}

test_main_job() {
	run_the_main_job sluice
	exits 1 as_user users sluice task ls
	matches "$err" 'join that group'
}

# udev's own rules open a device called fuse to everybody.
test_udev_leaves_channels_alone() {
	as_user sluice sluice chan create fuse
	udevadm settle
	equal "$(stat -c '%u %a' /dev/sluice/fuse)" '4242 600'
}

test_library() {
	# shellcheck disable=SC2046
	cc -o hello "$top/tests/install/hello.c" $(pkg-config --cflags --libs sluice)
	equal "$(SLUICE_BACKEND=module ./hello)" hello
}

test_python() {
	equal "$(/usr/bin/python3 -c 'import sluice; print(sluice.Pool(1).apply(abs, [-1]))')" 1
}

test_purge() {
	eventually rmmod sluice
	dpkg --purge sluice sluice-{dkms,mpi} libsluice{0,-dev} python3-sluice
	exits 1 modprobe sluice
	equal "$(find "$layers"/usr/upper -name '*sluice*' ! -type c)" ''
}

((${#wanted_tests[@]})) ||
	wanted_tests=(install load main_job udev_leaves_channels_alone library python purge)
run_tests
