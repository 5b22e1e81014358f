// SPDX-License-Identifier: MIT
/*
 * sluice chan take. It holds each message until that has been written, and puts back what a signal
 * or a failed write leaves over. If it is killed outright, the channel gives those to another taker.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "chan.h"
#include "common/text.h"

/* A pipe takes a write of this size whole or not at all, so a signal cuts no short line in two. */
#define BATCH_BYTES PIPE_BUF
#define BATCH_MESSAGES 256
#define HOLD_RETRY_NS 10000000

struct taker {
	struct chan_request request;
	struct sluice_chan_stat stat;
	sluice_chan *chan;
	bool holds;	    /* false where messages can only be taken for good */
	unsigned int batch; /* how many messages may wait to be written */
	int64_t left;	    /* of --count */
	uint64_t missed;

	char *output;
	size_t size;
	unsigned int count;
	struct {
		struct sluice_message held;
		size_t end; /* in @output */
	} messages[BATCH_MESSAGES];
};

/* What a signal that would end the program must wait for. */
static volatile sig_atomic_t unwritten, can_put_back, caught;

static _Noreturn void die_of(int number)
{
	signal(number, SIG_DFL);
	raise(number);
	_exit(128 + number);
}

/* With the output closed, no write can begin to block after this. */
static void on_signal(int number)
{
	if (!unwritten || caught)
		die_of(number);
	caught = number;
	if (can_put_back)
		close(STDOUT_FILENO);
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER };
	struct sigaction before;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!sigaction(numbers[i], NULL, &before) && before.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
}

/* Returns how many bytes were written, and sets *@error if that is not all. */
static size_t write_output(const struct taker *taker, size_t size, int *error)
{
	size_t done = 0;

	while (done < size && !*error) {
		ssize_t written = write(STDOUT_FILENO, taker->output + done, size - done);

		if (written >= 0)
			done += written;
		else if (errno != EINTR)
			*error = errno;
	}
	return done;
}

static void flush(struct taker *taker)
{
	int error = 0;
	size_t written = write_output(taker, taker->size, &error);

	for (unsigned int i = 0; taker->holds && i < taker->count; i++) {
		if (taker->messages[i].end <= written)
			sluice_chan_release(taker->chan, &taker->messages[i].held);
		else
			sluice_chan_put_back(taker->chan, &taker->messages[i].held);
	}
	taker->size = 0;
	taker->count = 0;
	unwritten = false;
	if (caught)
		die_of(caught);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot write the output");
}

static void report_missed(struct taker *taker)
{
	uint64_t missed = sluice_chan_missed(taker->chan);

	if (missed != taker->missed)
		complain("%s: missed %" PRIu64 " messages", taker->request.name,
			 missed - taker->missed);
	taker->missed = missed;
}

/* Adds the next message's bytes to the output, and returns how many they are. */
static ssize_t fetch(struct taker *taker, int64_t timeout)
{
	struct sluice_message held;
	size_t room = taker->stat.max_size;
	int error;

	if (!taker->holds) {
		/* A stream's line has at least one byte, so none is taken that is not wanted. */
		if (chan_is_stream(&taker->stat))
			room = MIN(room, (uint64_t)taker->left);
		return sluice_chan_take(taker->chan, taker->output + taker->size, room, timeout);
	}
	error = taker->request.aside ? sluice_chan_acquire_aside(taker->chan, &held) :
				       sluice_chan_acquire(taker->chan, &held, timeout);
	if (error)
		return error;
	if (taker->count && taker->size + held.size >= BATCH_BYTES) {
		flush(taker);
		unwritten = true;
	}
	taker->messages[taker->count].held = held;
	memcpy(taker->output + taker->size, held.data, held.size);
	return held.size;
}

/* Output gathers while messages keep coming, and none is kept back during a wait. */
static ssize_t next_message(struct taker *taker)
{
	int64_t timeout = taker->request.timeout, start;
	ssize_t size;

	unwritten = true;
	size = fetch(taker, 0);
	if (size >= 0)
		return size;
	flush(taker);
	if (size != -EAGAIN && size != -ENOBUFS && taker->holds && !taker->request.aside)
		return size;
	/* Others may hold as many as the channel allows. */
	for (start = sluice_now(); (size = fetch(taker, timeout)) == -ENOBUFS;) {
		if (timeout >= 0 && sluice_now() - start >= timeout)
			return -ETIMEDOUT;
		sluice_co_sleep(HOLD_RETRY_NS);
	}
	unwritten = size >= 0;
	return size;
}

