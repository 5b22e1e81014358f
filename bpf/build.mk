# SPDX-License-Identifier: MIT

CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
PACKAGES_build += clang bpftool libbpf-dev
NO_TIDY += $(wildcard bpf/*.c)

BPF_ARCH = $(subst x86_64,x86,$(subst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))))
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(werror) -Wno-unused-parameter -Ikmod \
	-D__TARGET_ARCH_$(BPF_ARCH) $(addprefix --sysroot=,$(SYSROOT)) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch)

$(B)/obj/bpf/%.debug.o: bpf/%.bpf.c $(RULES) | need-build
	$(call say,BPF,$<)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF, which the skeleton would otherwise embed.
$(B)/gen/%.skel.h: $(B)/obj/bpf/%.debug.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen object $(<:.debug.o=.bpf.o) $<
	$(Q)$(BPFTOOL) gen skeleton $(<:.debug.o=.bpf.o) >$@
