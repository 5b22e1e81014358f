// SPDX-License-Identifier: MIT
/* The options for reading a table, and the guesses that they can overrule. */
#include "common/command.h"
#include "csv.h"

enum {
	OPTION_LABEL = 0x200,
	OPTION_IGNORE,
	OPTION_TEXT,
	OPTION_MISSING,
	OPTION_HEADER,
	OPTION_NO_HEADER,
	OPTION_DECIMAL_COMMA,
	OPTION_DECIMAL_POINT,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Tables (a COLUMN is a name, or a number from 1):", 2 },
	{ "label", OPTION_LABEL, "COLUMN", 0, "what to predict (default: an announced guess)", 0 },
	{ "ignore", OPTION_IGNORE, "COLUMN,...", 0, "leave these out", 0 },
	{ "text", OPTION_TEXT, "COLUMN,...", 0,
	  "when training, give these a feature for each value, even if they look like numbers or "
	  "names",
	  0 },
	{ "missing", OPTION_MISSING, "WORD", 0,
	  "take WORD for a missing value, as well as NA, ? and the like; may be repeated", 0 },
	{ "header", OPTION_HEADER, NULL, 0, "the first full line names the columns", 0 },
	{ "no-header", OPTION_NO_HEADER, NULL, 0, "it is data", 0 },
	{ "decimal-comma", OPTION_DECIMAL_COMMA, NULL, 0, "read 1,234 as 1.234", 0 },
	{ "decimal-point", OPTION_DECIMAL_POINT, NULL, 0, "read 1.234 as it stands", 0 },
	{},
};

static void append(char *list, size_t size, const char *item, const char *end)
{
	if (g_strlcat(list, item, size) >= size || g_strlcat(list, end, size) >= size)
		die(EXIT_USAGE, "'%.40s': the values of its option may take at most %zu bytes",
		    item, size - 1);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct csv_options *csv = state->input;

	switch (key) {
	case OPTION_LABEL:
		csv->label[0] = 0;
		append(csv->label, sizeof(csv->label), arg, "");
		break;
	case OPTION_IGNORE:
		append(csv->ignore, sizeof(csv->ignore), arg, "\n");
		break;
	case OPTION_TEXT:
		append(csv->text, sizeof(csv->text), arg, "\n");
		break;
	case OPTION_MISSING:
		append(csv->missing, sizeof(csv->missing), arg, "\n");
		break;
	case OPTION_HEADER:
	case OPTION_NO_HEADER:
		csv->header = key == OPTION_HEADER ? HEADER_PRESENT : HEADER_ABSENT;
		break;
	case OPTION_DECIMAL_COMMA:
	case OPTION_DECIMAL_POINT:
		csv->point = key == OPTION_DECIMAL_COMMA ? ',' : '.';
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp csv_argp = { .options = options, .parser = parse_option };

void csv_announce(const struct csv_layout *csv, const char *file)
{
	if (csv->titles == 1)
		complain("%s: the line '%s' is taken for a title or for units, not for data", file,
			 csv->last_title);
	else if (csv->titles)
		complain("%s: %zu lines, down to '%s', are taken for titles or units, not for data",
			 file, csv->titles, csv->last_title);
	if (csv->header_guessed)
		complain(
			"%s: the row that starts '%.20s', '%.20s' is taken as the header; if it is "
			"data, give --no-header",
			file, csv->names[0], csv->names[1] ?: "");
}
