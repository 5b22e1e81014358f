// SPDX-License-Identifier: MIT
#ifdef __x86_64__
#define SLUICE_VECTOR_BYTES 64
#define GROUP_LOOPS coll_loops_avx512
#include "loops_vector.h"
#endif
