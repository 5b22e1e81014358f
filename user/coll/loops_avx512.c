// SPDX-License-Identifier: MIT
#ifdef __x86_64__
#define SLUICE_VECTOR_BYTES 64
#include "shared/reduce_loops.h"
#endif
