# SPDX-License-Identifier: MIT

PACKAGES_build += libcsv-dev libarchive-dev

# What reads rows and models, which `sluice predict` and the tests use too.
TRAIN_READER := $(addprefix tools/labs/train/,source.c reader.c libsvm.c csv.c csv_layout.c \
	csv_columns.c schema.c values.c profile.c model.c)
# The shared libarchive loads libxml2 and ICU, which takes a third of a small job's time.
STATIC_ARCHIVE := -l:libarchive.a -lz -lbz2 -llzma -l:libzstd.so.1
links_static_archive = $(shell echo 'int main(void) { return 0; }' | $(CC) $(LDFLAGS) -xc - \
	-o /dev/null $(STATIC_ARCHIVE) 2>/dev/null && echo yes)
TRAIN_LIBS = -lcsv -ljson-c $(if $(and $(STATIC),$(links_static_archive)),$(STATIC_ARCHIVE),-larchive)

# Fusing a multiply and an add only where the CPU can would let the workers' weights drift apart.
$(B)/obj/tools/labs/train/%: FLAGS += -O3 -ffp-contract=off -fno-math-errno
$(B)/libexec/sluice-train $(B)/libexec/sluice-predict: private LIBS += $(TRAIN_LIBS)
$(B)/libexec/sluice-predict: $(call objects,$(TRAIN_READER) tools/labs/train/csv_options.c \
	tools/labs/train/label.c)
