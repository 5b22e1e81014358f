/* SPDX-License-Identifier: MIT */
/* A link carries frames from one rank to another, through a ring with one writer and one reader. */
#ifndef SLUICE_COLL_LINK_H
#define SLUICE_COLL_LINK_H

#include "group.h"

enum frame_kind {
	FRAME_SHORT,  /* a whole message */
	FRAME_OFFER,  /* announces a long one */
	FRAME_ACCEPT, /* goes the other way, once a receive has matched the offer */
	FRAME_DATA,   /* the next part of the earliest accepted message that is not complete */
};

/* It begins a cache line, and its data follows. */
struct frame {
	uint32_t kind;
	int32_t tag;
	uint64_t size; /* of the message, or of the part */
	uint64_t offer;
	uint64_t unused;
};

struct link *coll_link(const struct sluice_group *group, unsigned int from, unsigned int to);

/* The most data in one frame. */
static inline size_t coll_frame_limit(const struct sluice_group *group)
{
	return coll_ring_bytes(group->ranks) / 4;
}

/* The bytes that @frame takes in a ring. */
static inline size_t coll_frame_bytes(const struct frame *frame)
{
	bool has_data = frame->kind == FRAME_SHORT || frame->kind == FRAME_DATA;

	return roundup(sizeof(*frame) + (has_data ? frame->size : 0), CACHE_LINE);
}

/* False if there is no room. The peer then rings this rank's doorbell once there is more. */
bool coll_link_write(struct sluice_group *group, unsigned int peer, const struct frame *frame,
		     const void *data);

/* The oldest frame from @peer, if any. It stays there until it is dropped. */
bool coll_link_peek(const struct sluice_group *group, unsigned int peer, struct frame *frame);
void coll_link_read(const struct sluice_group *group, unsigned int peer, void *data, size_t size);
void coll_link_drop(struct sluice_group *group, unsigned int peer, const struct frame *frame);

#endif
