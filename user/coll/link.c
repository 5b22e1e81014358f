// SPDX-License-Identifier: MIT
#include "link.h"

#include <string.h>

struct link *coll_link(const struct sluice_group *group, unsigned int from, unsigned int to)
{
	size_t stride = sizeof(struct link) + coll_ring_bytes(group->ranks);

	return (struct link *)(group->links + (from * group->ranks + to) * stride);
}

static void ring_doorbell(struct sluice_group *group, unsigned int peer)
{
	struct member *member = coll_member(group, peer);

	__atomic_fetch_or(&member->doorbell[group->rank / 64], 1ULL << group->rank % 64,
			  __ATOMIC_SEQ_CST);
	sluice_notify_one(peer == group->rank ? &group->inbox :
						&SLUICE_FUTEX_EVENT(&member->inbox));
}

static bool has_room(struct link *link, size_t ring, size_t bytes)
{
	if (link->written + bytes - sluice_load(&link->read) <= ring)
		return true;
	sluice_swap(&link->wants_room, true); /* pairs with the swap in coll_link_drop() */
	return link->written + bytes - sluice_load(&link->read) <= ring;
}

bool coll_link_write(struct sluice_group *group, unsigned int peer, const struct frame *frame,
		     const void *data)
{
	struct link *link = coll_link(group, group->rank, peer);
	size_t ring = coll_ring_bytes(group->ranks), bytes = coll_frame_bytes(frame);
	size_t at = (link->written & (ring - 1)) + sizeof(*frame);
	size_t size = data ? frame->size : 0, first = MIN(size, ring - at);

	if (!has_room(link, ring, bytes))
		return false;
	memcpy(link->ring + at - sizeof(*frame), frame, sizeof(*frame));
	if (size) {
		coll_publish(&group->link_publisher, group->loops, link->ring + at, data, first);
		coll_publish(&group->link_publisher, group->loops, link->ring, data + first,
			     size - first);
	}
	sluice_store(&link->written, link->written + bytes); /* pairs with coll_link_peek() */
	ring_doorbell(group, peer);
	return true;
}

bool coll_link_peek(const struct sluice_group *group, unsigned int peer, struct frame *frame)
{
	const struct link *link = coll_link(group, peer, group->rank);
	const char *next = link->ring + (link->read & (coll_ring_bytes(group->ranks) - 1));

	if (sluice_load(&link->written) == link->read)
		return false;
	memcpy(frame, next, sizeof(*frame));
	return true;
}

void coll_link_read(const struct sluice_group *group, unsigned int peer, void *data, size_t size)
{
	const struct link *link = coll_link(group, peer, group->rank);
	size_t ring = coll_ring_bytes(group->ranks);
	size_t at = (link->read & (ring - 1)) + sizeof(struct frame), first = MIN(size, ring - at);

	if (size) {
		group->loops->copy(data, link->ring + at, first);
		group->loops->copy(data + first, link->ring, size - first);
	}
}

void coll_link_drop(struct sluice_group *group, unsigned int peer, const struct frame *frame)
{
	struct link *link = coll_link(group, peer, group->rank);

	sluice_swap(&link->read, link->read + coll_frame_bytes(frame));
	if (sluice_load(&link->wants_room)) {
		sluice_store(&link->wants_room, false);
		ring_doorbell(group, peer);
	}
}
