# SPDX-License-Identifier: MIT

PACKAGES_test += bash-completion binutils dpkg-dev g++ groff-base
TEST_PROGRAMS += $(B)/tests/install/root

$(B)/tests/install/root: $$(call drop_ins,$$(ALL)) $$(LIBRARIES) $(B)/man $(wildcard tools/setup/install/*)
	$(call say,INSTALL)
	$(Q)rm -rf $@ && $(MAKE) -s install DESTDIR=$(abspath $@) PREFIX=/usr/local
