/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_USER_CHAN_H
#define SLUICE_USER_CHAN_H

#include <errno.h>

#include "os/link.h"
#include "select.h"
#include "shared/ring_life.h"

/* What a child must make anew is dated with sluice_epoch(). Fields change atomically. */
struct sluice_chan {
	struct sluice_link link;
	uint64_t seat; /* the epoch in the high half, and the number in the low */
	void *seat_token;
	int holds;		      /* beside the first */
	struct sluice_levels *levels; /* once sluice_chan_fd() has been called */
};

static inline struct sluice_slot *sluice_ring_slot(struct sluice_ring *ring, __u32 index)
{
	struct sluice_slot *slot = (void *)((char *)ring->header + sluice_slot_offset(ring, index));

	if (!slot)
		__builtin_unreachable();
	return slot;
}

static inline void sluice_ring_notify(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_notify_one(&container_of(ring, struct sluice_link, ring)->events[side]);
}

static inline void sluice_ring_notify_all(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_notify_all(&container_of(ring, struct sluice_link, ring)->events[side]);
}

/* Whether a call that may wait must go behind those who wait already. */
static inline bool sluice_chan_must_queue(sluice_chan *chan, enum sluice_side side, int64_t timeout)
{
	return unlikely(chan->link.ring.shape.capacity == 1) && timeout && chan->link.ring.header &&
	       sluice_event_has_queue(&chan->link.events[side]);
}

static inline bool sluice_chan_mapped(const sluice_chan *chan)
{
	return chan->link.kind != SLUICE_LINK_ONE_WAY;
}

/* handle.c */

/* An anonymous channel at the start of a zeroed object of @size; sluice_chan_free() frees both. */
int sluice_chan_embed(size_t size, const struct sluice_shape *shape, unsigned int flags,
		      sluice_chan **out);

/* Makes one more sluice_chan_free() needed. */
static inline void sluice_chan_hold(sluice_chan *chan)
{
	sluice_add(&chan->holds, 1);
}

/* seat.c */

int sluice_chan_sit(sluice_chan *chan);
void sluice_chan_stand(sluice_chan *chan);
/* Makes sure of the repair if the process at @seat is dead, or at each seat with a bit of @mask. */
void sluice_chan_bury(sluice_chan *chan, unsigned int seat);
void sluice_chan_bury_all(sluice_chan *chan, uint32_t mask);
/* Looks for deaths that could be holding up a waiter, where the module does not. */
int sluice_chan_check_peers(sluice_chan *chan);

/*
 * This process's seat, or an error; -EACCES for a one-way handle. Whoever may change the ring or
 * ring an eventcount needs one, so that a repair follows its death.
 */
static inline int sluice_chan_seat(sluice_chan *chan)
{
	uint64_t seat = sluice_load(&chan->seat);

	return likely(seat >> 32 == sluice_epoch()) ? (uint16_t)seat : sluice_chan_sit(chan);
}

/* The part of a case's enter() that is the same for all that wait on a ring. */
static inline int sluice_chan_enter(sluice_chan *chan, enum sluice_side side,
				    struct sluice_wait *wait, struct sluice_event **event)
{
	*event = &chan->link.events[side];
	wait->fair = chan->link.ring.shape.capacity == 1;
	return sluice_chan_seat(chan);
}

static inline int sluice_chan_case_check_peers(struct sluice_case *c)
{
	return sluice_chan_check_peers(c->object);
}

/* levels.c */

void sluice_levels_update(sluice_chan *chan, enum sluice_side side, bool would_wait);
void sluice_levels_free(sluice_chan *chan);

/* Ends each put and take, to keep sluice_chan_fd() true. */
static inline ssize_t sluice_chan_done(sluice_chan *chan, enum sluice_side side, ssize_t result)
{
	if (unlikely(sluice_load(&chan->levels)))
		sluice_levels_update(chan, side, result == -EAGAIN || result == -ETIMEDOUT);
	return result;
}

#endif
