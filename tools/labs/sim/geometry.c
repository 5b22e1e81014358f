// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "common/text.h"
#include "geometry.h"

const char *const policy_names[POLICIES] = {
	[POLICY_LRU] = "lru",
	[POLICY_FIFO] = "fifo",
	[POLICY_RANDOM] = "random",
};

char *geometry_set(struct geometry *geometry, uint64_t size, uint64_t ways, uint64_t line)
{
	uint64_t lines;

	if (!line || line & (line - 1))
		return g_strdup_printf("a line of %" PRIu64 " bytes is not a power of two", line);
	lines = size / line;
	if (!lines || size % line)
		return g_strdup_printf("a size of %" PRIu64
				       " is not one or more whole lines of %" PRIu64 " bytes",
				       size, line);
	if (lines > STORE_MAX_LINES)
		return g_strdup_printf("%" PRIu64 " lines are over the limit of %u", lines,
				       STORE_MAX_LINES);
	ways = ways ?: lines;
	if (lines % ways)
		return g_strdup_printf("%" PRIu64 " lines do not divide into sets of %" PRIu64
				       " ways",
				       lines, ways);
	geometry->sets = lines / ways;
	geometry->ways = ways;
	geometry->line_shift = __builtin_ctzll(line);
	return NULL;
}

static bool apply_word(struct geometry *geometry, const char *word)
{
	for (enum policy policy = 0; policy < POLICIES; policy++) {
		if (g_str_equal(word, policy_names[policy])) {
			geometry->policy = policy;
			return true;
		}
	}
	if (g_str_equal(word, "back") || g_str_equal(word, "through"))
		geometry->write_through = *word == 't';
	else if (g_str_equal(word, "allocate") || g_str_equal(word, "around"))
		geometry->write_around = g_str_equal(word, "around");
	else
		return false;
	return true;
}

static char *parse_ways(const char *text, uint64_t *ways)
{
	*ways = 0;
	if (g_str_equal(text, "full") || (!parse_size(text, ways) && *ways))
		return NULL;
	return g_strdup_printf("the ways, '%s', are not a number above 0 or 'full'", text);
}

char *geometry_parse(struct geometry *geometry, const char *text)
{
	g_auto(GStrv) fields = g_strsplit(text, ":", 0);
	uint64_t size, ways, line;
	char *error;

	if (g_strv_length(fields) < 3)
		return g_strdup("expected SIZE:WAYS:LINE, such as 48k:12:64");
	if (parse_size(fields[0], &size))
		return g_strdup_printf("the size, '%s', is not one such as 4096 or 48k", fields[0]);
	if (parse_size(fields[2], &line))
		return g_strdup_printf("the line, '%s', is not a size such as 64", fields[2]);
	for (char **word = fields + 3; *word; word++)
		if (!apply_word(geometry, *word))
			return g_strdup_printf(
				"'%s' is not lru, fifo, random, back, through, allocate or around",
				*word);
	error = parse_ways(fields[1], &ways);
	return error ?: geometry_set(geometry, size, ways, line);
}

char *geometry_parse_pages(struct geometry *geometry, const char *text, uint64_t page)
{
	g_auto(GStrv) fields = g_strsplit(text, ":", 2);
	uint64_t entries, ways;
	char *error;

	if (!fields[0] || parse_size(fields[0], &entries) || !entries || entries > STORE_MAX_LINES)
		return g_strdup_printf("expected from 1 to %u entries", STORE_MAX_LINES);
	error = parse_ways(fields[1] ?: "full", &ways);
	if (!error && ways && entries % ways)
		return g_strdup("the entries do not divide into sets of that many ways");
	return error ?: geometry_set(geometry, entries * page, ways, page);
}
