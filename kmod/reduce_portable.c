// SPDX-License-Identifier: GPL-2.0-only
#define SLUICE_VECTOR_BYTES 16
#include "uapi/reduce_loops.h"
