# SPDX-License-Identifier: MIT

$(B)/obj/tests/pool/%: FLAGS += -Wno-missing-field-initializers
