/* SPDX-License-Identifier: MIT */
/* The packets that only Perfetto reads: threads' names, tasks' slices and flows, and counters. */
#ifndef TRACE_TRACKS_H
#define TRACE_TRACKS_H

#include <stdio.h>

#include "round.h"

struct tracks *tracks_new(FILE *file, const struct trace_info *info);
void tracks_free(struct tracks *tracks);
void tracks_note(struct tracks *tracks, const struct note *note);
void tracks_count(struct tracks *tracks, uint32_t tid, const uint64_t *counts, uint64_t time);
void tracks_exit(struct tracks *tracks, uint32_t tid, uint64_t time);
/* Valid UTF-8, and kept until the next note or the end of the round. */
const char *tracks_thread_name(struct tracks *tracks, uint32_t tid);
void tracks_end_round(struct tracks *tracks, bool last);

#endif
