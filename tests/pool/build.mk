# SPDX-License-Identifier: MIT

$(B)/obj/tests/pool/%: FLAGS += -Wno-missing-field-initializers
$(B)/obj/tests/pool/openmp_test.o: FLAGS += -fopenmp
$(B)/tests/pool/openmp_test: private LIBS += -fopenmp
$(B)/tests/pool/memory_test: private LIBS += -Wl,--wrap=malloc,--wrap=calloc
