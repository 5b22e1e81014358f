// SPDX-License-Identifier: MIT
/* The full grammar of each trace format. */
#include <errno.h>
#include <glib.h>
#include <string.h>

#include "format.h"

#define BLANKS " \t"

static bool skip_blanks(const char **at)
{
	size_t count = strspn(*at, BLANKS);

	*at += count;
	return count;
}

static bool ends_field(const char *at)
{
	return !*at || strchr(BLANKS, *at);
}

static bool ends_line(const char *at)
{
	skip_blanks(&at);
	return !*at || *at == '#';
}

/* "0x" makes any number hexadecimal. */
static bool read_number(const char **at, unsigned int base, uint64_t *value)
{
	char *end;

	if (!g_ascii_isxdigit(**at))
		return false;
	errno = 0;
	*value = g_ascii_strtoull(*at, &end, g_ascii_strncasecmp(*at, "0x", 2) ? base : 16);
	if (errno || end == *at)
		return false;
	*at = end;
	return true;
}

static const char *read_address(const char **at, struct access *access)
{
	if (!read_number(at, 16, &access->address) || g_ascii_isalnum(**at))
		return "the address is not a hexadecimal number of up to 64 bits";
	return NULL;
}

static const char *read_size(const char **at, unsigned int base, struct access *access)
{
	uint64_t size;

	skip_blanks(at);
	if (!read_number(at, base, &size) || size > MAX_ACCESS_SIZE)
		return "the size is not a number up to " G_STRINGIFY(MAX_ACCESS_SIZE);
	access->size = size;
	return NULL;
}

/* Reads a one-letter field, and returns the kind at that letter's place in @labels, or 0. */
static uint8_t read_kind(const char **at, const char *labels, const uint8_t *kinds)
{
	const char *label = **at ? strchr(labels, g_ascii_tolower(**at)) : NULL;

	if (!label || !ends_field(*at + 1))
		return 0;
	++*at;
	skip_blanks(at);
	return kinds[label - labels];
}

static const char *parse_lackey(const char *at, struct access *access)
{
	static const uint8_t kinds[] = { ACCESS_READ, ACCESS_WRITE, ACCESS_MODIFY, ACCESS_FETCH };
	const char *error;
	uint64_t core;

	if (g_ascii_isdigit(*at)) {
		if (!read_number(&at, 10, &core) || core >= MAX_CORES || !skip_blanks(&at))
			return "the core is not a number under " G_STRINGIFY(MAX_CORES);
		access->core = core;
	}
	access->kind = read_kind(&at, "lsmi", kinds);
	if (!access->kind)
		return "the operation is not L, S, M or I";
	error = read_address(&at, access);
	if (error)
		return error;
	skip_blanks(&at);
	if (*at++ != ',')
		return "a comma and a size must follow the address";
	error = read_size(&at, 10, access);
	if (error)
		return error;
	return ends_line(at) ? NULL : "there is more after the size";
}

/* Dinero III's "LABEL ADDRESS" and Dinero IV's "LETTER ADDRESS SIZE". The rest is a comment. */
static const char *parse_din(const char *at, struct access *access)
{
	static const uint8_t kinds[] = { ACCESS_READ, ACCESS_WRITE, ACCESS_FETCH, ACCESS_READ };
	bool extended = g_ascii_isalpha(*at);
	const char *error;

	if (read_kind(&at, "45cv", kinds))
		return "flush, copy-back and invalidate records are not simulated";
	access->kind = read_kind(&at, extended ? "rwim" : "0123", kinds);
	if (!access->kind)
		return "the label is not 0 to 3, r, w, i or m";
	access->size = 4;
	error = read_address(&at, access);
	if (!error && ends_field(at) && extended && !ends_line(at))
		error = read_size(&at, 16, access);
	if (error)
		return error;
	return ends_field(at) ? NULL : "fields must be separated by blanks";
}

static const char *parse_key(const char *at, struct access *access)
{
	access->kind = ACCESS_READ;
	access->size = 1;
	if (!read_number(&at, 10, &access->address) || !ends_line(at))
		return "a key is one number of up to 64 bits, decimal unless it starts with 0x";
	return NULL;
}

const struct format formats[FORMATS] = {
	{ "lackey", " L 7ff000398,8", parse_lackey, scan_lackey },
	{ "din", "0 7ff000398", parse_din, scan_din },
	{ "keys", "42932745", parse_key, scan_keys },
};
