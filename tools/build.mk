# SPDX-License-Identifier: MIT
#
# A script may start `sluice` thousands of times, so it is small and static. The subcommands that
# need heavy libraries are programs of their own in libexec, which it executes.

LIBEXEC := bench cache doctor model predict trace train

PACKAGES_build += libjson-c-dev libunistring-dev libglib2.0-dev
ALL += $(LIBEXEC:%=$(B)/libexec/sluice-%)

COMMON := $(B)/obj/tools/common.a
COMMON_LIBS := -ljson-c -lunistring
# The command itself does without GLib, so that `make user` does too.
COMMAND_COMMON := $(B)/obj/tools/common-without-glib.a
GLIB_SOURCES := $(wildcard tools/common/plot*.c tools/common/svg*.c) \
	$(shell grep -l '<glib' tools/common/*.c)
BUILTIN_SOURCES := $(filter-out tools/libexec.c tools/common/% tools/labs/% \
	$(LIBEXEC:%=tools/%/%),$(call sources,tools))

$(B)/obj/tools/%: INCLUDES += -Itools -Ikmod
$(B)/obj/tools/%: PKGS += glib-2.0

$(COMMON): $(call objects,$(call sources,tools/common))
$(COMMAND_COMMON): $(call objects,$(filter-out $(GLIB_SOURCES),$(call sources,tools/common)))
$(COMMON) $(COMMAND_COMMON):
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(B)/sluice: private LINK += $(STATIC)
$(B)/sluice: private LIBS += $(COMMON_LIBS)
$(B)/sluice: $(call objects,$(BUILTIN_SOURCES)) $(COMMAND_COMMON) $(B)/libsluice.a
	$(link)

$(B)/libexec/%: private PKGS += glib-2.0
$(B)/libexec/%: private LIBS += $(COMMON_LIBS)
$(B)/libexec/sluice-%: private LINK += -Wl,--defsym,program=$*_command
$(B)/libexec/sluice-%: $$(call objects,$$(call sources,tools/$$* tools/labs/$$*)) \
		$(B)/obj/tools/libexec.o $$(if $$(filter $$*,$(LIBEXEC)),$(COMMON),$(COMMAND_COMMON)) \
		$(B)/libsluice.a
	$(link)
