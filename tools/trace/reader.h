/* SPDX-License-Identifier: MIT */
/* Reads a recording, a round at a time. It trusts nothing in the file. */
#ifndef TRACE_READER_H
#define TRACE_READER_H

#include <stdio.h>

#include "round.h"

/* Returns NULL and sets @problem if @file is no recording that this release can read. */
struct reader *reader_new(FILE *file, const char **problem);
void reader_free(struct reader *reader);
const struct trace_info *reader_info(const struct reader *reader);
/* Returns NULL after the last round. The round is valid until the next call. */
const struct round *reader_next(struct reader *reader);
/* After the last round: NULL if the recording was whole, else how it ended ("is cut off"). */
const char *reader_problem(const struct reader *reader);

#endif
