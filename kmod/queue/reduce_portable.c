// SPDX-License-Identifier: GPL-2.0-only
#define SLUICE_VECTOR_BYTES 16
#include "shared/reduce_loops.h"
