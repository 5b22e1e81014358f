/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_TOOLS_CHAN_H
#define SLUICE_TOOLS_CHAN_H

#include <sluice.h>

#include "commands.h"

/* The options of all of `sluice chan`; each subcommand lists those that it takes. */
enum {
	OPTION_NUL = '0',
	OPTION_COUNT = 'n',
	OPTION_ASIDE = 0x100,
	OPTION_BROADCAST,
	OPTION_CAPACITY,
	OPTION_ERROR,
	OPTION_FOLLOW,
	OPTION_JSON,
	OPTION_LAG,
	OPTION_MAX_RETURNS,
	OPTION_MAX_SIZE,
	OPTION_MODE,
	OPTION_STREAM,
	OPTION_TIMEOUT,
};

#define UNLIMITED INT64_MAX

struct chan_request {
	const char *name;
	char **rest; /* the arguments after the name */
	size_t capacity;
	size_t max_size;
	unsigned int max_returns; /* or 0 */
	unsigned int mode;	  /* or 0 */
	bool stream;
	bool broadcast;
	bool follow;
	bool aside;
	bool lag;
	bool json;
	char delimiter;
	int64_t count;
	int64_t timeout;
	const char *error;
};

/* @arguments is as in the usage line, and says whether more than a name may be given. */
struct chan_request chan_parse(const struct argp_option *options, const char *arguments,
			       const char *doc, int argc, char **argv);
sluice_chan *chan_open(const char *name, unsigned int flags, struct sluice_chan_stat *stat);
/* Ends the program with the words and the status for @error. @chan may be NULL. */
_Noreturn void chan_fail(const char *name, sluice_chan *chan, int error);

static inline bool chan_is_stream(const struct sluice_chan_stat *stat)
{
	return stat->flags & SLUICE_CHAN_STREAM;
}

extern const struct argp_option chan_nul_option;
extern const struct command chan_put_command, chan_bind_command, chan_take_command, chan_ls_command,
	chan_stat_command;

#endif
