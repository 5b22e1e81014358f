// SPDX-License-Identifier: MIT
/* Any line under --colsep: there is a column for each separator and one more, and none has one. */
#include <assert.h>

#include "map/columns.h"
#include "map/map.h"

struct map_options map_options;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *line = strndup((const char *)bytes, size);
	struct buffer columns = {};
	static regex_t separator;
	size_t expected = 1;

	if (!map_options.column_separator)
		assert(!regcomp(&separator, "[,;]", REG_EXTENDED));
	map_options.column_separator = &separator;
	for (const char *at = line; *at; at++)
		expected += *at == ',' || *at == ';';
	columns_add(&columns, line);
	assert(values_count(values_of(&columns)) == expected);
	assert(!memchr(columns.bytes, ',', columns.size));
	buffer_free(&columns);
	free(line);
	return 0;
}
