// SPDX-License-Identifier: MIT
/* sluice chan: its options and errors, and the subcommands that make and end a channel. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "chan.h"
#include "common/text.h"

const struct argp_option chan_nul_option = {
	"null", OPTION_NUL, 0, 0, "lines end with NUL, not newline", 0
};

static unsigned int option_mode(const char *text)
{
	char *end;
	unsigned long mode = strtoul(text, &end, 8);

	if (*end || !mode || mode > 0777)
		die(EXIT_USAGE, "--mode: '%s' is not a mode, such as 0600 or 660", text);
	return mode;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct chan_request *request = state->input;

	switch (key) {
	case OPTION_CAPACITY:
		request->capacity = option_size("--capacity", arg, 0, SLUICE_MAX_CAPACITY);
		break;
	case OPTION_MAX_SIZE:
		request->max_size = option_size("--max-size", arg, 1, SLUICE_MAX_MESSAGE);
		break;
	case OPTION_MODE:
		request->mode = option_mode(arg);
		break;
	case OPTION_STREAM:
		request->stream = true;
		break;
	case OPTION_BROADCAST:
		request->broadcast = true;
		break;
	case OPTION_FOLLOW:
		request->follow = true;
		break;
	case OPTION_ASIDE:
		request->aside = true;
		break;
	case OPTION_LAG:
		request->lag = true;
		break;
	case OPTION_JSON:
		request->json = true;
		break;
	case OPTION_MAX_RETURNS:
		request->max_returns =
			option_integer("--max-returns", arg, 0, SLUICE_NEVER_ASIDE - 1) ?:
				SLUICE_NEVER_ASIDE;
		break;
	case OPTION_NUL:
		request->delimiter = '\0';
		break;
	case OPTION_COUNT:
		request->count = option_integer("-n", arg, 0, INT64_MAX);
		break;
	case OPTION_TIMEOUT:
		request->timeout = option_time("--timeout", arg);
		break;
	case OPTION_ERROR:
		request->error = arg;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

struct chan_request chan_parse(const struct argp_option *options, const char *arguments,
			       const char *doc, int argc, char **argv)
{
	struct argp argp = {
		.options = options, .parser = parse_option, .args_doc = arguments, .doc = doc
	};
	struct chan_request request = { .capacity = 1024,
					.max_size = 65536,
					.delimiter = '\n',
					.count = UNLIMITED,
					.timeout = SLUICE_FOREVER };
	int next;

	argp_parse(&argp, argc, argv, 0, &next, &request);
	request.name = argv[next];
	if (!request.name)
		die(EXIT_USAGE, "which channel? Give its name");
	request.rest = argv + next + 1;
	if (*request.rest && !strstr(arguments, "..."))
		die(EXIT_USAGE, "unexpected argument '%s'", *request.rest);
	return request;
}

void chan_fail(const char *name, sluice_chan *chan, int error)
{
	struct sluice_chan_stat stat;
	char path[PATH_MAX];

	switch (-error) {
	case EINVAL:
	case ENAMETOOLONG:
		die(EXIT_USAGE,
		    "'%s' cannot be a channel's name: use up to 63 letters, digits and ._-+:@, with no dot first, other than 'control'; or a path, with a slash",
		    name);
	case ENOENT:
		die(EXIT_FAILURE, "no channel '%s'; 'sluice chan ls' lists them", name);
	case EOPNOTSUPP:
		die(EXIT_FAILURE, "%s: its file system cannot hold a channel; use a tmpfs", name);
	case ENOSTR:
		if (strchr(name, '/'))
			die(EXIT_FAILURE, "%s is not a channel", name);
		if (sluice_chan_path(name, path, sizeof(path)) < 0)
			break;
		die(EXIT_FAILURE,
		    "%s is not a channel. If a write made it before the channel was created, remove it",
		    path);
	case EDQUOT:
		die(EXIT_FAILURE, "you have as many named channels as one user may: remove some");
	case EAGAIN:
	case ETIMEDOUT:
		die(EXIT_TIMEOUT, "%s: timed out", name);
	case ECONNABORTED:
		if (!sluice_chan_stat(chan, &stat) && *stat.reason)
			die(EXIT_FAILURE, "%s: closed with an error: %s", name, stat.reason);
		break;
	case EOWNERDEAD:
		die(EXIT_FAILURE, "%s: the process that was bound to it has died", name);
	}
	die(EXIT_FAILURE, "%s: %s", name, sluice_strerror(error));
}

sluice_chan *chan_open(const char *name, unsigned int flags, struct sluice_chan_stat *stat)
{
	sluice_chan *chan = NULL;
	int error = sluice_chan_open(name, flags, &chan) ?: sluice_chan_stat(chan, stat);

	if (error)
		chan_fail(name, chan, error);
	return chan;
}

/* To repeat a create does nothing, but it must not pass for having made something else. */
static void check_existing(const struct chan_request *request, int error)
{
	struct sluice_chan_stat found;
	char path[PATH_MAX];
	struct stat node;

	if (error == -EEXIST) {
		sluice_chan_free(chan_open(request->name, 0, &found));
		die(EXIT_FAILURE,
		    "channel '%s' exists already, with other options: 'sluice chan stat' shows them",
		    request->name);
	}
	if (!error && request->mode && sluice_chan_path(request->name, path, sizeof(path)) > 0 &&
	    !stat(path, &node) && (node.st_mode & 0777) != request->mode)
		die(EXIT_FAILURE, "channel '%s' exists already, with mode %04o", request->name,
		    node.st_mode & 0777);
}

