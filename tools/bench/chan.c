// SPDX-License-Identifier: MIT
/* sluice bench chan: a channel, mapped or as a device, beside what the kernel offers. */
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sluice.h>

#include "commands.h"
#include "common/output.h"
#include "common/plot.h"
#include "common/table.h"
#include "common/text.h"
#include "traffic.h"

struct queue {
	sluice_chan *chan;
	int ends[2];
};

static long checked(long result, const char *what)
{
	if (result < 0)
		die(EXIT_FAILURE, "%s: %s", what, sluice_strerror(result == -1 ? errno : result));
	return result;
}

static void *create_mapped(const struct traffic *traffic)
{
	struct queue *queue = must(calloc(1, sizeof(*queue)));

	checked(sluice_chan_create(NULL, traffic->capacity, traffic->size, 0, &queue->chan),
		"cannot make a channel");
	return queue;
}

static void put_mapped(void *queue, const void *message, size_t size)
{
	checked(sluice_chan_put(((struct queue *)queue)->chan, message, size, SLUICE_FOREVER),
		"put");
}

static void take_mapped(void *queue, void *buffer, size_t size)
{
	checked(sluice_chan_take(((struct queue *)queue)->chan, buffer, size, SLUICE_FOREVER),
		"take");
}

/* With the module, a channel's descriptor is its device. */
static void *create_device(const struct traffic *traffic)
{
	struct queue *queue;

	need_module(EXIT_FAILURE);
	queue = create_mapped(traffic);
	queue->ends[0] = queue->ends[1] = sluice_chan_fd(queue->chan);
	return queue;
}

/* As large as the channel, or as near to that as this user may have. */
static void *create_pipe(const struct traffic *traffic)
{
	struct queue *queue = must(calloc(1, sizeof(*queue)));
	size_t bytes = MIN(traffic->capacity * traffic->size, 1 << 30);

	checked(pipe(queue->ends), "cannot make a pipe");
	while (bytes > 65536 && fcntl(queue->ends[1], F_SETPIPE_SZ, bytes) < 0)
		bytes /= 2;
	return queue;
}

static void put_file(void *queue, const void *message, size_t size)
{
	checked(write(((struct queue *)queue)->ends[1], message, size), "write");
}

static void take_file(void *queue, void *buffer, size_t size)
{
	for (size_t got = 0; got < size;)
		got += checked(read(((struct queue *)queue)->ends[0], buffer + got, size - got),
			       "read");
}

static void *create_mqueue(const struct traffic *traffic)
{
	struct mq_attr shape = { .mq_maxmsg = traffic->capacity ?: 1, .mq_msgsize = traffic->size };
	struct queue *queue = must(calloc(1, sizeof(*queue)));
	char *name = must_format("/sluice-bench-%d", getpid());

	queue->ends[0] = checked(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &shape),
				 "cannot make a POSIX queue of this capacity and size");
	queue->ends[1] = dup(queue->ends[0]);
	mq_unlink(name);
	free(name);
	return queue;
}

static void put_mqueue(void *queue, const void *message, size_t size)
{
	checked(mq_send(((struct queue *)queue)->ends[1], message, size, 0), "mq_send");
}

static void take_mqueue(void *queue, void *buffer, size_t size)
{
	checked(mq_receive(((struct queue *)queue)->ends[0], buffer, size, NULL), "mq_receive");
}

static void destroy(void *arg)
{
	struct queue *queue = arg;

	for (int i = 0; i < 2 && !queue->chan; i++)
		close(queue->ends[i]);
	sluice_chan_free(queue->chan);
	free(queue);
}

enum {
	MAPPED,
	DEVICE,
	PIPE
};

static const struct transport transports[] = {
	[MAPPED] = { "mapped", create_mapped, put_mapped, take_mapped, destroy, NULL, NULL },
	[DEVICE] = { "device", create_device, put_file, take_file, destroy, NULL, NULL },
	[PIPE] = { "pipe", create_pipe, put_file, take_file, destroy, NULL, NULL },
	{ "mqueue", create_mqueue, put_mqueue, take_mqueue, destroy, NULL, NULL },
};

struct request {
	struct traffic traffic;
	unsigned int via; /* a bit for each of transports[] */
};

