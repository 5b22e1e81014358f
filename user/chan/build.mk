# SPDX-License-Identifier: MIT
# A notify swaps 16 bytes at once.
$(B)/obj/user/chan/cond.%: FLAGS += $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-mcx16)
