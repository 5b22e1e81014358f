/* SPDX-License-Identifier: MIT */
/* Where a trace comes from. Each ends the program if the trace is bad. */
#ifndef SIM_SOURCE_H
#define SIM_SOURCE_H

#include "trace.h"

/* "-" is standard input. */
void source_file(struct trace *trace, const char *path);
/* Runs @argv under Valgrind's lackey, its output on @output. Returns whether it succeeded. */
bool source_command(struct trace *trace, char **argv, int output);

#endif
