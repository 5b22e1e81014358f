# SPDX-License-Identifier: MIT
#
# What this machine can build. A goal that installs packages assumes that it has everything.

# NEEDS_FILE is what the file of that name needs besides libc: see tools/setup/missing.
NEEDS_sluice := json-c/json.h unistr.h
NEEDS_sluice-map := $(NEEDS_sluice)
NEEDS_LIBEXEC := $(NEEDS_sluice) glib-2.0.pc
NEEDS_sluice-bench := $(NEEDS_LIBEXEC)
NEEDS_sluice-cache := $(NEEDS_LIBEXEC) hwloc.pc csv.h
NEEDS_sluice-doctor := $(NEEDS_LIBEXEC) libbpf.pc liburing.h
NEEDS_sluice-model := $(NEEDS_LIBEXEC)
NEEDS_sluice-trace = $(NEEDS_LIBEXEC) $(TRACE_PKGS:%=%.pc) $(CLANG) $(or $(BPFTOOL),bpftool) protoc-c \
	libiberty/demangle.h
NEEDS_sluice-train := $(NEEDS_LIBEXEC) csv.h archive.h
NEEDS_sluice-predict := $(NEEDS_sluice-train)
NEEDS_sluice.ko = $(if $(filter running,$(KERNEL)),$(RUNNING_KDIR).kernel)
NEEDS_man1 := $(NEEDS_sluice) help2man
NEEDS_man3 := doxygen doxygen2man

USER_PARTS = $(LIBRARIES) $(filter %/sluice %/sluice-map,$(ALL))

# `make user` is for machines where one is not root, so it unpacks the small libraries that it needs.
ifeq ($(filter-out user install-user,$(GOALS)),)
UNPACKED := $(shell tools/setup/unpack-libraries $(CC) $(CPPFLAGS))
override CPPFLAGS += $(UNPACKED:%=-isystem %/include)
override LDFLAGS += $(UNPACKED:%=-L%/lib)
endif

probe = $(if $(SETUP),,$(shell tools/setup/missing $1 -- $(CC) $(CPPFLAGS)))
# $(call once,NAME,EXPRESSION) expands the expression only the first time.
once = $(if $(filter undefined,$(origin once_$1)),$(eval once_$1 := $2))$(once_$1)

ifeq ($(origin URING),undefined)
URING := $(if $(call probe,liburing.h),,-luring)
endif

# Not every system has static libraries.
links_statically = $(shell echo 'int main(void) { return 0; }' | $(CC) $(LDFLAGS) -static -xc - \
	-o /dev/null $(COMMON_LIBS) $(URING) -lm 2>/dev/null && echo yes)
STATIC ?= $(if $(or $(SETUP),$(call once,static,$$(links_statically))),-static)

# The module is for the test VM's kernel where that has been fetched, or is about to be.
TEST_KERNEL := $(if $(SETUP)$(SYSROOT),$(shell command -v apt-get 2>/dev/null),$(shell tools/setup/kernel fetched))
KERNEL := $(if $(KDIR),running,$(if $(TEST_KERNEL),stock,running))
RUNNING_KDIR := $(or $(KDIR),/lib/modules/$(shell uname -r)/build)

# Probes take time, so a goal that names its own files makes none.
PROBING := $(if $(SETUP),,$(filter all user installable install install-user,$(GOALS)))
needs = $(sort $(foreach file,$1,$(NEEDS_$(notdir $(file)))))
missing = $(call once,missing,$$(call probe,$$(call needs,$$(ALL) man1 man3)))
lacks = $(if $(PROBING),$(filter $(missing),$(call needs,$1)))

# $(call buildable,FILES) is those that lack nothing, and report_left_out names the others.
buildable = $(foreach file,$1,$(if $(call lacks,$(file)),,$(file)))
report_left_out = @tools/setup/missing --report $(if $(URING),,"coroutines' I/O" liburing.h) \
	$(foreach file,$1,$(if $(call lacks,$(file)),$(file) '$(call lacks,$(file))'))
