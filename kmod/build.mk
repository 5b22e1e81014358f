# SPDX-License-Identifier: MIT
# Kbuild writes beside the sources, so it is given a tree of links to them inside $(B).

KERNEL := stock
KDIR ?= $$(tools/setup/kernel $(KERNEL))/build
MODULE_SOURCES := Kbuild $(shell find kmod -type f ! -name '*.[od]' ! -name '*.cmd')
kbuild = $(MAKE) -s -C $(KDIR) M=$(abspath $1) KCFLAGS=-Werror

$(B)/sluice.ko: $(MODULE_SOURCES) kmod | need-module
	$(call say,KBUILD)
	$(Q)tools/setup/link-tree $(B)/module $(MODULE_SOURCES)
	+$(Q)$(call kbuild,$(B)/module) modules
	$(Q)cp $(B)/module/sluice.ko $@
