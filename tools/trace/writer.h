/* SPDX-License-Identifier: MIT */
/* Writes a recording. It remembers only the threads and tasks that are alive. */
#ifndef TRACE_WRITER_H
#define TRACE_WRITER_H

#include <stdio.h>

#include "round.h"

struct writer *writer_new(FILE *file, const struct trace_info *info);
void writer_free(struct writer *writer);
/* Flushes the file, so that all up to here survives the recorder. Returns 0 or -errno. */
int writer_add(struct writer *writer, const struct round *round, bool last);

#endif
