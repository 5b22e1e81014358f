# SPDX-License-Identifier: MIT

BENCH_train := $(B)/tests/bench/train/generate $(B)/tests/bench/train/objective
PACKAGES_bench-train := liblinear-tools time

$(B)/obj/tests/bench/train/%: PKGS += glib-2.0
$(B)/tests/bench/train/objective: private PKGS += glib-2.0
$(B)/tests/bench/train/objective: private LIBS += $(TRAIN_LIBS)
$(B)/tests/bench/train/objective: $$(call objects,$$(TRAIN_READER))
