# SPDX-License-Identifier: MIT
TEST_PROGRAMS += $(B)/tests/chan/pending_take

# The victim must take the same path each time, so no symbol is left to be bound on first use.
$(B)/tests/chan/step_test: private LINK += -Wl,-z,now

# A module whose repair trusts the eventcounts, and so loses a wake-up that the dead had half made.
TEST_PROGRAMS += $(B)/tests/chan/planted.ko

$(B)/tests/chan/planted.ko: $(B)/sluice.ko
	$(call say,KBUILD)
	$(Q)tools/setup/link-tree $(basename $@) $(MODULE_SOURCES)
	$(Q)rm $(basename $@)/kmod/shared/ring_life.h
	$(Q)sed 's/_notify_all(ring, side)/_notify(ring, side)/' kmod/shared/ring_life.h >$(basename $@)/ring_life.h
	$(Q)ln -s ../../ring_life.h $(basename $@)/kmod/shared
	+$(Q)$(call kbuild,$(basename $@)) modules
	$(Q)cp $(basename $@)/sluice.ko $@
