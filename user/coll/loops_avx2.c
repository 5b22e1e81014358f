// SPDX-License-Identifier: MIT
#ifdef __x86_64__
#define SLUICE_VECTOR_BYTES 32
#define GROUP_LOOPS coll_loops_avx2
#include "loops_vector.h"
#endif
