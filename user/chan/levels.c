// SPDX-License-Identifier: MIT
/*
 * sluice_chan_fd(). The module's channel is a descriptor already. Any other gets a socket pair, and
 * we keep one end as readable and writable as the ring is: after each of this handle's own calls,
 * and from a watcher for everyone else's.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "chan.h"
#include "os/cancel.h"

/* More than a quarter of the least send buffer, past which a socket does not poll writable. */
#define FILLER 4096

struct level {
	struct sluice_watch watch;
	struct sluice_levels *levels;
	bool high; /* under the lock */
};

struct sluice_levels {
	sluice_chan *chan;
	uint32_t epoch;
	pthread_mutex_t lock;
	int polled, ours; /* the ends */
	struct level sides[2];
};

/* Stands for the levels of every module's channel: the kernel keeps those. */
static struct sluice_levels in_module;

/* A byte to read makes the polled end readable; a block that it has sent makes it unwritable. */
static void change_level(struct sluice_levels *levels, enum sluice_side side, bool high)
{
	SLUICE_DEFER_CANCEL();
	static char filler[FILLER];
	bool message = side == SLUICE_MESSAGE;
	size_t size = message ? 1 : sizeof(filler);
	int end = high ? levels->ours : levels->polled;

	levels->sides[side].high = high;
	if (message == high)
		send(end, filler, size, MSG_NOSIGNAL);
	else
		recv(end, filler, size, 0);
}

static void set_level(struct sluice_levels *levels, enum sluice_side side, bool high)
{
	if (levels->sides[side].high != high)
		change_level(levels, side, high);
}

static void follow_ring(struct sluice_levels *levels)
{
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++)
		set_level(levels, side, sluice_chan_ready(levels->chan, side));
}

static bool on_watch(struct sluice_watch *watch, bool notified)
{
	struct level *level = container_of(watch, struct level, watch);
	struct sluice_levels *levels = level->levels;
	bool rose;

	if (notified)
		watch->seen = sluice_eventcount_arm(watch->event->eventcount);
	else
		sluice_chan_check_peers(levels->chan);
	pthread_mutex_lock(&levels->lock);
	rose = !level->high;
	follow_ring(levels);
	rose &= level->high;
	pthread_mutex_unlock(&levels->lock);
	/* Then the others may have missed their wake-up too. */
	if (rose && !notified)
		sluice_wake_one(watch->event);
	return true;
}

/* An edge-triggered caller that has been told to wait needs an edge for whatever comes next. */
void sluice_levels_update(sluice_chan *chan, enum sluice_side side, bool would_wait)
{
	struct sluice_levels *levels = sluice_load(&chan->levels);
	struct sluice_event *event = &chan->base->link.events[side];

	if (levels == &in_module) {
		if (!would_wait)
			return;
		sluice_eventcount_arm(event->eventcount);
		if (sluice_chan_ready(chan, side))
			sluice_wake_one(event);
	} else if (levels->epoch == sluice_epoch()) {
		pthread_mutex_lock(&levels->lock);
		if (would_wait)
			set_level(levels, side, false);
		follow_ring(levels);
		pthread_mutex_unlock(&levels->lock);
	}
}

static void destroy(struct sluice_levels *levels)
{
	SLUICE_DEFER_CANCEL();

	if (!levels || levels == &in_module)
		return;
	sluice_watch_stop(&levels->sides[SLUICE_MESSAGE].watch);
	sluice_watch_stop(&levels->sides[SLUICE_ROOM].watch);
	close(levels->polled);
	close(levels->ours);
	free(levels);
}

void sluice_levels_free(sluice_chan *chan)
{
	destroy(chan->levels);
}

static int watch_side(struct sluice_levels *levels, enum sluice_side side)
{
	struct sluice_link *link = &levels->chan->base->link;
	struct sluice_watch *watch = &levels->sides[side].watch;

	levels->sides[side].levels = levels;
	watch->event = &link->events[side];
	watch->callback = on_watch;
	on_watch(watch, true);
	return sluice_watch_start(watch);
}

static int create(sluice_chan *chan, struct sluice_levels **out)
{
	struct sluice_levels *levels = calloc(1, sizeof(*levels));
	int ends[2], least = 0, error;

	if (!levels)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends)) {
		free(levels);
		return -errno;
	}
	setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &least, sizeof(least));
	*levels = (struct sluice_levels){ .chan = chan,
					  .epoch = sluice_epoch(),
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .polled = ends[0],
					  .ours = ends[1],
					  .sides[SLUICE_ROOM].high = true };
	error = watch_side(levels, SLUICE_MESSAGE) ?: watch_side(levels, SLUICE_ROOM);
	if (error)
		destroy(levels);
	else
		*out = levels;
	return error;
}

int sluice_chan_fd(sluice_chan *chan)
{
	struct sluice_levels *before = sluice_load(&chan->levels), *levels = NULL;
	int error;

	if (sluice_link_is_device(&chan->link) && chan->link.ring.header)
		sluice_store(&chan->levels, &in_module);
	if (sluice_link_is_device(&chan->link))
		return chan->link.file.fd;
	if (before && before->epoch == sluice_epoch())
		return before->polled;

	error = sluice_chan_join(chan) ?: create(chan, &levels);
	if (error)
		return error;
	/* A parent's levels are left: another thread may be reading their epoch. */
	if (!sluice_cas(&chan->levels, before, levels))
		destroy(levels);
	return sluice_load(&chan->levels)->polled;
}