static int run_create(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "capacity", OPTION_CAPACITY, "N", 0,
		  "messages that it holds; with 0, a put waits for a take (1024)", 0 },
		{ "max-size", OPTION_MAX_SIZE, "BYTES", 0, "the largest message (64k)", 0 },
		{ "stream", OPTION_STREAM, 0, 0, "bytes flow as in a pipe, for reads of any size",
		  0 },
		{ "broadcast", OPTION_BROADCAST, 0, 0,
		  "each taker gets every message that is put after it began", 0 },
		{ "max-returns", OPTION_MAX_RETURNS, "N", 0,
		  "set a message aside once it has come back this often; 0 for never (5)", 0 },
		{ "mode", OPTION_MODE, "MODE", 0, "who may read and write it (0600)", 0 },
		{},
	};
	struct chan_request request = chan_parse(
		options, "NAME",
		"Make a channel, unless it exists with the same options. With the module it is the device /dev/sluice/NAME, where one write is one message, and one read returns one. Without the module, or if $SLUICE_DIR is set, it is a file in that folder. A NAME with a slash is a file's path.\v"
		"Example:\n  sluice chan create jobs --capacity 100\n  sluice chan put jobs hello",
		argc, argv);
	const struct sluice_chan_options wanted = {
		.size = sizeof(wanted),
		.capacity = request.capacity,
		.max_size = request.max_size,
		.flags = SLUICE_CHAN_OPEN | SLUICE_CHAN_MODE(request.mode ?: 0600) |
			 request.stream * SLUICE_CHAN_STREAM |
			 request.broadcast * SLUICE_CHAN_BROADCAST,
		.max_returns = request.max_returns,
	};
	sluice_chan *chan = NULL;
	int error;

	if (request.stream && request.broadcast)
		die(EXIT_USAGE, "a broadcast carries messages, and cannot be a --stream");
	if ((request.stream || request.broadcast) && !request.capacity)
		die(EXIT_USAGE, "a stream or a broadcast needs a --capacity of at least 1");
	if (request.capacity * request.max_size > 1ULL << 40)
		die(EXIT_USAGE, "--capacity times --max-size is over the limit of 1 TiB");
	error = sluice_chan_create_with(request.name, &wanted, &chan);
	check_existing(&request, error);
	if (error == -ENOENT)
		die(EXIT_FAILURE, "cannot make '%s': its folder does not exist", request.name);
	if (error)
		chan_fail(request.name, NULL, error);
	sluice_chan_free(chan);
	return EXIT_SUCCESS;
}

static int run_close(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "error", OPTION_ERROR, "TEXT", 0, "make takers fail, with this reason", 0 },
		{},
	};
	struct chan_request request = chan_parse(
		options, "NAME",
		"End a channel: puts fail, and takers get what is buffered and then the end.\v"
		"Example:\n  sluice chan close jobs --error 'disk full'",
		argc, argv);
	struct sluice_chan_stat stat;
	sluice_chan *chan = chan_open(request.name, SLUICE_CHAN_WRONLY, &stat);
	int error = sluice_chan_close(chan, request.error);

	if (error)
		chan_fail(request.name, chan, error);
	sluice_chan_free(chan);
	return EXIT_SUCCESS;
}

static int run_rm(int argc, char **argv)
{
	struct chan_request request =
		chan_parse(NULL, "NAME",
			   "Remove a channel's name. Those who have it open keep it.\v"
			   "Example:\n  sluice chan rm jobs",
			   argc, argv);
	int error = sluice_chan_unlink(request.name);

	if (error)
		chan_fail(request.name, NULL, error);
	return EXIT_SUCCESS;
}

static const struct command *const commands[] = {
	&(const struct command){ "create", "make a channel", run_create },
	&chan_put_command,
	&chan_take_command,
	&(const struct command){ "close", "end a channel, cleanly or with an error", run_close },
	&chan_bind_command,
	&chan_ls_command,
	&chan_stat_command,
	&(const struct command){ "rm", "remove a channel", run_rm },
};

static int run(int argc, char **argv)
{
	return command_dispatch(
		commands, ARRAY_SIZE(commands),
		"Named channels: queues of messages between any programs, with the module or without.\v"
		"Example:\n  sluice chan create jobs\n  sluice chan put jobs one two\n"
		"  sluice chan take jobs -n 2",
		argc, argv);
}

const struct command chan_command = { "chan", "make and use named channels", run };
