// SPDX-License-Identifier: MIT
/* Whatever the bytes, no format's parser crashes, and a fast path agrees with its grammar. */
#include "cache/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_free(read_trace(bytes, size, NULL));
	for (int i = 0; i < FORMATS; i++) {
		struct dialect other = { 10, .words_allowed = true, .key = size % 2 ? "2" : "k" };

		g_assert(!formats[i].scan || paths_agree(bytes, size, &formats[i]));
		g_free(read_as(bytes, size, &formats[i], other));
	}
	return 0;
}
