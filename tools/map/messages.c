// SPDX-License-Identifier: MIT
/* --chan: each message of a channel is an input, and is held until its job has succeeded. */
#include <errno.h>
#include <inttypes.h>

#include "columns.h"
#include "map.h"
#include "source.h"

/* Nothing tells when other takers no longer hold as many messages as the channel allows. */
#define RETRY_NS 50000000

static struct {
	sluice_chan *chan;
	sluice_timer *retry; /* only while they do */
	struct sluice_chan_counters at_start;
	uint64_t nr_held, nr_taken, nr_set_aside;
	struct sluice_message taken;
	int result;   /* of the acquire that gave @taken; -EAGAIN once that is used */
	int failure;  /* of the channel, which may be told only once */
	bool stalled; /* there is no more until a held message has been dealt with */
	struct buffer text, values;
} messages = { .result = -EAGAIN };

static char *explain(int error)
{
	struct sluice_chan_stat stat;

	if (error == -ENOENT)
		return must_format("no channel '%s'; 'sluice chan ls' lists them",
				   map_options.chan);
	if (error == -ECONNABORTED && !sluice_chan_stat(messages.chan, &stat))
		return must_format("%s: closed with an error: %s", map_options.chan, stat.reason);
	if (error == -EOWNERDEAD)
		return must_format(
			"%s: the process that was bound to it has died; --follow waits for the next",
			map_options.chan);
	return must_format("%s: %s", map_options.chan, sluice_strerror(error));
}

static void check(int error)
{
	if (error)
		die(EXIT_FAILURE, "%s", explain(error));
}

static struct sluice_chan_counters counters(void)
{
	struct sluice_chan_counters now = { .size = sizeof(now) };

	check(sluice_chan_counters(messages.chan, &now));
	return now;
}

/* A write to the channel's device keeps the line's end, where `sluice chan put` drops it. */
static const char *text_of(const struct sluice_message *message)
{
	struct buffer *text = &messages.text;

	text->size = 0;
	buffer_add(text, message->data, message->size);
	if (text->size && text->bytes[text->size - 1] == map_options.delimiter)
		text->bytes[--text->size] = '\0';
	if (text->size && map_options.delimiter == '\n' && text->bytes[text->size - 1] == '\r')
		text->bytes[--text->size] = '\0';
	return text->bytes;
}

static void make_block(const struct sluice_message *message, struct input *out)
{
	char *name = must_format("message %" PRIu64, ++messages.nr_taken);

	values_add(&messages.values, STARTS_INPUT, name, strlen(name));
	buffer_add(&out->block, message->data, message->size);
	free(name);
}

/* Returns false for an empty message that is to be left out. */
static bool make_arguments(const struct sluice_message *message, struct input *out)
{
	const char *text = text_of(message);
	char *why = NULL;

	if (strlen(text) < messages.text.size)
		why = must(strdup("has a NUL byte; --pipe gives it as standard input"));
	else if (messages.text.size > LONGEST_VALUE)
		why = must(
			strdup("is too long for an argument; --pipe gives it as standard input"));
	if (!why && columns_skip(text))
		return false;
	columns_add(&messages.values, text);
	why = why ?: columns_check(values_of(&messages.values));
	out->error = why ? must_format("the message %s", why) : NULL;
	free(why);
	return true;
}

/* One of our own jobs may yet fail, so the end of the channel counts only once we hold nothing. */
static int no_message(struct source *source, int error)
{
	if (error == -EAGAIN || error == -EINTR)
		return -EAGAIN;
	if (error != -EPIPE && error != -ENOBUFS)
		messages.failure = error;
	if (messages.nr_held) {
		messages.stalled = true;
		return -EAGAIN;
	}
	if (error == -ENOBUFS) {
		check(sluice_timer_create(RETRY_NS, 0, SLUICE_CHAN_LOCAL, &messages.retry));
		return -EAGAIN;
	}
	if (error == -EPIPE && !messages.failure)
		return -EPIPE;
	source->error = explain(messages.failure ?: error);
	source->status = EXIT_FAILURE;
	return -EINVAL;
}

static int acquire(void)
{
	int result = messages.result;

	messages.result = -EAGAIN;
	messages.stalled = false;
	if (messages.retry)
		sluice_timer_free(messages.retry);
	messages.retry = NULL;
	if (result == -EAGAIN)
		result = sluice_chan_acquire(messages.chan, &messages.taken, 0);
	return result == -EAGAIN ? messages.failure ?: result : result;
}

static int next_message(struct source *source, struct input *out)
{
	const struct sluice_message *message = &messages.taken;
	int error;

	while (!(error = acquire())) {
		*out = (struct input){};
		messages.values.size = 0;
		if (map_options.pipe)
			make_block(message, out);
		if (map_options.pipe || make_arguments(message, out))
			break;
		check(sluice_chan_release(messages.chan, &messages.taken));
	}
	if (error)
		return no_message(source, error);
	out->values = values_of(&messages.values);
	out->held = memcpy(must(malloc(sizeof(*message))), message, sizeof(*message));
	messages.nr_held++;
	return 0;
}

static struct sluice_case more_messages(struct source *source)
{
	if (messages.stalled)
		return (struct sluice_case){};
	if (messages.retry)
		return sluice_case_timer(messages.retry);
	return sluice_case_acquire(messages.chan, &messages.taken);
}

static void took_message(struct source *source, ssize_t result)
{
	if (!messages.retry)
		messages.result = (int)result;
}

static int64_t no_total(struct source *source)
{
	return -1;
}

static bool settle_message(struct source *source, struct sluice_message *held, enum verdict verdict)
{
	uint64_t most = messages.at_start.max_returns;
	bool last = most != SLUICE_NEVER_ASIDE && sluice_chan_deliveries(held) >= most;

	if (verdict == SUCCEEDED)
		check(sluice_chan_release(messages.chan, held));
	else if (verdict == FAILED)
		check(sluice_chan_requeue(messages.chan, held));
	else
		check(sluice_chan_put_back(messages.chan, held));
	free(held);
	messages.nr_held--;
	messages.nr_set_aside += verdict == FAILED && last;
	return verdict == FAILED && !last;
}

/* A message whose holder died, or whose last try was another taker's, counts too. */
static bool finish_messages(struct source *source)
{
	uint64_t before = messages.at_start.aside, now, count = messages.nr_set_aside;

	if (!messages.result)
		check(sluice_chan_put_back(messages.chan, &messages.taken));
	now = counters().aside;
	if (now > before + count)
		count = now - before;
	if (count)
		complain("%" PRIu64 " set aside; 'sluice chan take --aside %s' gives %s", count,
			 map_options.chan, count == 1 ? "it" : "them");
	sluice_chan_free(messages.chan);
	return !count;
}

struct source *messages_open(void)
{
	static struct source source = { .next = next_message,
					.more = more_messages,
					.took = took_message,
					.total = no_total,
					.settle = settle_message,
					.finish = finish_messages };
	struct sluice_chan_stat stat;

	check(sluice_chan_open(map_options.chan, map_options.follow ? SLUICE_CHAN_FOLLOW : 0,
			       &messages.chan));
	check(sluice_chan_stat(messages.chan, &stat));
	if (!stat.capacity || stat.flags & (SLUICE_CHAN_STREAM | SLUICE_CHAN_BROADCAST))
		die(EXIT_USAGE,
		    "%s cannot take a message back, as it is a stream, a broadcast or of capacity 0: pipe 'sluice chan take' into this command",
		    map_options.chan);
	messages.at_start = counters();
	return &source;
}
