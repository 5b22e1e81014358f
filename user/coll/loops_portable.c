// SPDX-License-Identifier: MIT
#define SLUICE_VECTOR_BYTES 16
#include "shared/reduce_loops.h"
