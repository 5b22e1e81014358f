/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_USER_CHAN_H
#define SLUICE_USER_CHAN_H

#include <errno.h>

#include "os/epoch.h"
#include "os/link.h"
#include "os/prefetch.h"
#include "os/watch.h"
#include "select.h"
#include "shared/ring.h"

/* What a child must make anew is dated with sluice_epoch(). Fields change atomically. */
struct sluice_chan {
	uint64_t identity; /* the epoch in the high half, and the participant's in the low */
	/* The short cuts of put and take are for plain cases: see set_short_cuts(). */
	uint32_t quick_put_size;
	bool quick_take;
	bool denied[2]; /* by side, on a file that was opened one way */
	bool areas_populated;
	struct sluice_levels *levels; /* once sluice_chan_fd() has been called */
	struct sluice_link link;

	/* Itself; or for a subscriber, which has no link, the handle whose link it uses. */
	sluice_chan *base;
	struct sluice_subscriber *subscriber;
	uint64_t subscription; /* the subscriber's word, without its owner */
	bool reading;	       /* the subscriber has acquired its next message */

	struct sluice_taker taker;
	void *presence;
	int references; /* beside the first */
	int64_t next_peer_check;
	uint32_t large_moved[2];	  /* by side: see sluice_chan_work_done() */
	struct sluice_event *call_events; /* by the call's index */
	uint32_t trimming;		  /* the epoch, while @trimmer runs */
	struct sluice_watch trimmer;
};

static inline sluice_chan *sluice_chan_of(const struct sluice_ring *ring)
{
	return container_of(ring, sluice_chan, link.ring);
}

static inline struct sluice_ring *sluice_chan_ring(const sluice_chan *chan)
{
	return &chan->base->link.ring;
}

static inline bool sluice_chan_mapped(const sluice_chan *chan)
{
	return chan->link.kind != SLUICE_LINK_ONE_WAY;
}

/* handle.c */

/* A handle whose link the caller is to make, and then give to sluice_chan_finish(). */
sluice_chan *sluice_chan_alloc(void);
/* Frees @chan if making its link gave an @error. @flags are those of sluice_chan_open(). */
int sluice_chan_finish(sluice_chan *chan, int error, unsigned int flags, sluice_chan **out);
/* Whether the slots' areas can be used. */
bool sluice_chan_populate_areas(sluice_chan *chan);
void sluice_chan_start_trimming(sluice_chan *chan);

/* Makes one more sluice_chan_free() needed. */
static inline void sluice_chan_ref(sluice_chan *chan)
{
	sluice_add(&chan->references, 1);
}

/* call.c */

void sluice_chan_notify_client(sluice_chan *chan, struct sluice_call_entry *call);

/* The ring's hooks. */

static __always_inline void *sluice_ring_at(struct sluice_ring *ring, __u32 part, __u64 offset)
{
	struct sluice_link *link = &sluice_chan_of(ring)->link;
	char *memory = (char *)ring->header;

	if (part != SLUICE_PART_CORE) {
		memory = sluice_load(&link->parts[part]);
		if (unlikely(!memory))
			memory = sluice_link_map_part(link, part);
		if (unlikely(!memory))
			return NULL;
	}
	memory += offset;
	if (!memory)
		__builtin_unreachable();
	return memory;
}

/* For a part that is known to be mapped. A thread that lost the race to map it may still try. */
static inline char *sluice_mapped_part(struct sluice_ring *ring, __u32 part)
{
	return __atomic_load_n(&sluice_chan_of(ring)->link.parts[part], __ATOMIC_RELAXED);
}

static inline int sluice_ring_populate(struct sluice_ring *ring, __u32 part, __u64 offset,
				       __u64 size)
{
	return sluice_link_populate(&sluice_chan_of(ring)->link, part, offset, size);
}

static inline void sluice_ring_punch(struct sluice_ring *ring, __u32 part, __u64 offset, __u64 size)
{
	sluice_link_punch(&sluice_chan_of(ring)->link, part, offset, size);
}

static inline void sluice_ring_notify_one(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_notify_one(&sluice_chan_of(ring)->link.events[side]);
}

