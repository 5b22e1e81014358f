# SPDX-License-Identifier: MIT
# The package for the tests and benchmarks: PYTHONPATH=$(B)/python. Users get theirs from setup.py.

PYTHON ?= /usr/bin/python3
PYTHON_EXTENSION := $(B)/python/sluice/_sluice.abi3.so
PYTHON_OBJECTS := $(call objects,$(call sources,user/python/ext))
PYTHON_PACKAGE := $(PYTHON_EXTENSION) \
	$(patsubst user/%,$(B)/%,$(shell find user/python/sluice -type f ! -name '*.pyc'))
PACKAGES_python := python3-dev

$(B)/obj/user/python/%: INCLUDES += \
	-isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
$(PYTHON_OBJECTS): | need-python

$(PYTHON_EXTENSION): private LINK := -shared \
	-Wl,-z,nodelete,-Bsymbolic,--version-script=user/python/ext/exports.map
$(PYTHON_EXTENSION): $(PYTHON_OBJECTS) $(B)/libsluice.a
	$(link)

$(B)/python/%: user/python/%
	$(Q)install -D -m 644 $< $@

.PHONY: python
python: $(PYTHON_PACKAGE)
