// SPDX-License-Identifier: MIT
#define SLUICE_VECTOR_BYTES 16
#include "uapi/reduce_loops.h"
