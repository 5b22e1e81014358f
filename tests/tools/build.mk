# SPDX-License-Identifier: MIT
$(B)/tests/tools/text_test: private LIBS += $(COMMON_LIBS)
$(B)/tests/tools/text_test: $$(COMMON)
