/* SPDX-License-Identifier: MIT */
/* What a pass over some rows has seen, beside numbers. The master merges its workers' profiles. */
#ifndef TRAIN_PROFILE_H
#define TRAIN_PROFILE_H

#include "values.h"

struct field_profile {
	uint64_t missing;
	uint64_t words; /* cells that are neither numbers nor missing */
	/* Of a field of numbers, its words. Of a text field, the values that the schema lacks. */
	struct values values;
};

struct profile {
	size_t width;
	struct field_profile *fields;
	struct values classes;
	uint64_t unlabelled, first_unlabelled; /* rows with no label, and the line of the first */
};

void profile_init(struct profile *profile, size_t width);
void profile_clear(struct profile *profile);

GBytes *profile_pack(const struct profile *profile);
/* Adds a packed profile of the same width, whose lines count from the one after @lines_before. */
void profile_merge(struct profile *profile, const void *packed, uint64_t lines_before);

#endif
