/* SPDX-License-Identifier: MIT */
/* What notes mean, for the report, the flight recorder and Perfetto's tracks alike. */
#ifndef TRACE_NOTES_H
#define TRACE_NOTES_H

#include "round.h"

/* How far a stall stands out from the waits that are usual for its thread. */
enum severity {
	SEVERITY_USUAL,
	SEVERITY_LONG_IDLE, /* far longer than usual, but where the thread spends most of its time */
	SEVERITY_UNUSUAL,
	SEVERITY_CONTENDED, /* for a lock, a device, a CPU or a rank: no thread waits so by choice */
};

/* @flags are those of NOTE_STALL. */
enum severity stall_severity(unsigned int flags, uint64_t length,
			     const struct wait_history *history);
/* The mean of the earlier waits, or 0. */
uint64_t usual_wait(const struct wait_history *history);

struct frame_names {
	const char *function, *object, *line; /* any may be empty */
};

/* Splits the text of a NOTE_FRAME in place. */
struct frame_names frame_names_split(char *text);
/* Such as "main (svc.c:12)", malloc'd. */
char *frame_describe(const struct frame_names *names);
/* The name that the report gives to the site of a NOTE_SITE, malloc'd. */
char *site_note_name(const struct note *note);
/* Such as "in pipe_read", malloc'd. */
char *site_phrase(enum site_kind kind, const char *name);
/* What a wait at a channel, future or collective is for; else NULL. */
const char *site_awaits(enum site_kind kind);

#endif
