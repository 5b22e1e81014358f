# SPDX-License-Identifier: MIT
#
# A script may start `sluice` thousands of times, so it is small and static. The subcommands that
# need heavy libraries are programs of their own in libexec, which it executes.

LIBEXEC := bench cache doctor model trace train
STATIC ?= -static

PACKAGES_build += libjson-c-dev libunistring-dev libglib2.0-dev
ALL += $(LIBEXEC:%=$(B)/libexec/sluice-%)

COMMON := $(B)/obj/tools/common.a
COMMON_LIBS := -ljson-c -lunistring
BUILTIN_SOURCES := $(filter-out tools/libexec.c tools/common/% tools/labs/% \
	$(LIBEXEC:%=tools/%/%),$(call sources,tools))

$(B)/obj/tools/%: INCLUDES += -Itools -Ikmod
$(B)/obj/tools/%: PKGS += glib-2.0

$(COMMON): $(call objects,$(call sources,tools/common))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(B)/sluice: private LINK += $(STATIC)
$(B)/sluice: private LIBS += $(COMMON_LIBS)
$(B)/sluice: $(call objects,$(BUILTIN_SOURCES)) $(COMMON) $(B)/libsluice.a
	$(link)

$(B)/libexec/%: private PKGS += glib-2.0
$(B)/libexec/%: private LIBS += $(COMMON_LIBS)
$(B)/libexec/sluice-%: private LINK += -Wl,--defsym,program=$*_command
$(B)/libexec/sluice-%: $$(call objects,$$(call sources,tools/$$* tools/labs/$$*)) \
		$(B)/obj/tools/libexec.o $(COMMON) $(B)/libsluice.a
	$(link)
