/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Calls. A client owns an entry of a table, with a slot for the reply, and its request carries a
 * token: the entry's index and the slot's lap. The lap moves on when the call ends, however it ends,
 * so a late reply finds no slot to go to.
 */
#ifndef SLUICE_RING_CALL_H
#define SLUICE_RING_CALL_H

#include "ring_slot.h"

/* In the word `client`, beside the client's identity, and below the lap. */
#define SLUICE_CALL_PENDING (1U << 31)

static inline __u64 sluice_call_token(__u32 index, __u64 client)
{
	return client >> 32 << 16 | (index + 1);
}

static inline __u32 sluice_token_index(__u64 token)
{
	return (token & 0xffff) - 1;
}

static inline struct sluice_call_entry *sluice_call_at(struct sluice_ring *ring, __u32 index)
{
	return index < SLUICE_RING_CALLS ? (void *)sluice_any_slot(ring, ring->all_slots + index) :
					   NULL;
}

/* Sets @claim's place to the slot for the reply. NULL if that call is over. */
static inline struct sluice_call_entry *sluice_call_look(struct sluice_ring *ring, __u64 token,
							 struct sluice_claim *claim)
{
	struct sluice_call_entry *call = sluice_call_at(ring, sluice_token_index(token));

	if (!call)
		return NULL;
	claim->slot = &call->reply;
	claim->level = 0;
	claim->position = 0;
	claim->index = ring->all_slots + sluice_token_index(token);
	claim->state = sluice_load(&call->reply.state);
	if (sluice_laps_behind(ring, token >> 16, claim->state) ||
	    sluice_load(&call->client) >> 32 != token >> 16)
		return NULL;
	return call;
}

/* As sluice_call_look(), but also NULL if the call has its answer. A reply half written is none. */
static inline struct sluice_call_entry *sluice_call_unanswered(struct sluice_ring *ring,
							       __u64 token,
							       struct sluice_claim *claim)
{
	struct sluice_call_entry *call = sluice_call_look(ring, token, claim);

	return call && sluice_kind(claim->state) <= SLUICE_WRITING ? call : NULL;
}

/* Answers a call with an errno, unless it has an answer. */
static inline void sluice_call_fail(struct sluice_ring *ring, __u64 token, int error)
{
	struct sluice_claim claim;

	sluice_ring_retry(ring, steps) {
		struct sluice_call_entry *call = sluice_call_unanswered(ring, token, &claim);

		if (!call)
			return;
		if (sluice_slot_change(&claim,
				       sluice_become(ring, claim.state, SLUICE_HOLE, error)))
			sluice_ring_notify_client(ring, call);
	}
}

static inline bool sluice_call_own(struct sluice_ring *ring, __u32 index, __u64 *token)
{
	struct sluice_call_entry *call = sluice_call_at(ring, index);
	__u64 client = call ? sluice_load(&call->client) : SLUICE_CALL_PENDING;

	*token = sluice_call_token(index, client);
	return !(client & SLUICE_CALL_PENDING) &&
	       sluice_cas(&call->client, client,
			  client | SLUICE_CALL_PENDING | sluice_ring_self(ring));
}

/* Takes an entry, looking from @hint on. -ENOBUFS if all are in use. */
static inline int sluice_call_begin(struct sluice_ring *ring, __u32 hint, __u64 *token)
{
	for (;;) {
		__u32 used = sluice_calls_used(ring);
		int error;

		for (__u32 i = 0; i < used; i++, hint++) {
			hint = hint < used ? hint : 0;
			if (sluice_call_own(ring, hint, token))
				return 0;
		}
		if (used == sluice_ring_max_calls(ring))
			return -ENOBUFS;
		error = sluice_ring_extend(ring, &ring->header->calls_used, used,
					   sluice_call_offset(ring, used),
					   sizeof(struct sluice_call_entry));
		if (error)
			return error;
		if (!sluice_call_at(ring, used))
			return -ENOMEM;
		hint = used;
	}
}

#endif
