// SPDX-License-Identifier: MIT
/* A geometry that is accepted can be built. */
#include "labs/sim/geometry.h"

static void check(const struct geometry *geometry, char *error)
{
	uint64_t lines = (uint64_t)geometry->sets * geometry->ways;

	g_assert(error || (lines && lines <= STORE_MAX_LINES && geometry->line_shift < 64));
	g_free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_autofree char *text = g_strndup((const char *)bytes, size) ?: g_strdup("");
	struct geometry cache = {}, tlb = {};

	check(&cache, geometry_parse(&cache, text));
	check(&tlb, geometry_parse_pages(&tlb, text, 4096));
	return 0;
}
