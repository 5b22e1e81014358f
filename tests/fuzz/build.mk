# SPDX-License-Identifier: MIT
#
# tests/fuzz/NAME_fuzz.c is a libFuzzer target. It is linked with the library, and with the sources
# that some build.mk lists in FUZZ_NAME. `make soak-fuzz` builds them all with clang.

FUZZERS := $(patsubst %.c,$(B)/%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_text := tools/common/text.c tools/common/command.c

$(B)/obj/tests/fuzz/%: PKGS += glib-2.0
# glibc's obstack macros align a pointer by adding it to NULL.
$(B)/obj/tools/task/file.o: FLAGS += -fno-sanitize=pointer-overflow
$(FUZZERS): private PKGS += glib-2.0 libprotobuf-c zlib
$(FUZZERS): private LIBS += -lcsv -ljson-c -lunistring
$(FUZZERS): private LINK += -fsanitize=fuzzer
$(FUZZERS): $(B)/tests/fuzz/%_fuzz: $$(call objects,$$(FUZZ_$$*))

.PHONY: fuzzers
fuzzers: $(FUZZERS)
