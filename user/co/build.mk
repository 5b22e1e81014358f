# SPDX-License-Identifier: MIT

# A shadow stack would fault at the first switch. Without the mark, no program gets one.
$(B)/obj/user/co/context_%: FLAGS += -fcf-protection=none
