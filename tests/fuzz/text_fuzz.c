// SPDX-License-Identifier: MIT
/* A quantity that is accepted is in range, and text that is made printable is safe and stays so. */
#include <glib.h>

#include "common/text.h"

static void check_printable(const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autofree char *again = text_printable(printable);
	g_autofree char *valid = text_valid(text);

	g_assert(g_utf8_validate(valid, -1, NULL) && g_utf8_validate(printable, -1, NULL));
	g_assert(g_utf8_validate(text, -1, NULL) == g_str_equal(text, valid));
	g_assert(g_str_equal(printable, again));
	for (const char *at = printable; *at; at = g_utf8_next_char(at))
		g_assert(!g_unichar_iscntrl(g_utf8_get_char(at)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_autofree char *text = g_strndup((const char *)bytes, size) ?: g_strdup("");
	uint64_t count, exact;
	int64_t ns;

	check_printable(text);
	if (!parse_size(text, &count)) {
		g_assert(count <= INT64_MAX);
		/* Every whole number that a double can hold is read exactly. */
		if (g_ascii_string_to_unsigned(text, 10, 0, 1ULL << 53, &exact, NULL))
			g_assert(count == exact);
	}
	if (!parse_time(text, &ns))
		g_assert(ns >= 0);
	return 0;
}
