// SPDX-License-Identifier: MIT
#include "input.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/command.h"
#include "common/text.h"

#define READ_SIZE (64 * 1024)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct tally {
	int64_t ended;
	bool unended;
};

static void count(struct tally *tally, const char *bytes, size_t size, char delimiter)
{
	tally->ended += (int64_t)text_count(bytes, size, delimiter);
	tally->unended = bytes[size - 1] != delimiter;
}

static void publish(struct input *input, const struct tally *tally)
{
	__atomic_store_n(&input->total, tally->ended + tally->unended, __ATOMIC_RELAXED);
}

static void count_file(struct input *input, char *bytes)
{
	off_t offset = lseek(input->fd, 0, SEEK_CUR);
	struct tally tally = {};
	struct stat status;

	if (fstat(input->fd, &status) || !S_ISREG(status.st_mode))
		return;
	for (ssize_t got; (got = pread(input->fd, bytes, READ_SIZE, offset)) > 0; offset += got)
		count(&tally, bytes, got, input->delimiter);
	publish(input, &tally);
}

/* Whoever shares the descriptor may have made it non-blocking. */
static ssize_t read_some(int fd, char *bytes)
{
	ssize_t got;

	while ((got = read(fd, bytes, READ_SIZE)) < 0 && (errno == EAGAIN || errno == EINTR))
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	return got;
}

static void *read_all(void *context)
{
	struct input *input = context;
	struct tally tally = {};
	char bytes[READ_SIZE];
	ssize_t got;

	if (input->wants_total)
		count_file(input, bytes);
	while ((got = read_some(input->fd, bytes)) > 0) {
		count(&tally, bytes, got, input->delimiter);
		for (ssize_t done = 0; done < got; done += INPUT_PIECE)
			while (sluice_chan_put(input->pieces, bytes + done,
					       MIN(got - done, INPUT_PIECE),
					       SLUICE_FOREVER) == -EINTR)
				;
	}
	sluice_chan_close(input->pieces, got ? strerror(errno) : NULL);
	publish(input, &tally);
	return NULL;
}

void input_start(struct input *input, int fd, char delimiter, size_t read_ahead, bool wants_total)
{
	int error = sluice_chan_create(NULL, read_ahead / INPUT_PIECE, INPUT_PIECE,
				       SLUICE_CHAN_LOCAL, &input->pieces);
	pthread_t thread;

	input->fd = fd;
	input->delimiter = delimiter;
	input->wants_total = wants_total;
	input->total = -1;
	error = error ?: pthread_create(&thread, NULL, read_all, input);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot start to read the inputs");
	pthread_detach(thread);
}

struct sluice_case input_case(struct input *input)
{
	memmove(input->buffer, input->buffer + input->start, input->end - input->start);
	input->end -= input->start;
	input->scanned -= input->start;
	input->start = 0;
	return sluice_case_take(input->pieces, input->buffer + input->end, INPUT_PIECE);
}

void input_took(struct input *input, ssize_t result)
{
	struct sluice_chan_stat stat;

	if (result >= 0)
		input->end += result;
	else if (result == -EPIPE)
		input->drained = true;
	else if (!sluice_chan_stat(input->pieces, &stat))
		input->error = must_format("cannot read the inputs: %s", stat.reason);
}

static int refuse(struct input *input, const char *why)
{
	input->error = must_format("input %" PRIu64 " %s", input->number + 1, why);
	return -EINVAL;
}

/* Lines lose the CR and the byte order mark that Windows adds. With -0, all is kept. */
static int cut(struct input *input, size_t stop, const char **out)
{
	char *text = input->buffer + input->start;
	size_t length = stop - input->start;

	if (memchr(text, '\0', length))
		return refuse(
			input,
			"has a NUL byte: use -0 if NULs end the inputs, or convert UTF-16 to UTF-8");
	if (length > LONGEST_INPUT)
		return refuse(input, "is longer than an argument can be (128 KiB)");
	if (input->delimiter && length && text[length - 1] == '\r')
		length--;
	if (input->delimiter && !input->number && stop == input->end && memchr(text, '\r', length))
		return refuse(input,
			      "has lines that end in CR alone: convert them with tr '\\r' '\\n'");
	text[length] = '\0';
	if (input->delimiter && !input->number && !strncmp(text, BYTE_ORDER_MARK, 3))
		text += 3;
	input->start = input->scanned = MIN(stop + 1, input->end);
	input->number++;
	*out = text;
	return 0;
}

int input_next(struct input *input, const char **text)
{
	while (!input->error) {
		char *stop = memchr(input->buffer + input->scanned, input->delimiter,
				    input->end - input->scanned);
		size_t length = input->end - input->start;
		struct sluice_case more;

		if (stop)
			return cut(input, stop - input->buffer, text);
		if (input->drained || length > LONGEST_INPUT)
			return length ? cut(input, input->end, text) : -EPIPE;
		input->scanned = input->end;
		more = input_case(input);
		if (sluice_select(&more, 1, 0))
			return -EAGAIN;
		input_took(input, more.result);
	}
	return -EINVAL;
}
