// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

#include "command.h"
#include "text.h"

struct unit {
	const char *name;
	double scale;
};

/* Each table rises, and ends with an empty row. */
static const struct unit sizes[] = {
	{ "B", 1 }, { "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "TiB", 0x1p40 }, {},
};

static const struct unit times[] = {
	{ "ns", 1 },	 { "us", 1e3 },	  { "ms", 1e6 },    { "s", 1e9 },
	{ "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 }, {},
};

static bool is_control(ucs4_t c)
{
	/* Direction overrides reorder what follows them, and XML has no U+FFFE or U+FFFF. */
	return uc_is_cntrl(c) || uc_is_property_bidi_control(c) || c == 0xfffe || c == 0xffff;
}

/* How much printable ASCII @bytes start with. That is most text, and needs no look-up. */
static size_t plain_length(const char *bytes)
{
	size_t length = 0;

	while (bytes[length] >= ' ' && bytes[length] <= '~')
		length++;
	return length;
}

static char *escape(const char *bytes, bool controls)
{
	size_t plain = plain_length(bytes), left = strlen(bytes + plain);
	char *text = must(malloc(plain + 4 * left + 1)), *end = mempcpy(text, bytes, plain);

	bytes += plain;
	while (left) {
		ucs4_t c;
		int length = u8_mbtoucr(&c, (const uint8_t *)bytes, left);

		if (length < 0 || (controls && is_control(c))) {
			length = 1;
			end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
		} else {
			end = mempcpy(end, bytes, length);
		}
		bytes += length;
		left -= length;
	}
	*end = '\0';
	return text;
}

char *text_valid(const char *bytes)
{
	return escape(bytes, false);
}

char *text_printable(const char *bytes)
{
	return escape(bytes, true);
}

int text_width(const char *printable)
{
	size_t plain = plain_length(printable);

	return (int)plain +
	       (printable[plain] ? u8_strwidth((const uint8_t *)printable + plain, "UTF-8") : 0);
}

size_t text_count(const char *bytes, size_t size, char byte)
{
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += bytes[i] == byte;
	return count;
}

/* Reads a number that is not negative, and returns what follows it; NULL if there is none. */
static const char *read_amount(const char *text, double *amount)
{
	char *end;

	if (!isdigit((unsigned char)text[*text == '.']))
		return NULL;
	*amount = strtod(text, &end);
	return end + (*end == ' ');
}

static bool names_size(const char *suffix, const char *unit)
{
	if (toupper((unsigned char)*suffix) != *unit)
		return false;
	return !suffix[1] || !strcasecmp(suffix, unit) || (unit[1] && !strcasecmp(suffix + 1, "B"));
}

int parse_size(const char *text, uint64_t *bytes)
{
	const struct unit *unit = sizes;
	double amount;
	const char *suffix = read_amount(text, &amount);

	if (!suffix)
		return -EINVAL;
	while (*suffix && !names_size(suffix, unit->name))
		if (!(++unit)->name)
			return -EINVAL;
	if (unit == sizes && amount != floor(amount))
		return -EINVAL;
	amount *= unit->scale;
	if (amount >= 0x1p63)
		return -ERANGE;
	*bytes = llround(amount);
	return 0;
}

int parse_time(const char *text, int64_t *ns)
{
	const struct unit *unit = times;
	double amount;
	const char *suffix = read_amount(text, &amount);

	if (!suffix)
		return -EINVAL;
	if (!*suffix)
		suffix = "s";
	else if (!strcmp(suffix, "m"))
		suffix = "min";
	while (strcmp(suffix, unit->name))
		if (!(++unit)->name)
			return -EINVAL;
	amount *= unit->scale;
	if (amount >= 0x1p62)
		return -ERANGE;
	*ns = llround(amount);
	return 0;
}

uint64_t option_size(const char *name, const char *text, uint64_t min, uint64_t max)
{
	uint64_t bytes;
	int error = parse_size(text, &bytes);

	if (error == -EINVAL)
		die(EXIT_USAGE, "%s: '%s' is not a size, such as 4096, 4k or 2MiB", name, text);
	if (error || bytes < min || bytes > max)
		die(EXIT_USAGE, "%s: %s is not between %s and %s", name, text,
		    format_size(min).text, format_size(max).text);
	return bytes;
}

int64_t option_time(const char *name, const char *text)
{
	int64_t ns;
	int error = parse_time(text, &ns);

	if (error == -EINVAL)
		die(EXIT_USAGE, "%s: '%s' is not a time, such as 0.5, 500ms or 2m", name, text);
	if (error)
		die(EXIT_USAGE, "%s: %s is over a century", name, text);
	return ns;
}

int64_t option_integer(const char *name, const char *text, int64_t min, int64_t max)
{
	int64_t value;
	char *end;

	errno = 0;
	value = strtoll(text, &end, 10);
	if (end == text || *end)
		die(EXIT_USAGE, "%s: '%s' is not a whole number", name, text);
	if (errno || value < min || value > max)
		die(EXIT_USAGE, "%s: %s is not between %" PRId64 " and %" PRId64, name, text, min,
		    max);
	return value;
}

double option_real(const char *name, const char *text, double min, double max)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !isfinite(value))
		die(EXIT_USAGE, "%s: '%s' is not a number", name, text);
	if (value < min || value > max)
		die(EXIT_USAGE, "%s: %s is not between %g and %g", name, text, min, max);
	return value;
}

size_t option_choice_of(const char *name, const char *text, const void *table, size_t count,
			size_t row_size)
{
	char *choices = NULL;

	for (size_t i = 0; i < count; i++) {
		const char *choice = *(const char *const *)((const char *)table + i * row_size);
		char *before = choices;

		if (!choice)
			continue;
		if (!strcmp(text, choice)) {
			free(choices);
			return i;
		}
		choices = must_format("%s%s%s", before ?: "", before ? ", " : "", choice);
		free(before);
	}
	die(EXIT_USAGE, "%s: '%s' is not one of %s", name, text, choices);
}

/* Three digits, in the largest unit that leaves at least 1. */
static struct figure format_in(const struct unit *unit, double amount)
{
	struct figure figure;

	while (unit[1].name && fabs(amount) >= unit[1].scale * 0.9995)
		unit++;
	amount /= unit->scale;
	snprintf(figure.text, sizeof(figure.text), fabs(amount) < 999.5 ? "%.3g %s" : "%.0f %s",
		 amount, unit->name);
	return figure;
}

struct figure format_size(double bytes)
{
	return format_in(sizes, bytes);
}

struct figure format_time(double seconds)
{
	return seconds ? format_in(times, seconds * 1e9) : (struct figure){ "0" };
}
