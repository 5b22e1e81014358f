// SPDX-License-Identifier: MIT
/* sluice chan: its options and errors, and the subcommands that carry no messages. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "chan.h"
#include "common/output.h"
#include "common/table.h"
#include "common/text.h"

#define FOLDER "/dev/sluice/"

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
					.mode = 0600,
					.delimiter = '\n',
					.count = UNLIMITED,
					.timeout = SLUICE_FOREVER };
	int next;

	argp_parse(&argp, argc, argv, 0, &next, &request);
	request.name = argv[next];
	if (!request.name)
		die(EXIT_USAGE, "which channel? Give its name");
	if (!strncmp(request.name, FOLDER, strlen(FOLDER)))
		request.name += strlen(FOLDER);
	request.rest = argv + next + 1;
	if (*request.rest && !strstr(arguments, "..."))
		die(EXIT_USAGE, "unexpected argument '%s'", *request.rest);
	return request;
}

void chan_fail(const char *name, sluice_chan *chan, int error)
{
	struct sluice_chan_stat stat;

	switch (-error) {
	case EINVAL:
	case ENAMETOOLONG:
		die(EXIT_USAGE,
		    "'%s' cannot be a channel's name: use up to 63 letters, digits and ._-+:@, with no dot first, other than 'control'",
		    name);
	case ENOENT:
		die(EXIT_FAILURE, "no channel '%s'; 'sluice chan ls' lists them", name);
	case EEXIST:
		die(EXIT_FAILURE, "channel '%s' exists already", name);
	case EFBIG:
		die(EXIT_USAGE, "--capacity times --max-size is over the limit of 1 TiB");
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

static int run_create(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "capacity", OPTION_CAPACITY, "N", 0,
		  "messages that it holds; with 0, a put waits for a take (1024)", 0 },
		{ "max-size", OPTION_MAX_SIZE, "BYTES", 0, "the largest message (64k)", 0 },
		{ "stream", OPTION_STREAM, 0, 0, "bytes flow as in a pipe, for reads of any size",
		  0 },
		{ "mode", OPTION_MODE, "MODE", 0, "who may read and write it (0600)", 0 },
		{},
	};
	struct chan_request request = chan_parse(
		options, "NAME",
		"Make the channel /dev/sluice/NAME. One write is one message, and one read returns one.\v"
		"Example:\n  sluice chan create jobs --capacity 100\n  echo hello >/dev/sluice/jobs",
		argc, argv);
	unsigned int flags = SLUICE_CHAN_MODE(request.mode) | request.stream * SLUICE_CHAN_STREAM;
	sluice_chan *chan;
	int error;

	if (request.stream && !request.capacity)
		die(EXIT_USAGE, "a stream needs a --capacity of at least 1");
	error = sluice_chan_create(request.name, request.capacity, request.max_size, flags, &chan);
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

static const struct column columns[] = {
	{ "name", "NAME", COLUMN_TEXT, 0 },
	{ "mode", "MODE", COLUMN_TEXT, 0 },
	{ "uid", "UID", COLUMN_NUMBER, 0 },
	{ "kind", "KIND", COLUMN_TEXT, 0 },
	{ "length", "LENGTH", COLUMN_NUMBER, 0 },
	{ "capacity", "CAPACITY", COLUMN_NUMBER, 0 },
	{ "max_size", "MAX SIZE", COLUMN_SIZE, 0 },
	{ "participants", "MAPPED BY", COLUMN_NUMBER, 0 },
	{ "state", "STATE", COLUMN_TEXT, 0 },
	{ "reason", "REASON", COLUMN_TEXT, 0 },
};

/* The columns from "kind" on, which only those who may open a channel can see. */
#define PRIVATE_COLUMNS (ARRAY_SIZE(columns) - 3)

static void describe(struct table *table, const struct sluice_chan_stat *stat)
{
	table_text(table, stat->flags & SLUICE_CHAN_STREAM ? "stream" : "messages");
	table_integer(table, stat->length);
	table_integer(table, stat->capacity);
	table_integer(table, stat->max_size);
	table_integer(table, stat->participants);
	table_text(table, !stat->closed ? "open" : stat->closed == -EPIPE ? "closed" : "failed");
	if (stat->closed == -EOWNERDEAD)
		table_text(table, "its bound process died");
	else
		table_text(table, *stat->reason ? stat->reason : NULL);
}

static void list_one(struct table *table, const char *name)
{
	char *path = must_format(FOLDER "%s", name), mode[8];
	struct sluice_chan_stat status;
	sluice_chan *chan = NULL;
	struct stat node;
	int error = sluice_chan_open(name, 0, &chan) ?: sluice_chan_stat(chan, &status);

	if ((!error || error == -EACCES) && !stat(path, &node)) {
		snprintf(mode, sizeof(mode), "%04o", node.st_mode & 0777);
		table_text(table, name);
		table_text(table, mode);
		table_integer(table, node.st_uid);
		if (!error)
			describe(table, &status);
		for (size_t i = 0; error && i < PRIVATE_COLUMNS; i++)
			table_none(table);
	}
	sluice_chan_free(chan);
	free(path);
}

static int run_ls(int argc, char **argv)
{
	static const struct argp argp = {
		.doc = "List the named channels.\vExample:\n  sluice chan ls",
		.children = json_option,
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct dirent **entries;
	int count;

	argp_parse(&argp, argc, argv, 0, NULL, NULL);
	count = scandir(FOLDER, &entries, NULL, alphasort);
	if (count < 0) {
		need_module(EXIT_FAILURE);
		die_errno(EXIT_FAILURE, errno, "cannot list " FOLDER);
	}
	for (int i = 0; i < count; i++) {
		list_one(table, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	table_finish(table, "channels", output_options.json);
	return EXIT_SUCCESS;
}

static const struct command *const commands[] = {
	&(const struct command){ "create", "make a channel", run_create },
	&chan_put_command,
	&chan_take_command,
	&(const struct command){ "close", "end a channel, cleanly or with an error", run_close },
	&chan_bind_command,
	&(const struct command){ "ls", "list the channels", run_ls },
	&(const struct command){ "rm", "remove a channel", run_rm },
};

static int run(int argc, char **argv)
{
	return command_dispatch(
		commands, ARRAY_SIZE(commands),
		"Named channels: devices in /dev/sluice that any program can use.\v"
		"Example:\n  sluice chan create jobs\n  sluice chan put jobs one two\n"
		"  sluice chan take jobs -n 2",
		argc, argv);
}

const struct command chan_command = { "chan", "make and use named channels", run };
