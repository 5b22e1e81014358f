# SPDX-License-Identifier: MIT

# checkpatch takes every macro for an expression or a statement, and these define functions.
$(B)/obj/user/coll/ops.%.style $(B)/obj/user/coll/loops_vector.%.style: checkpatch += \
	--ignore COMPLEX_MACRO
