/* SPDX-License-Identifier: MIT */
/* The options --type and --op of a reduction. */
#ifndef SLUICE_TOOLS_ELEMENT_H
#define SLUICE_TOOLS_ELEMENT_H

#include <sluice.h>

#include "text.h"

static inline enum sluice_type option_type(const char *text)
{
	const char *names[SLUICE_NR_TYPES];

	for (unsigned int type = 0; type < SLUICE_NR_TYPES; type++)
		names[type] = sluice_type_name(type);
	return option_choice("--type", text, names);
}

/* Only the operations that kernel tasks have too. */
static inline enum sluice_op option_op(const char *text)
{
	const char *names[SLUICE_XOR + 1];

	for (unsigned int op = 0; op <= SLUICE_XOR; op++)
		names[op] = sluice_op_name(op);
	return option_choice("--op", text, names);
}

#endif
