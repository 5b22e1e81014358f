// SPDX-License-Identifier: MIT
#define SLUICE_VECTOR_BYTES 16
#define GROUP_LOOPS coll_loops_portable
#include "loops_vector.h"
