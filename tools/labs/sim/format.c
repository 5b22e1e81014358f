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

static const char *read_address(struct dialect *dialect, const char **at, struct access *access)
{
	const char *start = *at;
	size_t length;

	if (!read_number(at, dialect->radix ?: 16, &access->address) || g_ascii_isalnum(**at))
		return dialect->radix == 10 ?
			       "the address is not a decimal number of up to 64 bits" :
			       "the address is not a hexadecimal number of up to 64 bits";
	length = *at - start;
	dialect->hex_seen = dialect->hex_seen || strspn(start, "0123456789") < length;
	dialect->radix_matters |= access->address > 9;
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

static const char *parse_lackey(struct dialect *dialect, const char *at, struct access *access)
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
	error = read_address(dialect, &at, access);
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
static const char *parse_din(struct dialect *dialect, const char *at, struct access *access)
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
	error = read_address(dialect, &at, access);
	if (!error && ends_field(at) && extended && !ends_line(at))
		error = read_size(&at, dialect->radix ?: 16, access);
	if (error)
		return error;
	return ends_field(at) ? NULL : "fields must be separated by blanks";
}

/* Pin's pinatrace: "INSTRUCTION: R ADDRESS". One version of it adds a size and the value. */
static const char *parse_pin(struct dialect *dialect, const char *at, struct access *access)
{
	static const uint8_t kinds[] = { ACCESS_READ, ACCESS_WRITE };
	const char *error;
	uint64_t instruction;

	if (!read_number(&at, 16, &instruction) || *at++ != ':')
		return "an instruction's address and a colon must come first";
	skip_blanks(&at);
	access->kind = read_kind(&at, "rw", kinds);
	if (!access->kind)
		return "the operation is not R or W";
	access->size = 4;
	error = read_address(dialect, &at, access);
	if (!error && !ends_line(at))
		error = read_size(&at, 10, access);
	return error;
}

/* "l ADDRESS" or "s ADDRESS". Courses differ in what a third field means, so it is a comment. */
static const char *parse_course(struct dialect *dialect, const char *at, struct access *access)
{
	static const uint8_t kinds[] = { ACCESS_READ, ACCESS_WRITE };
	const char *error;

	access->kind = read_kind(&at, "ls", kinds);
	if (!access->kind)
		return "the operation is not l or s";
	access->size = 4;
	error = read_address(dialect, &at, access);
	return error ?: ends_field(at) ? NULL : "fields must be separated by blanks";
}

/* FNV-1a, with the high bits folded into the low ones that choose a set. */
static uint64_t hash_word(const char *word)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *word; word++)
		hash = (hash ^ (uint8_t)*word) * 0x100000001b3;
	return hash ^ hash >> 32;
}

const char *parse_key(struct dialect *dialect, const char *line, struct access *access)
{
	const char *at = line;

	access->kind = ACCESS_READ;
	access->size = 1;
	if (read_number(&at, dialect->radix ?: 10, &access->address) && ends_line(at))
		return NULL;
	if (!dialect->words_allowed)
		return "a key is a number of up to 64 bits, decimal without 0x or --radix 16; "
		       "words need lines of one byte, as in --cache 1000:full:1";
	access->address = hash_word(line);
	dialect->words++;
	return NULL;
}

const struct format formats[FORMATS] = {
	[FORMAT_LACKEY] = { "lackey", " L 7ff000398,8", 16, false, parse_lackey, scan_lackey },
	[FORMAT_DIN] = { "din", "0 7ff000398", 16, true, parse_din, scan_din },
	[FORMAT_KEYS] = { "keys", "42932745", 10, false, parse_key, scan_keys },
	[FORMAT_PIN] = { "pin", "0x401000: W 0x7ffc0008", 16, true, parse_pin, NULL },
	[FORMAT_COURSE] = { "course", "l 0x1fffff80", 16, true, parse_course, NULL },
	[FORMAT_CSV] = { "csv", "time,key", 10, false, parse_csv, NULL },
};

/* Any line could be a word or a row of a table, so those two come last. */
const struct format *format_guess(const struct dialect *dialect, const char *line)
{
	struct dialect scratch = { .radix = dialect->radix };
	struct access access;

	if (dialect->key)
		return &formats[FORMAT_CSV];
	for (size_t i = 0; i < FORMAT_CSV; i++)
		if (!formats[i].parse(&scratch, line, &access))
			return &formats[i];
	if (!strpbrk(line, BLANKS ",;|"))
		return &formats[FORMAT_KEYS];
	/* Not a damaged record such as "L 10,x". */
	return strpbrk(line, "\t,;|") && !strchr(BLANKS, line[1]) ? &formats[FORMAT_CSV] : NULL;
}
