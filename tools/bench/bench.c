// SPDX-License-Identifier: MIT
#include "commands.h"

static const struct command *const benchmarks[] = {
	&bench_allreduce_command,
	&bench_chan_command,
	&bench_task_command,
	&bench_trace_command,
};

static int run(int argc, char **argv)
{
	return command_dispatch(benchmarks, ARRAY_SIZE(benchmarks),
				"Time a part of sluice on this machine.\v"
				"Example:\n  sluice bench allreduce -n 2 --algo ring",
				argc, argv);
}

const struct command bench_command = { .name = "bench", .run = run };
