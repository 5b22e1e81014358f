/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_TOOLS_COMMANDS_H
#define SLUICE_TOOLS_COMMANDS_H

#include "common/command.h"

/* In build/sluice. */
extern const struct command chan_command, task_command, run_command, worker_command, map_command,
	mpi_command;

/* In a libexec program, the linker makes this another name for that folder's NAME_command. */
extern const struct command program;

extern const struct command bench_allreduce_command, bench_chan_command, bench_task_command,
	bench_trace_command;

#endif
