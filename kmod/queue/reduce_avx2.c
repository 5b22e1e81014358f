// SPDX-License-Identifier: GPL-2.0-only
#ifdef CONFIG_X86
#define SLUICE_VECTOR_BYTES 32
#include "shared/reduce_loops.h"
#endif
