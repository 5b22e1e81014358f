// SPDX-License-Identifier: MIT
/* sluice chan put and bind: lines to messages. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "chan.h"
#include "common/supervisor.h"
#include "common/text.h"

#define READ_SIZE 65536

/* A channel being filled, and the part of a line that is not yet in it. */
struct feed {
	struct chan_request request;
	struct sluice_chan_stat stat;
	sluice_chan *chan;
	char *buffer;
	size_t held;
	size_t lines; /* that have been put */
};

static void feed_open(struct feed *feed)
{
	feed->chan = chan_open(feed->request.name, 0, &feed->stat);
	feed->buffer = must(malloc(feed->stat.max_size + READ_SIZE));
}

static void feed_close(struct feed *feed)
{
	sluice_chan_free(feed->chan);
	free(feed->buffer);
}

/* One message or, on a stream, as many as the bytes need. */
static int put_bytes(struct feed *feed, const char *bytes, size_t size)
{
	int error;

	do {
		size_t part = size;

		if (chan_is_stream(&feed->stat) && part > feed->stat.max_size)
			part = feed->stat.max_size;
		/* Under bind, Ctrl-Z has a handler. */
		do
			error = sluice_chan_put(feed->chan, bytes, part, feed->request.timeout);
		while (error == -EINTR);
		bytes += part;
		size -= part;
	} while (size && !error);
	feed->lines += !error;
	return error;
}

/* The last line need not end in a newline, but only if its writer has finished it. */
static int put_last_line(struct feed *feed)
{
	return feed->held ? put_bytes(feed, feed->buffer, feed->held) : 0;
}

/* Reads once, and puts each line that is then whole. Returns 1 for more, 0 at the end, or -errno. */
static int feed_from(struct feed *feed, int fd)
{
	ssize_t got = read(fd, feed->buffer + feed->held, READ_SIZE);
	char *line = feed->buffer, *next = line + feed->held, *end = next + got;

	if (got < 0)
		die_errno(EXIT_FAILURE, errno, "cannot read the input");
	if (!got)
		return 0;
	if (chan_is_stream(&feed->stat))
		return put_bytes(feed, line, got) ?: 1;

	for (; next = memchr(next, feed->request.delimiter, end - next), next; line = ++next) {
		int error = put_bytes(feed, line, next - line);

		if (error)
			return error;
	}
	feed->held = end - line;
	if (line != feed->buffer)
		memmove(feed->buffer, line, feed->held);
	return feed->held > feed->stat.max_size ? -EMSGSIZE : 1;
}

static char *too_long(const struct feed *feed, const char *what)
{
	return must_format("%s %zu is over the channel's --max-size of %s", what, feed->lines + 1,
			   format_size(feed->stat.max_size).text);
}

static int put_arguments(struct feed *feed)
{
	int error = 0;

	for (char **text = feed->request.rest; *text && !error; text++) {
		size_t size = strlen(*text);

		/* On a stream nothing else would part them. */
		if (chan_is_stream(&feed->stat))
			(*text)[size++] = feed->request.delimiter;
		error = put_bytes(feed, *text, size);
	}
	return error;
}

static int run_put(int argc, char **argv)
{
	const struct argp_option options[] = {
		chan_nul_option,
		{ "timeout", OPTION_TIMEOUT, "T", 0, "exit 124 after waiting this long for room",
		  0 },
		{},
	};
	struct feed feed = {
		.request =
			chan_parse(options, "NAME [MESSAGE...]",
				   "Put each MESSAGE or, with none, each line of standard input.\v"
				   "Example:\n  find . -print0 | sluice chan put jobs -0",
				   argc, argv)
	};
	bool arguments = *feed.request.rest;
	int result;

	feed_open(&feed);
	do
		result = arguments ? put_arguments(&feed) : feed_from(&feed, STDIN_FILENO);
	while (result > 0);
	result = result ?: put_last_line(&feed);
	if (result == -EMSGSIZE)
		die(EXIT_USAGE, "%s; those before it were put",
		    too_long(&feed, arguments ? "message" : "line"));
	if (result)
		chan_fail(feed.request.name, feed.chan, result);
	feed_close(&feed);
	return EXIT_SUCCESS;
}

static int start_feeder(struct feed *feed, struct run *run)
{
	struct run_spec spec = { .argv = feed->request.rest,
				 .fds = { 0, 1, 2 },
				 .may_use_terminal = true };
	int ends[2], error;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	spec.fds[1] = ends[1];
	error = supervisor_init(SUPERVISOR_GUARD, NULL) ?: supervisor_start(run, &spec);
	close(ends[1]);
	return error ?: ends[0];
}

/* NULL if it succeeded. */
static char *failure_of(const char *name, int status)
{
	return status ? must_format("%s failed: %s", name, describe_status(status).text) : NULL;
}

static int run_bind(int argc, char **argv)
{
	const struct argp_option options[] = { chan_nul_option, {} };
	struct feed feed = {
		.request = chan_parse(
			options, "NAME -- CMD...",
			"Put each line that CMD prints. When CMD ends, close the channel: cleanly if it succeeded, and with an error if it failed. If CMD or this process is killed, the channel fails until the next bind, which goes on with it.\v"
			"Example:\n  sluice chan bind jobs -- find /var/log -name '*.gz'",
			argc, argv)
	};
	char *failure;
	struct run run;
	int output, result;

	if (!*feed.request.rest)
		die(EXIT_USAGE, "which command? Give it after --");
	feed_open(&feed);
	/* To bind it takes over from a producer that has died. */
	result = feed.stat.closed == -EOWNERDEAD ? 0 : feed.stat.closed;
	result = result ?: sluice_chan_bind(feed.chan);
	if (result)
		chan_fail(feed.request.name, feed.chan, result);
	output = start_feeder(&feed, &run);
	if (output < 0)
		die_errno(EXIT_FAILURE, output, "cannot start %s", *feed.request.rest);

	do
		result = feed_from(&feed, output);
	while (result > 0);
	close(output);
	if (result)
		supervisor_stop(&run, SIGTERM);
	while (supervisor_wait(&run, NULL, 0, SLUICE_FOREVER) != RUN_ENDED)
		;
	if (!result && !run.status)
		result = put_last_line(&feed);
	if (result && result != -EMSGSIZE)
		chan_fail(feed.request.name, feed.chan, result);

	failure = result ? too_long(&feed, "line") : failure_of(*feed.request.rest, run.status);
	/* Left open, the channel fails at our exit as at any death, and a successor can bind it. */
	if (result || !WIFSIGNALED(run.status))
		sluice_chan_close(feed.chan, failure);
	if (failure)
		die(EXIT_FAILURE, "%s", failure);
	feed_close(&feed);
	return EXIT_SUCCESS;
}

const struct command chan_put_command = { "put", "put messages", run_put };
const struct command chan_bind_command = { "bind", "fill a channel from a command", run_bind };