/* What echo wrote to the device has its newline already. */
static void add_message(struct taker *taker, size_t size)
{
	char *message = taker->output + taker->size, delimiter = taker->request.delimiter;

	if (!chan_is_stream(&taker->stat)) {
		if (!size || !delimiter || message[size - 1] != delimiter)
			message[size++] = delimiter;
		taker->left--;
	} else if (taker->request.count != UNLIMITED) {
		taker->left -= (int64_t)text_count(message, size, delimiter);
	}
	taker->size += size;
	taker->messages[taker->count++].end = taker->size;
	if (taker->count == taker->batch || taker->size >= BATCH_BYTES || caught)
		flush(taker);
}

static void subscribe(struct taker *taker)
{
	sluice_chan *broadcast = taker->chan;
	int error = sluice_chan_subscribe(broadcast, taker->request.lag ? SLUICE_CHAN_LAG : 0,
					  &taker->chan);

	if (error)
		chan_fail(taker->request.name, broadcast, error);
	sluice_chan_free(broadcast);
	taker->batch = BATCH_MESSAGES;
}

/* A rendezvous and a one-way handle cannot hold, and nobody can hold a part of a stream's message. */
static void choose_method(struct taker *taker)
{
	struct sluice_chan_counters counters = { .size = sizeof(counters) };
	bool in_part = chan_is_stream(&taker->stat) && taker->request.count != UNLIMITED;

	taker->batch = 1;
	if (taker->stat.flags & SLUICE_CHAN_BROADCAST)
		subscribe(taker);
	else if (taker->request.lag)
		die(EXIT_USAGE, "--lag: %s is not a broadcast", taker->request.name);
	else
		taker->holds = taker->stat.capacity && !in_part &&
			       sluice_chan_participants(taker->chan, NULL, 0) != -EACCES;
	if (taker->request.aside && !taker->holds)
		die(EXIT_USAGE,
		    "--aside needs a channel that buffers messages for one taker each, and leave to read and write it");
	if (taker->holds && !sluice_chan_counters(taker->chan, &counters))
		taker->batch = MAX(1, MIN(BATCH_MESSAGES, counters.max_held / 8));
	can_put_back = taker->holds;
}

static int run_take(int argc, char **argv)
{
	const struct argp_option options[] = {
		{ "count", OPTION_COUNT, "COUNT", 0,
		  "stop after this many messages, or lines of a stream", 0 },
		chan_nul_option,
		{ "timeout", OPTION_TIMEOUT, "T", 0, "exit 124 after waiting this long for one",
		  0 },
		{ "follow", OPTION_FOLLOW, 0, 0,
		  "if the bound producer dies, wait for its successor", 0 },
		{ "aside", OPTION_ASIDE, 0, 0, "take the messages that were set aside, and end",
		  0 },
		{ "lag", OPTION_LAG, 0, 0, "miss messages of a broadcast rather than hold it back",
		  0 },
		{},
	};
	static struct taker taker;
	ssize_t size = 0;

	taker.request = chan_parse(
		options, "NAME",
		"Print one message a line until the channel is closed; exit 1 if it failed. A message leaves the channel only once it has been written.\v"
		"Example:\n  sluice chan take jobs -n 1 --timeout 5s",
		argc, argv);
	taker.chan = chan_open(taker.request.name, taker.request.follow ? SLUICE_CHAN_FOLLOW : 0,
			       &taker.stat);
	taker.output = must(malloc(BATCH_BYTES + taker.stat.max_size + 1));
	taker.left = taker.request.count;
	choose_method(&taker);
	catch_signals();

	while (taker.left && (size = next_message(&taker)) >= 0) {
		if (taker.request.lag)
			report_missed(&taker);
		add_message(&taker, size);
	}
	flush(&taker);
	if (size < 0 && size != (taker.request.aside ? -EAGAIN : -EPIPE))
		chan_fail(taker.request.name, taker.chan, size);
	free(taker.output);
	sluice_chan_free(taker.chan);
	return EXIT_SUCCESS;
}

const struct command chan_take_command = { "take", "print messages until the end", run_take };
