# SPDX-License-Identifier: MIT

PACKAGES_test += abigail-tools bash-completion binutils dpkg-dev g++ groff-base
TEST_PROGRAMS += $(B)/tests/install/root $(B)/tests/install/old_kernel

$(B)/tests/install/root: $$(INSTALLABLE) $(wildcard tools/setup/install/* kmod/uapi/*)
	$(call say,INSTALL)
	$(Q)rm -rf $@ && $(MAKE) -s install DESTDIR=$(abspath $@) PREFIX=/usr/local

$(B)/tests/install/version_test: private LIBS += -Wl,--wrap=open,--wrap=ioctl
$(B)/obj/tests/install/version_test.c.style: checkpatch += --ignore AVOID_EXTERNS

# Its tests build this against the released header, not the tree's.
NO_TIDY += tests/install/released/program.c
