# SPDX-License-Identifier: MIT
#
# Sources are found by wildcard. A folder that needs more (packages, libraries, generated files)
# says so in its own build.mk, by adding to the variables here or giving its targets their own.

B ?= build
VERSION := 0.1.0
MAKEFLAGS += --no-builtin-rules --no-print-directory
# Use every CPU, unless a make above this one already shares them out.
MAKEFLAGS += $(if $(findstring jobserver,$(shell echo "$$MAKEFLAGS")),,-j$(shell nproc))
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.SECONDARY:

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wno-unused-parameter
INCLUDES := -D_GNU_SOURCE -DSLUICE_VERSION='"$(VERSION)"' -Iuser/include
# Added for some targets: flags, pkg-config names, and libraries that have none.
FLAGS :=
PKGS :=
LIBS :=

# Debian packages, by what needs them. need-NAME installs the missing ones.
GET_PACKAGES := tools/setup/packages
PACKAGES_build := gcc libc6-dev pkgconf liburing-dev
PACKAGES_module := gcc-12 busybox-static kmod pahole xz-utils libelf1
PACKAGES_test := jq mount python3 xz-utils
PACKAGES_bench := jq
PACKAGES_lint := clang-format clang-tidy shellcheck sparse perl

# `make user` is for machines where one is not root, so it installs no package.
AS_USER := $(if $(filter-out user install-user,$(or $(MAKECMDGOALS),all)),,yes)

ALL := $(B)/sluice.ko $(B)/sluice
LIBRARIES := $(B)/libsluice.so $(B)/libsluice.a

sources = $(sort $(shell find $1 -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(B)/obj/%.o,$1)
pkg_config = $(if $(strip $(PKGS)),$(shell pkg-config $1 $(PKGS)))
# Other people's headers are not ours to warn about.
compile_flags = -std=gnu11 $(INCLUDES) $(patsubst -I%,-isystem %,$(call pkg_config,--cflags)) \
	$(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(FLAGS)

Q := $(if $(V),,@)
say = @printf '  %-7s %s\n' $1 $(or $2,$@); mkdir -p $(@D)

define link
$(call say,LD)
$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(LINK) -Wl,--as-needed -o $@ $(filter %.o,$^) \
	-Wl,--start-group $(filter %.a,$^) -Wl,--end-group \
	$(LIBS) $(call pkg_config,--libs) -luring -lm -pthread
endef

$(B)/obj/%.o: %.c | need-build
	$(call say,CC,$<)
	$(Q)$(CC) $(compile_flags) -MMD -MP -c -o $@ $<

# Parents come before their subfolders, which may use what they define.
FOLDERS := $(sort $(dir $(shell find . -path ./build -prune -o -name build.mk -print)))
include $(addsuffix build.mk,$(FOLDERS))
include tools/setup/lint.mk
-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)

.PHONY: all user demo clean FORCE
all: $(ALL) $(LIBRARIES)
user: $(LIBRARIES)

demo: all
	$(Q)tools/setup/demo

clean:
	rm -rf $(B)

need-%: FORCE
	$(Q)$(if $(AS_USER),,$(GET_PACKAGES) $(PACKAGES_$*))
