# SPDX-License-Identifier: MIT
# Kbuild writes beside the sources, so it is given a tree of links to them inside $(B).

KDIR ?= $$(tools/setup/kernel $(KERNEL))/build
MODULE_SOURCES := Kbuild $(shell find kmod -type f ! -name '*.[od]' ! -name '*.cmd')
kbuild = $(MAKE) -s -C $(KDIR) M=$(abspath $1) KCFLAGS=$(werror) $(CROSS_KBUILD)

# The setting changes with the kernel, whose objects must not be mixed with another's.
$(B)/sluice.ko: $(MODULE_SOURCES) kmod \
		$(call setting,kernel,$(KDIR) $(if $(filter running,$(KERNEL)),$(shell uname -r))) | need-module
	$(call say,KBUILD)
	$(Q)$(if $(filter %/settings/kernel,$?),rm -rf $(B)/module)
	$(Q)tools/setup/link-tree $(B)/module $(MODULE_SOURCES)
	+$(Q)$(call kbuild,$(B)/module) modules
	$(Q)cp $(B)/module/sluice.ko $@
