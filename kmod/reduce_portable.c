// SPDX-License-Identifier: GPL-2.0-only
#ifdef CONFIG_X86
#pragma GCC target("sse2")
#endif
#define SLUICE_VECTOR_BYTES 16
#include "uapi/reduce_loops.h"
