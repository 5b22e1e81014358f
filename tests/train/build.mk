# SPDX-License-Identifier: MIT

PACKAGES_test += liblinear-tools python3-numpy

TRAIN_READER := $(addprefix tools/labs/train/,source.c reader.c libsvm.c csv.c csv_layout.c)

$(B)/obj/tests/train/%: PKGS += glib-2.0
$(B)/tests/train/number_test: private PKGS += glib-2.0
$(B)/tests/train/number_test: private LIBS += -lcsv
$(B)/tests/train/number_test: $(call objects,$(TRAIN_READER))

FUZZ_train_reader := $(TRAIN_READER) tools/labs/train/shard.c