enum {
	CAPACITY = 0x100,
	PUTTERS,
	ROUND_TRIP,
	SIZE,
	TAKERS,
	VIA
};

static const struct argp_option options[] = {
	{ "putters", PUTTERS, "N", 0, "processes that put (1)", 0 },
	{ "takers", TAKERS, "N", 0, "processes that take (1)", 0 },
	{ "size", SIZE, "BYTES", 0, "of a message (64)", 0 },
	{ "capacity", CAPACITY, "N", 0, "in messages (1024)", 0 },
	{ "round-trip", ROUND_TRIP, 0, 0, "wait for the echo of each message", 0 },
	{ "via", VIA, "WAY", 0,
	  "mapped, device, pipe or mqueue; may be repeated (the first three, where they work)", 0 },
	{ "duration", 'd', "T", 0, "about how long to time each (0.3s)", 0 },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;
	struct traffic *traffic = &request->traffic;

	switch (key) {
	case PUTTERS:
		traffic->putters = option_integer("--putters", arg, 1, 1000);
		break;
	case TAKERS:
		traffic->takers = option_integer("--takers", arg, 1, 1000);
		break;
	case SIZE:
		traffic->size = option_size("--size", arg, 8, SLUICE_MAX_MESSAGE);
		break;
	case CAPACITY:
		traffic->capacity = option_size("--capacity", arg, 0, SLUICE_MAX_CAPACITY);
		break;
	case ROUND_TRIP:
		traffic->pattern = TRAFFIC_ROUND_TRIP;
		break;
	case VIA:
		request->via |= 1 << option_choice("--via", arg, transports);
		break;
	case 'd':
		traffic->seconds = option_time("--duration", arg) / 1e9;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static struct request parse(int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.children = json_and_plot_options,
		.doc = "Time messages between processes, through a channel and through a pipe.\v"
		       "Example:\n  sluice bench chan --putters 2 --takers 2 --size 4k",
	};
	struct request request = { .traffic = { 1, 1, .size = 64, .capacity = 1024,
						.seconds = 0.3 } };
	bool crowd, pipe_works;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	crowd = request.traffic.putters + request.traffic.takers > 2;
	if (crowd && request.traffic.pattern == TRAFFIC_ROUND_TRIP)
		die(EXIT_USAGE, "a round trip has one putter and one taker");
	pipe_works = !crowd || request.traffic.size <= PIPE_BUF;
	if (request.via & 1 << PIPE && !pipe_works)
		die(EXIT_USAGE, "a pipe mixes up messages over %d bytes between processes",
		    PIPE_BUF);
	if (!request.via)
		request.via = 1 << MAPPED | !sluice_module_status() << DEVICE | pipe_works << PIPE;
	return request;
}

static int run(int argc, char **argv)
{
	static const struct column columns[] = {
		{ "via", "via", COLUMN_TEXT, 0 },
		{ "size", "size", COLUMN_SIZE, 0 },
		{ "seconds", "each", COLUMN_TIME, 0 },
		{ "per_second", "a second", COLUMN_NUMBER, 0 },
		{ "bytes_per_second", "bytes a second", COLUMN_SIZE, 0 },
	};
	struct request request = parse(argc, argv);
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct plot *plot = plot_bars(
		request.traffic.pattern == TRAFFIC_ROUND_TRIP ? "Round trips" : "Messages",
		(struct plot_axis){ .label = "a second" });

	for (size_t i = 0; i < ARRAY_SIZE(transports); i++) {
		double seconds;

		if (!(request.via & 1 << i))
			continue;
		seconds = traffic_time(&transports[i], &request.traffic);
		table_text(table, transports[i].name);
		table_integer(table, request.traffic.size);
		table_real(table, seconds);
		table_real(table, 1 / seconds);
		table_real(table, request.traffic.size / seconds);
		plot_bar(plot, "", transports[i].name, 1 / seconds);
	}
	table_finish(table, "results", output_options.json);
	plot_finish(plot, EXIT_FAILURE);
	plot_free(plot);
	return EXIT_SUCCESS;
}

const struct command bench_chan_command = { "chan", "messages between processes", run };
