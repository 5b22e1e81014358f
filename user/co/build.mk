# SPDX-License-Identifier: MIT

# A shadow stack would fault at the first switch. Without the mark, no program gets one.
$(B)/obj/user/co/context_%: FLAGS += -fcf-protection=none

# To ThreadSanitizer its functions would begin in one fiber and return in another.
$(B)/obj/user/co/checker.%: FLAGS += -fno-sanitize=thread
