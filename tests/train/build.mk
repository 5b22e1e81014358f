# SPDX-License-Identifier: MIT

PACKAGES_test += liblinear-tools python3-numpy

$(B)/obj/tests/train/%: PKGS += glib-2.0
$(B)/tests/train/number_test: private PKGS += glib-2.0
$(B)/tests/train/number_test: private LIBS += $(TRAIN_LIBS)
$(B)/tests/train/number_test: $$(call objects,$$(TRAIN_READER))

FUZZ_train_reader = $(TRAIN_READER) tools/labs/train/shard.c
FUZZ_train_model = $(TRAIN_READER)
$(B)/tests/fuzz/train_%: private LIBS += $(TRAIN_LIBS)
