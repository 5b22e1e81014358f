/* SPDX-License-Identifier: MIT */
/* Reads a trace from a descriptor, in constant memory. */
#ifndef SIM_TRACE_H
#define SIM_TRACE_H

#include "format.h"

struct trace {
	const struct format *format; /* NULL: that of the first record */
	struct dialect dialect;
	unsigned int cores;
	bool instructions; /* pass on instruction fetches too */
	struct sink sink;

	uint64_t line;	       /* how many have been read */
	uint64_t last_message; /* the last of them that was a message of Valgrind's */
	uint64_t records;      /* how many were passed on */
	uint64_t left_out;     /* instruction fetches */
};

/* Returns NULL, or a message for g_free() that names the line and the cause. */
char *trace_read(struct trace *trace, int fd);

#endif
