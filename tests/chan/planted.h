/* SPDX-License-Identifier: MIT */
/* What planted.sed's edits of the ring call. */
#include <stdlib.h>
#include <string.h>

static inline int planted(const char *fault)
{
	return !strcmp(getenv("PLANTED_FAULT") ?: "", fault);
}
