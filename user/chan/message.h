/* SPDX-License-Identifier: MIT */
/* What putting, taking, holding and calling have in common. */
#ifndef SLUICE_MESSAGE_H
#define SLUICE_MESSAGE_H

#include <string.h>

#include "chan.h"

/* How far ahead of itself each side fetches the slots that it will change. */
#define PREFETCH_SLOTS 16
/* From this size, a message counts as so many more in the rate of a stream. */
#define LARGE_MESSAGE 2048
#define LARGE_MESSAGE_WORK 2

static inline void sluice_prefetch_descriptor(struct sluice_ring *ring, uint32_t id)
{
	sluice_prefetch_to_write(sluice_mapped_part(ring, sluice_id_part(id)) +
				 sluice_descriptor_offset(ring, id));
}

/* put.c */

/* A message to put. The caller sets the parts, and the claim's size and call. */
struct sluice_put {
	const struct iovec *parts;
	size_t count;
	struct sluice_claim claim; /* where it went */
	bool filled;		   /* it is in the claim's buffer, for which there was no room */
};

/* Puts it in the ring, which at a rendezvous is only the offer. */
int sluice_chan_deliver(sluice_chan *chan, struct sluice_put *put, int64_t timeout);
/* The case's object is the channel, and its size the message's. */
int sluice_enter_for_room(struct sluice_case *c, struct sluice_wait *wait,
			  struct sluice_event **event);
ssize_t sluice_leave_for_room(struct sluice_case *c, bool wanted);
bool sluice_has_room(struct sluice_case *c);
/* Whether the message can go in @claim's slot, which is free, or in its area. */
bool sluice_chan_slot_usable(sluice_chan *chan, struct sluice_claim *claim);

/* rendezvous.c: a put to a channel of capacity 0. */

int sluice_rendezvous_put(sluice_chan *chan, struct sluice_put *put, int64_t timeout);
/* The rest of one that may wait, once its offer is made. */
int sluice_rendezvous_await(sluice_chan *chan, struct sluice_claim *claim, int64_t deadline);
extern const struct sluice_case_ops sluice_rendezvous_put_ops;

/* take.c */

extern const struct sluice_case_ops sluice_take_ops;

/* Finds the next message for this handle. An end that it returns counts as told. */
int sluice_chan_find(sluice_chan *chan, bool to_hold, struct sluice_claim *claim);
bool sluice_chan_would_find(sluice_chan *chan, bool to_hold);
int sluice_enter_for_message(struct sluice_case *c, struct sluice_wait *wait,
			     struct sluice_event **event);
ssize_t sluice_leave_for_message(struct sluice_case *c, bool wanted);

/* hold.c */

/* The claim of a message that this process holds, or -EINVAL. */
int sluice_chan_held(sluice_chan *chan, const struct sluice_message *message,
		     struct sluice_claim *claim);
/* A coarse time, in ns. Those who never wait come by here, and look for dead holders now and then. */
int64_t sluice_chan_watch_holders(sluice_chan *chan);

/* subscriber.c */

/* Makes the subscription this process's. -ESTALE if it has ended with its last owner. */
int sluice_chan_adopt_subscription(sluice_chan *chan);
void sluice_chan_unsubscribe(sluice_chan *chan);

static inline int sluice_chan_own_subscription(sluice_chan *chan)
{
	uint64_t ours = chan->subscription | sluice_ring_self(sluice_chan_ring(chan));

	return likely(sluice_load(&chan->subscriber->state) == ours) ?
		       0 :
		       sluice_chan_adopt_subscription(chan);
}

/* What a struct sluice_message stands for: the top of its claim[1]. */
enum sluice_loan {
	SLUICE_LOAN_NONE,
	SLUICE_LOAN_RESERVED,
	SLUICE_LOAN_HELD,
	SLUICE_LOAN_SUBSCRIBED,
};

#define SLUICE_LOAN_SHIFT 62

