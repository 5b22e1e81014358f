// SPDX-License-Identifier: MIT
/* Whatever the bytes, a trace's fast path agrees with its grammar. */
#include "cache/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_free(read_trace(bytes, size, NULL));
	for (int i = 0; i < FORMATS; i++)
		g_assert(paths_agree(bytes, size, &formats[i]));
	return 0;
}
