/* SPDX-License-Identifier: MIT */
/* Writes a job's output to our own standard output or error. A failure ends the program. */
#ifndef SLUICE_TOOLS_MAP_PRINTER_H
#define SLUICE_TOOLS_MAP_PRINTER_H

#include "values.h"

struct printer {
	int fd;
	char *tag; /* starts each line, with a tab; or NULL */
	/* Each write is of whole lines, and small enough for a pipe to take all of it or none. */
	bool whole_lines;
	char last;	       /* the latest byte that it was given */
	struct buffer pending; /* an unfinished line */
};

/* With --tag, the tag is made of the @inputs. */
void printer_open(struct printer *printer, int fd, struct values inputs, bool whole_lines);
void printer_write(struct printer *printer, const char *bytes, size_t size);
void printer_close(struct printer *printer);

/* An input is the user's text, and not orders for a terminal. The result is malloc'd. */
char *text_safe_for(int fd, const char *text);
bool is_terminal(int fd);

/* Returns 0 or a negative errno. */
int write_all(int fd, const char *bytes, size_t size);
/* Ends the program quietly for EPIPE, and otherwise with the cause. */
_Noreturn void output_failed(int error);

#endif
