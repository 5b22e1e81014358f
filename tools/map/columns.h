/* SPDX-License-Identifier: MIT */
/* From a line of text to the values of an input: one, or with --colsep one for each column. */
#ifndef SLUICE_TOOLS_MAP_COLUMNS_H
#define SLUICE_TOOLS_MAP_COLUMNS_H

#include "values.h"

/* Whether the options leave this line out, as being empty. */
bool columns_skip(const char *text);
void columns_add(struct buffer *to, const char *text);
/* NULL, or the malloc'd end of a sentence that says which column the command would miss. */
char *columns_check(struct values input);

#endif
