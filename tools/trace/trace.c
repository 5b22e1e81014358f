// SPDX-License-Identifier: MIT
#include "session.h"

static const struct command *const subcommands[] = {
	&record_command,
	&report_command,
	&misses_command,
};

/* With no subcommand it is the live view. */
static int run(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(subcommands); i++)
		if (!strcmp(argv[1], subcommands[i]->name))
			return command_dispatch(subcommands, ARRAY_SIZE(subcommands), "", argc,
						argv);
	return live_command.run(argc, argv);
}

const struct command trace_command = { .name = "trace", .run = run };