static inline void sluice_ring_notify_all(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_notify_all(&sluice_chan_of(ring)->link.events[side]);
}

static inline void sluice_ring_notify_client(struct sluice_ring *ring,
					     struct sluice_call_entry *call)
{
	sluice_chan_notify_client(sluice_chan_of(ring), call);
}

static inline void sluice_ring_relax(void)
{
	sluice_relax();
}

static inline void sluice_ring_prefetch_to_write(const void *line)
{
	sluice_prefetch_to_write(line);
}

static inline __u32 sluice_ring_self(const struct sluice_ring *ring)
{
	return __atomic_load_n(&sluice_chan_of(ring)->identity, __ATOMIC_RELAXED);
}

/* To be called after the use of a buffer, and not from a watch. */
static inline void sluice_chan_used_buffer(sluice_chan *chan)
{
	if (sluice_ring_wants_trim(sluice_chan_ring(chan)) &&
	    sluice_load(&chan->base->trimming) != sluice_epoch())
		sluice_chan_start_trimming(chan->base);
}

/* participant.c */

int sluice_chan_join_slowly(sluice_chan *chan);
void sluice_chan_leave(sluice_chan *chan);
/* Makes sure of the repair of each participant that is dead, and has any of @states. */
void sluice_chan_repair_dead(sluice_chan *chan, uint32_t states);
/* Looks for deaths that could be holding others up, where the module does not. */
int sluice_chan_check_peers(sluice_chan *chan);

static inline bool sluice_chan_joined(const sluice_chan *chan)
{
	return likely(sluice_load(&chan->identity) >> 32 == sluice_epoch());
}

/*
 * Makes this process a participant; -EACCES for a one-way handle. Whoever may change the ring or
 * notify its waiters must be one, so that a repair follows its death.
 */
static inline int sluice_chan_join(sluice_chan *chan)
{
	return sluice_chan_joined(chan->base) ? 0 : sluice_chan_join_slowly(chan->base);
}

/* The same, in order to take or to put. */
static inline int sluice_chan_join_side(sluice_chan *chan, enum sluice_side side)
{
	return unlikely(chan->denied[side]) ? -EACCES : sluice_chan_join(chan);
}

static inline struct sluice_participant_record *sluice_chan_record(sluice_chan *chan)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);

	return sluice_ring_at(ring, SLUICE_PART_CORE,
			      ring->participants_offset +
				      sluice_number(sluice_ring_self(ring)) *
					      sizeof(struct sluice_participant_record));
}

/* The event at which this thread last put or took. */
extern FAST_THREAD_LOCAL const struct sluice_event *sluice_last_event;

/*
 * Whether a call that may wait must go behind those who wait already. A thread that comes from the
 * other side of the same channel uses it as a lock, and would win every race for it.
 */
static inline bool sluice_chan_must_queue(sluice_chan *chan, enum sluice_side side, int64_t timeout)
{
	const struct sluice_event *events = chan->link.events;

	return unlikely(chan->link.ring.shape.capacity == 1) && timeout && chan->link.ring.header &&
	       sluice_event_must_queue(&events[side], sluice_last_event == &events[!side]);
}

/* The part of a case's enter() that is the same for all that wait on a ring. */
static inline int sluice_chan_enter(sluice_chan *chan, enum sluice_side side,
				    struct sluice_wait *wait, struct sluice_event **event)
{
	int error = sluice_chan_join_side(chan, side);

	*event = &chan->base->link.events[side];
	wait->fair = sluice_chan_must_queue(chan, side, SLUICE_FOREVER);
	if (!error)
		sluice_store(&sluice_chan_record(chan)->waiting[side], 1);
	return error;
}

static inline ssize_t sluice_chan_stop_waiting(sluice_chan *chan, enum sluice_side side)
{
	sluice_store(&sluice_chan_record(chan)->waiting[side], 0);
	return SLUICE_NOT_YET;
}

static inline int sluice_chan_case_check_peers(struct sluice_case *c)
{
	return sluice_chan_check_peers(c->object);
}

/* take.c */

/* What sluice_chan_fd() shows for @side. */
bool sluice_chan_ready(sluice_chan *chan, enum sluice_side side);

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
