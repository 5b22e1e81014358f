// SPDX-License-Identifier: MIT
/* A channel's life: making, finding, passing, closing and freeing it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "chan.h"

#define HAS_MODE SLUICE_CHAN_MODE(0)
#define CREATE_FLAGS \
	(SLUICE_CHAN_STREAM | SLUICE_CHAN_OPEN | SLUICE_CHAN_LOCAL | SLUICE_CHAN_MODE(0777))

_Static_assert(SLUICE_MAX_CAPACITY == SLUICE_RING_MAX_CAPACITY, "sluice.h states the limit");
_Static_assert(SLUICE_MAX_MESSAGE == SLUICE_RING_MAX_MESSAGE, "sluice.h states the limit");
_Static_assert(SLUICE_MAX_REASON + 1 == SLUICE_REASON_SIZE, "sluice.h states the limit");

/* Gives the caller a handle on @link, unless making that failed with @error. */
static int hand_over(int error, struct sluice_link *link, size_t size, sluice_chan **out)
{
	sluice_chan *chan;

	if (error)
		return error;
	chan = calloc(1, size);
	if (!chan) {
		sluice_link_free(link);
		return -ENOMEM;
	}
	chan->link = *link;
	*out = chan;
	return 0;
}

int sluice_chan_embed(size_t size, const struct sluice_shape *shape, unsigned int flags,
		      sluice_chan **out)
{
	int kind = flags ? SLUICE_LINK_LOCAL : sluice_link_shared_kind();
	struct sluice_link link;

	if (flags & ~SLUICE_CHAN_LOCAL)
		return -EINVAL;
	if (kind < 0)
		return kind;
	return hand_over(sluice_link_create(&link, kind, shape, NULL, 0), &link, size, out);
}

static int open_alike(struct sluice_link *link, const char *name, const struct sluice_shape *shape)
{
	int error = sluice_link_open(link, name, O_RDWR);

	if (error || !memcmp(&link->ring.shape, shape, sizeof(*shape)))
		return error;
	sluice_link_free(link);
	return -EEXIST;
}

static int create_named(struct sluice_link *link, const char *name,
			const struct sluice_shape *shape, unsigned int flags)
{
	unsigned int mode = flags & HAS_MODE ? flags >> 16 : 0600;
	int error;

	if (flags & SLUICE_CHAN_LOCAL || !mode)
		return -EINVAL;
	if (!(flags & SLUICE_CHAN_OPEN))
		return sluice_link_create(link, SLUICE_LINK_NAMED, shape, name, mode);

	/* Others may make and remove it between the two steps, but hardly time after time. */
	for (int tries = 0; tries < 100; tries++) {
		error = open_alike(link, name, shape);
		if (error != -ENOENT)
			break;
		error = sluice_link_create(link, SLUICE_LINK_NAMED, shape, name, mode);
		if (error != -EEXIST)
			break;
	}
	return error;
}

int sluice_chan_create(const char *name, size_t capacity, size_t max_size, unsigned int flags,
		       sluice_chan **out)
{
	struct sluice_shape shape = { .capacity = capacity, .max_size = max_size };
	struct sluice_link link;

	if (flags & ~CREATE_FLAGS || capacity > SLUICE_MAX_CAPACITY ||
	    max_size > SLUICE_MAX_MESSAGE)
		return -EINVAL;
	if (flags & SLUICE_CHAN_STREAM)
		shape.flags = SLUICE_SHAPE_STREAM;
	if (!name)
		return sluice_chan_embed(sizeof(**out), &shape, flags & SLUICE_CHAN_LOCAL, out);
	return hand_over(create_named(&link, name, &shape, flags), &link, sizeof(**out), out);
}

int sluice_chan_open(const char *name, unsigned int flags, sluice_chan **out)
{
	int access = !flags ? O_RDWR : flags == SLUICE_CHAN_RDONLY ? O_RDONLY : O_WRONLY;
	struct sluice_link link;

	if (flags && flags != SLUICE_CHAN_RDONLY && flags != SLUICE_CHAN_WRONLY)
		return -EINVAL;
	return hand_over(sluice_link_open(&link, name, access), &link, sizeof(**out), out);
}

int sluice_chan_unlink(const char *name)
{
	return sluice_link_unlink(name);
}

void sluice_chan_free(sluice_chan *chan)
{
	if (!chan || sluice_add(&chan->holds, -1) >= 0)
		return;
	sluice_levels_free(chan);
	sluice_chan_stand(chan);
	sluice_link_free(&chan->link);
	free(chan);
}

int sluice_chan_send(sluice_chan *chan, int socket)
{
	return chan->link.fd < 0 ? -EINVAL : sluice_fd_send(socket, chan->link.fd, "c", 1);
}

int sluice_chan_receive(int socket, sluice_chan **out)
{
	struct sluice_link link;
	char byte;
	int fd = sluice_fd_receive(socket, &byte, 1);

	return fd < 0 ? fd : hand_over(sluice_link_adopt(&link, fd), &link, sizeof(**out), out);
}

/* A reason that is too long is cut between two characters. */
static size_t reason_size(const char *reason)
{
	size_t size = strnlen(reason, SLUICE_MAX_REASON);

	while (size && (reason[size] & 0xc0) == 0x80)
		size--;
	return size;
}

int sluice_chan_close(sluice_chan *chan, const char *error)
{
	int code = error ? ECONNABORTED : EPIPE;
	const char *reason = error ?: "";
	int seat;

	if (!sluice_chan_mapped(chan))
		return sluice_link_close(&chan->link, code, reason, reason_size(reason));
	seat = sluice_chan_seat(chan);
	if (seat < 0)
		return seat;
	sluice_chan_bury_all(chan, SLUICE_SEAT_BOUND);
	sluice_ring_close(&chan->link.ring, code, reason, reason_size(reason));
	return sluice_chan_done(chan, SLUICE_ROOM, 0);
}

int sluice_chan_stat(sluice_chan *chan, struct sluice_chan_stat *out)
{
	struct sluice_ioc_stat stat;

	if (sluice_link_is_device(&chan->link)) {
		int error = sluice_link_stat(&chan->link, &stat);

		if (error)
			return error;
	} else {
		sluice_chan_bury_all(chan, SLUICE_SEAT_TAKEN);
		sluice_ring_stat(&chan->link.ring, &stat);
	}
	*out = (struct sluice_chan_stat){
		.capacity = stat.shape.capacity,
		.max_size = stat.shape.max_size,
		.length = stat.length,
		.flags = stat.shape.flags & SLUICE_SHAPE_STREAM ? SLUICE_CHAN_STREAM : 0,
		.participants = stat.seats,
		.closed = -(int)stat.closed,
	};
	memcpy(out->reason, stat.reason, sizeof(out->reason));
	return 0;
}
