# SPDX-License-Identifier: MIT
#
# Sources are found by wildcard. A folder that needs more (packages, libraries, generated files)
# says so in its own build.mk, by adding to the variables here or giving its targets their own.

B ?= build$(if $(filter arm64,$(SLUICE_ARCH)),/arm64)
VERSION := $(shell sed -n 's/^.define SLUICE_VERSION "\(.*\)"/\1/p' user/include/sluice/base.h)
MAKEFLAGS += --no-builtin-rules --no-print-directory
# Use every CPU, unless a make above this one already shares them out.
MAKEFLAGS += $(if $(findstring jobserver,$(shell echo "$$MAKEFLAGS")),,-j$(shell nproc))
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.SECONDARY:

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# A new compiler's warning must not stop a user's build, so only CI and `make lint` set WERROR.
export WERROR ?= $(if $(filter lint,$(MAKECMDGOALS)),1)
werror := $(if $(WERROR),-Werror)
WARNINGS := -Wall -Wextra $(werror) -Wshadow -Wmissing-prototypes -Wno-unused-parameter
INCLUDES := -D_GNU_SOURCE -Iuser/include
# Added for some targets: flags, pkg-config names, and libraries that have none.
FLAGS :=
PKGS :=
LIBS :=

# Debian packages, by what needs them. need-NAME installs the missing ones.
PACKAGES_build := gcc libc6-dev pkgconf liburing-dev
PACKAGES_module := gcc-12 busybox-static kmod pahole xz-utils libelf1
PACKAGES_test := jq mount python3 xz-utils cpio socat
PACKAGES_bench := jq
PACKAGES_lint := clang-format clang-tidy shellcheck sparse perl flake8 mypy

# Only these goals install packages. Any other makes do with what the machine has.
GOALS := $(or $(MAKECMDGOALS),all)
SETUP := $(filter setup need-% demo test tests $(B)/tests/% lint format bench% soak% sanitized \
	fuzzers module-tests other-mpis deb,$(GOALS))

ALL := $(B)/sluice.ko $(B)/sluice
LIBRARIES := $(B)/libsluice.so $(B)/libsluice.a

sources = $(sort $(shell find $1 -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(B)/obj/%.o,$1)
pkg_config = $(if $(strip $(PKGS)),$(shell $(PKG_CONFIG) --silence-errors $1 $(PKGS)))
# $(call setting,NAME,VALUE) is a file that is touched when VALUE changes, for targets to depend on.
setting = $(shell file=$(B)/settings/$1; echo $$file; [ "$$(cat $$file 2>/dev/null)" = '$2' ] || \
	{ mkdir -p $(B)/settings && echo '$2' >$$file; })
# Other people's headers are not ours to warn about.
compile_flags = -std=gnu11 $(INCLUDES) $(patsubst -I%,-isystem %,$(call pkg_config,--cflags)) \
	$(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(FLAGS)

Q := $(if $(V),,@)
say = @printf '  %-7s %s\n' $1 $(or $2,$@); mkdir -p $(@D)

define link
$(call say,LD)
$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(LINK) -Wl,--as-needed -o $@ $(filter %.o,$^) \
	-Wl,--start-group $(filter %.a,$^) -Wl,--end-group \
	$(LIBS) $(call pkg_config,--libs) $(URING) -lm -ldl -pthread
endef

# Parents come before their subfolders, which may use what they define.
FOLDERS := $(sort $(dir $(shell find . -path ./build -prune -o -name build.mk -print)))
FOLDER_RULES := $(addsuffix build.mk,$(FOLDERS))
# Any of these may set an object's flags.
RULES := Makefile $(FOLDER_RULES)

$(B)/obj/%.o: %.c $(RULES) | need-build
	$(call say,CC,$<)
	$(Q)$(CC) $(compile_flags) -MMD -MP -c -o $@ $<

include tools/setup/arm64.mk
include tools/setup/probe.mk
include $(FOLDER_RULES)
include tools/setup/lint.mk
-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)

.PHONY: all user setup demo clean FORCE
all: $(call buildable,$(ALL) $(LIBRARIES))
	$(call report_left_out,$(ALL))

user: $(call buildable,$(USER_PARTS))
	$(call report_left_out,$(USER_PARTS))

setup:
	$(Q)tools/setup/packages $(foreach set,build module mpi manual test arm64 lint,$(PACKAGES_$(set)))

demo: all
	$(Q)tools/setup/demo

clean:
	rm -rf $(B)

need-%: FORCE
	$(Q)$(if $(SETUP),tools/setup/packages $(PACKAGES_$*),:)