/* The claim's part is mapped: its buffer's descriptor lies there too. */
static __always_inline void *sluice_payload(struct sluice_ring *ring,
					    const struct sluice_claim *claim)
{
	uint64_t offset;
	uint32_t part;

	if (!claim->buffer && !claim->in_area)
		return claim->slot->data + claim->start;
	offset = sluice_payload_offset(ring, claim, &part);
	return sluice_mapped_part(ring, part) + offset;
}

/* Either pointer may be NULL if @size is 0. */
static __always_inline void sluice_copy(void *to, const void *from, size_t size)
{
	/* If it knows a bound on the size, gcc inlines a slow rep movs. */
	__asm__("" : "+r"(size));
	if (size)
		memcpy(to, from, size);
}

/* A putter that follows waits for a bound process's successor, as for room. */
static inline int sluice_chan_put_result(const sluice_chan *chan, int error)
{
	return unlikely(error == -EOWNERDEAD) && chan->taker.follows ? -EAGAIN : error;
}

/* Whether the slot at the cursor is free for a put, as it nearly always is. */
static __always_inline bool sluice_room_at_cursor(struct sluice_ring *ring,
						  struct sluice_claim *claim)
{
	return !sluice_ring_look(ring, 0, sluice_load(sluice_cursor(ring, 0, SLUICE_ROOM)),
				 claim) &&
	       !sluice_behind(ring, claim) && sluice_kind(claim->state) == SLUICE_FREE &&
	       !sluice_ring_closed(ring) && !sluice_load(&ring->header->top_level);
}

static __always_inline int sluice_chan_find_room(sluice_chan *chan, struct sluice_claim *claim)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);

	return likely(sluice_room_at_cursor(ring, claim)) ?
		       0 :
		       sluice_chan_put_result(chan, sluice_ring_find_room(ring, claim));
}

static inline ssize_t sluice_or_not_yet(ssize_t result)
{
	return result == -EAGAIN ? SLUICE_NOT_YET : result;
}

/* Notes that this thread has just used @claim's slot, and will likely want the next few. */
static __always_inline void sluice_chan_moved(sluice_chan *chan, enum sluice_side side,
					      const struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	const struct sluice_event *event = &chan->link.events[side];
	uint32_t ahead = claim->index + PREFETCH_SLOTS;

	if (ahead >= ring->slots && !claim->level)
		ahead -= ring->slots;
	if (sluice_last_event == event && ring->slots >= 4 * PREFETCH_SLOTS) {
		char *slot = (char *)sluice_ring_slot(ring, ahead);

		sluice_prefetch_to_write(slot);
		sluice_prefetch_to_write(slot + ring->slot_size - 1);
	}
	sluice_last_event = event;
	if (claim->size >= LARGE_MESSAGE)
		sluice_store(&chan->large_moved[side],
			     sluice_load(&chan->large_moved[side]) + LARGE_MESSAGE_WORK);
}

/*
 * How much work @side has done. A stream of large messages, or one with many subscribers, is fast at a
 * rate that would be slow otherwise.
 */
static inline uint32_t sluice_chan_work_done(sluice_chan *chan, enum sluice_side side)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	uint32_t messages = chan->subscriber ?
				    sluice_sequence(ring, 0,
						    sluice_load(&chan->subscriber->position)) :
				    sluice_ring_progress(ring, side);

	return messages * (sluice_subscribers_used(ring) ?: 1) +
	       sluice_load(&chan->large_moved[side]);
}

/* A thread that does nothing but put, or take, is one end of a stream. */
static inline int sluice_chan_enter_stream(sluice_chan *chan, enum sluice_side side,
					   struct sluice_wait *wait, struct sluice_event **event)
{
	struct sluice_link *link = &chan->base->link;

	if (sluice_last_event == &link->events[side])
		sluice_wait_in_stream(wait, &link->events[side], sluice_chan_work_done(chan, side),
				      link->ring.shape.capacity,
				      sluice_participants_used(&link->ring) - 1);
	return sluice_chan_enter(chan, side, wait, event);
}

#endif
