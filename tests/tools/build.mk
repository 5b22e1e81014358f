# SPDX-License-Identifier: MIT
$(B)/tests/tools/text_test: private LIBS += $(B)/libsluice.a $(COMMON_LIBS)
$(B)/tests/tools/text_test: $$(COMMON)
