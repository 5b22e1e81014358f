/* SPDX-License-Identifier: MIT */
/*
 * A kill or a full disk can stop the master in the middle of a job's output. If standard output is
 * a file, a note beside the job log says where that output began, and --resume takes it back.
 */
#ifndef SLUICE_TOOLS_MAP_UNDO_H
#define SLUICE_TOOLS_MAP_UNDO_H

#include <stdbool.h>
#include <stdint.h>

/* Call it once the job log at @log_path, a regular file, is locked. */
void undo_start(const char *log_path, bool resume);
/* Around the printing of up to @size bytes. Without undo_start() they do nothing. */
void undo_begin(uint64_t size);
void undo_commit(void);
void undo_finish(void);

#endif
