# SPDX-License-Identifier: MIT
TEST_PROGRAMS += $(B)/tests/chan/pending_take

# The victim must take the same path each time, so no symbol is left to be bound on first use.
$(B)/tests/chan/step_test $(B)/tests/chan/progress_test: private LINK += -Wl,-z,now

# The same tests on a ring with faults, of which $PLANTED_FAULT turns one on.
PLANTED := $(B)/tests/chan/planted
PLANTED_HEADERS := $(patsubst kmod/%,$(PLANTED)/%,$(wildcard kmod/shared/ring*.h))
TEST_PROGRAMS += $(addprefix $(PLANTED)/,step_test progress_test hold_test)

$(PLANTED)/shared/%.h: kmod/shared/%.h tests/chan/planted.sed
	$(call say,SED)
	$(Q)sed -f tests/chan/planted.sed $< >$@

$(PLANTED)/%.o: user/chan/%.c $(B)/obj/user/chan/%.o $(PLANTED_HEADERS) tests/chan/planted.h
	$(call say,CC)
	$(Q)$(CC) -I$(PLANTED) -Iuser/include -Iuser -Ikmod -Ikmod/shared -include tests/chan/planted.h \
		$(compile_flags) -O1 -c -o $@ $<

$(PLANTED)/%_test: private LINK += -Wl,-z,now
$(PLANTED)/%_test: $(B)/obj/tests/chan/%_test.o \
		   $(addprefix $(PLANTED)/,hold.o participant.o put.o take.o) $(B)/libsluice.a
	$(link)
