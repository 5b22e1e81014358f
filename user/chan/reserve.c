// SPDX-License-Identifier: MIT
/* Putting a message by writing it in place. */
#include "message.h"

/* In claim[1], beside the slot's index. claim[0] is its state; claim[2] the buffer and the size. */
#define IN_AREA (1ULL << 32)

static int try_reserve(sluice_chan *chan, struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	int error = sluice_chan_join_side(chan, SLUICE_ROOM);

	if (error)
		return error;
	claim->buffer = NULL;
	sluice_ring_retry(ring, steps) {
		error = sluice_chan_find_room(chan, claim);
		if (!error && !claim->buffer && !sluice_chan_slot_usable(chan, claim))
			error = sluice_ring_get_buffer(ring, claim);
		if (!error && sluice_ring_reserve(ring, claim))
			return 0;
		if (error)
			break;
	}
	if (claim->buffer)
		sluice_buffer_free(ring, claim);
	return error ?: -EUCLEAN;
}

static ssize_t attempt_reserve(struct sluice_case *c)
{
	return sluice_or_not_yet(try_reserve(c->object, c->data));
}

static const struct sluice_case_ops reserve_ops = {
	.attempt = attempt_reserve,
	.enter = sluice_enter_for_room,
	.ready = sluice_has_room,
	.leave = sluice_leave_for_room,
	.check_peers = sluice_chan_case_check_peers,
	.exclusive = true,
};

int sluice_chan_reserve(sluice_chan *chan, size_t size, struct sluice_message *out, int64_t timeout)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	struct sluice_claim claim;
	struct sluice_case c = {
		.ops = &reserve_ops, .object = chan, .data = &claim, .size = size
	};
	int error;

	if (!ring->shape.capacity)
		return -EINVAL;
	if (size > ring->shape.max_size)
		return -EMSGSIZE;
	claim.size = size;
	error = try_reserve(chan, &claim);
	if (error == -EAGAIN)
		error = sluice_await(&c, timeout);
	if (!error) {
		sluice_chan_moved(chan, SLUICE_ROOM, &claim);
		sluice_chan_used_buffer(chan);
		*out = (struct sluice_message){
			sluice_payload(ring, &claim),
			size,
			{ claim.state,
			  (uint64_t)SLUICE_LOAN_RESERVED << SLUICE_LOAN_SHIFT |
				  (claim.in_area ? IN_AREA : 0) | claim.index,
			  (uint64_t)(claim.buffer ? claim.id : SLUICE_NO_BUFFER) << 32 | size },
		};
	}
	return sluice_chan_done(chan, SLUICE_ROOM, error);
}

/* Gets the claim back from a message that this process has reserved, which is then used up. */
static int end_reservation(sluice_chan *chan, struct sluice_message *message,
			   struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	uint32_t id = message->claim[2] >> 32;

	claim->state = message->claim[0];
	claim->index = message->claim[1];
	claim->in_area = message->claim[1] & IN_AREA;
	claim->size = message->size;
	claim->call = 0;
	claim->buffer = NULL;
	if (message->claim[1] >> SLUICE_LOAN_SHIFT != SLUICE_LOAN_RESERVED ||
	    !sluice_chan_joined(chan) || claim->index >= ring->all_slots ||
	    sluice_argument(ring, claim->state) != sluice_ring_self(ring))
		return -EINVAL;
	claim->slot = sluice_ring_slot(ring, claim->index);
	if (!sluice_slot_same_but_mark(claim))
		return -EINVAL;
	message->claim[1] = 0;
	return id == SLUICE_NO_BUFFER ? 0 : sluice_buffer_look(ring, id, claim);
}

int sluice_chan_commit(sluice_chan *chan, struct sluice_message *message)
{
	struct sluice_claim claim;
	int error;

	if (message->size > (uint32_t)message->claim[2])
		return -EMSGSIZE;
	if (!message->size && chan->link.ring.shape.flags & SLUICE_SHAPE_STREAM)
		return sluice_chan_abandon(chan, message);
	error = end_reservation(chan, message, &claim);
	if (!error && !sluice_ring_commit_reserved(&chan->link.ring, &claim))
		error = -EUCLEAN;
	return sluice_chan_done(chan, SLUICE_ROOM, error);
}

int sluice_chan_abandon(sluice_chan *chan, struct sluice_message *message)
{
	struct sluice_claim claim;
	int error = end_reservation(chan, message, &claim);

	if (!error) {
		sluice_ring_void(&chan->link.ring, &claim);
		if (claim.buffer)
			sluice_buffer_free(&chan->link.ring, &claim);
	}
	return sluice_chan_done(chan, SLUICE_ROOM, error);
}
