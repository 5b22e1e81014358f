/* SPDX-License-Identifier: MIT */
/* Stalls for Perfetto: a slice with both stacks, and the function that the thread was blocked in. */
#ifndef TRACE_STALL_TRACKS_H
#define TRACE_STALL_TRACKS_H

#include <stdio.h>

#include "round.h"

/* A thread's latest stall, which is held back until no more can be added to it. */
struct pending_stall {
	uint64_t start, end;		   /* @end is 0 if there is none */
	uint64_t site, stack, waker_stack; /* as interned in the file */
	uint32_t cpu;
};

struct stall_tracks *stall_tracks_new(FILE *file);
void stall_tracks_free(struct stall_tracks *tracks);
/* Takes a NOTE_SITE or a NOTE_FRAME. */
void stall_tracks_define(struct stall_tracks *tracks, const struct note *note);
/* Adds a NOTE_STALL or a NOTE_STACK to @stall. */
void stall_tracks_note(struct stall_tracks *tracks, struct pending_stall *stall,
		       const struct note *note);
void stall_tracks_write(struct stall_tracks *tracks, const struct pending_stall *stall,
			uint32_t tid, uint64_t track);

#endif
