/* SPDX-License-Identifier: MIT */
/* A line of the job log. docs/map.md gives the format. */
#ifndef SLUICE_TOOLS_MAP_RECORD_H
#define SLUICE_TOOLS_MAP_RECORD_H

#include "worker.h"

/* GNU parallel's columns, and one more, whose name has the version. */
#define GNU_COLUMNS "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"
#define RECORD_HEADER GNU_COLUMNS "\tInput(v1)"

struct record {
	uint64_t number;
	const char *command;
	struct values inputs;
	/* Only written */
	const struct outcome *outcome;
	size_t sent, received; /* bytes of standard input and output */
};

/* Adds the line to @to, with its newline. */
void record_format(struct buffer *to, const struct record *record);
/* Whether @line records a success. If so, @out points into @line and @room. */
bool record_parse(char *line, struct buffer *room, struct record *out);

#endif
