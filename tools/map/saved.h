/* SPDX-License-Identifier: MIT */
/* --results: each job's output in a folder of its own, laid out as GNU parallel does it. */
#ifndef SLUICE_TOOLS_MAP_SAVED_H
#define SLUICE_TOOLS_MAP_SAVED_H

#include <stdint.h>

#include "spool.h"
#include "values.h"

/* Makes the top folder. Like saved_write(), it ends the program if it fails. */
void saved_start(void);
/* The folder for a job, malloc'd. A job that is skipped must ask too, as repeats are counted. */
char *saved_folder(struct values inputs, uint64_t number);
void saved_write(const char *folder, uint64_t number, const struct spool streams[2]);
/* Opens a saved stream to append to it, or returns -1. */
int saved_reopen(const char *folder, int stream);

#endif
