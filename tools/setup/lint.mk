# SPDX-License-Identifier: MIT
# One stamp for each file, so that only what changed is checked again. The stamps lie beside the
# objects, and so get their flags. A file that is not built that way goes in NO_TIDY.

TRACKED := $(wildcard $(shell git ls-files -co --exclude-standard 2>/dev/null))
LINT_C := $(filter %.c %.h %.cpp,$(TRACKED))
LINT_SHELL := $(shell grep -lE '^\#( shellcheck shell|!/.*sh$$)' $(TRACKED) </dev/null)
LINT_PYTHON := $(sort $(filter %.py %.pyi,$(TRACKED)) \
	$(shell grep -lE '^\#!/.*python' $(TRACKED) </dev/null))
PYTHON_SOURCES := $(filter user/python/%,$(LINT_PYTHON))
NO_TIDY += $(wildcard kmod/*.c kmod/*/*.c)

checkpatch = $(B)/linux/scripts/checkpatch.pl --terse --no-summary --show-types -f

$(B)/obj/%.style: % .clang-format .checkpatch.conf | need-lint $(B)/linux
	$(call say,STYLE,$<)
	$(Q)clang-format --dry-run --Werror $<
	$(Q)$(if $(filter %.cpp,$<),,$(checkpatch) $<)
	$(Q)touch $@

$(B)/obj/%.tidy: %.c $(B)/obj/%.o .clang-tidy | need-lint
	$(call say,TIDY,$<)
	$(Q)clang-tidy --quiet $< -- $(compile_flags) -w 2>$@.log || { cat $@.log; false; }
	$(Q)touch $@

$(B)/obj/%.shell: % | need-lint
	$(call say,SHELL,$<)
	$(Q)shellcheck -x $<
	$(Q)touch $@

$(B)/obj/%.flake: % .flake8 | need-lint
	$(call say,FLAKE8,$<)
	$(Q)flake8 $<
	$(Q)touch $@

$(B)/obj/user/python/mypy: $(PYTHON_SOURCES) .mypy.ini | need-lint
	$(call say,MYPY,user/python)
	$(Q)mypy --config-file .mypy.ini --cache-dir $@.cache $(PYTHON_SOURCES)
	$(Q)touch $@

$(B)/module/sparse: $(B)/sluice.ko | need-lint
	$(call say,SPARSE,kmod)
	+$(Q)$(call kbuild,$(B)/module) C=2 CF=-Wsparse-error modules
	$(Q)touch $@

lint_stamps = $(patsubst %,$(B)/obj/%.style,$(filter $(LINT_C),$1)) \
	$(patsubst %.c,$(B)/obj/%.tidy,$(filter-out $(NO_TIDY),$(filter %.c,$1))) \
	$(patsubst %,$(B)/obj/%.shell,$(filter $(LINT_SHELL),$1)) \
	$(patsubst %,$(B)/obj/%.flake,$(filter $(LINT_PYTHON),$1)) \
	$(if $(filter $(PYTHON_SOURCES),$1),$(B)/obj/user/python/mypy) \
	$(if $(filter kmod/%,$1),$(B)/module/sparse)

.PHONY: lint format
lint: $(call lint_stamps,$(or $(FILES),$(TRACKED)))

format: | need-lint
	$(Q)clang-format -i $(filter $(LINT_C),$(or $(FILES),$(TRACKED)))
