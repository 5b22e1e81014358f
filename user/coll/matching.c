// SPDX-License-Identifier: MIT
/*
 * A short message is sent at once, and the receiver stores it if no receive matches it yet. A long
 * one is only offered, and its data follows the acceptance. So a message that nobody wants yet
 * blocks no later one. Short messages count as long while the receiver stores too many.
 */
#include "matching.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "link.h"

/* How much a rank stores from one peer, in rings. */
#define STORED_RINGS 2

struct early_message {
	TAILQ_ENTRY(early_message) queued;
	unsigned int peer;
	struct frame frame;
	char data[];
};

int coll_matching_init(struct matching *matching, struct sluice_group *group)
{
	matching->group = group;
	TAILQ_INIT(&matching->posted);
	TAILQ_INIT(&matching->early);
	TAILQ_INIT(&matching->complete);
	matching->peers = calloc(group->ranks, sizeof(*matching->peers));
	for (unsigned int rank = 0; matching->peers && rank < group->ranks; rank++) {
		struct transfers *transfers = &matching->peers[rank];

		TAILQ_INIT(&transfers->unsent);
		TAILQ_INIT(&transfers->offered);
		TAILQ_INIT(&transfers->sending);
		TAILQ_INIT(&transfers->accepting);
		TAILQ_INIT(&transfers->receiving);
	}
	return matching->peers ? 0 : -ENOMEM;
}

void coll_matching_free(struct matching *matching)
{
	for (struct early_message *early = TAILQ_FIRST(&matching->early), *next; early;
	     early = next) {
		next = TAILQ_NEXT(early, queued);
		free(early);
	}
	free(matching->peers);
}

static bool matches(const struct sluice_request *receive, unsigned int peer, int tag)
{
	return (receive->peer == peer || receive->peer == SLUICE_ANY_RANK) &&
	       (receive->call.tag == tag || receive->call.tag == SLUICE_ANY_TAG);
}

/* A short message's data is at @stored, or else still in the link. */
static void match(struct matching *matching, struct sluice_request *receive, unsigned int peer,
		  const struct frame *frame, const char *stored)
{
	struct sluice_group *group = matching->group;
	struct link *link = coll_link(group, peer, group->rank);

	if (receive->call.received)
		*receive->call.received = (struct sluice_received){ peer, frame->tag, frame->size };
	if (frame->size > receive->size) {
		coll_fail(group, -EMSGSIZE,
			  "rank %u sent %zu bytes with tag %d, and rank %u has room for %zu", peer,
			  (size_t)frame->size, frame->tag, group->rank, receive->size);
		return;
	}
	receive->peer = peer;
	receive->size = frame->size;
	receive->offer = frame->offer;
	if (frame->kind == FRAME_OFFER) {
		coll_requeue(receive, &matching->peers[peer].accepting);
		return;
	}
	if (!stored)
		coll_link_read(group, peer, receive->call.recv, frame->size);
	else if (frame->size)
		memcpy(receive->call.recv, stored, frame->size);
	sluice_store(&link->matched, link->matched + coll_frame_bytes(frame));
	coll_requeue(receive, &matching->complete);
}

static void take_message(struct matching *matching, unsigned int peer, const struct frame *frame)
{
	size_t size = frame->kind == FRAME_SHORT ? frame->size : 0;
	struct sluice_group *group = matching->group;
	struct sluice_request *receive;
	struct early_message *early;

	TAILQ_FOREACH(receive, &matching->posted, queued) {
		if (matches(receive, peer, frame->tag)) {
			match(matching, receive, peer, frame, NULL);
			return;
		}
	}
	early = malloc(sizeof(*early) + size);
	if (!early) {
		coll_fail(group, -ENOMEM, "rank %u ran out of memory", group->rank);
		return;
	}
	*early = (struct early_message){ .peer = peer, .frame = *frame };
	coll_link_read(group, peer, early->data, size);
	TAILQ_INSERT_TAIL(&matching->early, early, queued);
}

static void take_acceptance(struct transfers *transfers, const struct frame *frame)
{
	struct sluice_request *send;

	TAILQ_FOREACH(send, &transfers->offered, queued) {
		if (send->offer == frame->offer) {
			coll_requeue(send, &transfers->sending);
			return;
		}
	}
}

static void note_moved(struct matching *matching, struct sluice_request *request, size_t bytes)
{
	request->moved += bytes;
	if (request->moved == request->size)
		coll_requeue(request, &matching->complete);
}

static void take_frames(struct matching *matching, unsigned int peer)
{
	struct transfers *transfers = &matching->peers[peer];
	struct sluice_group *group = matching->group;
	struct frame frame;

	while (!coll_failure(group) && coll_link_peek(group, peer, &frame)) {
		struct sluice_request *receive = TAILQ_FIRST(&transfers->receiving);

		if (frame.kind == FRAME_ACCEPT) {
			take_acceptance(transfers, &frame);
		} else if (frame.kind != FRAME_DATA) {
			take_message(matching, peer, &frame);
		} else if (receive) {
			coll_link_read(group, peer, receive->call.recv + receive->moved,
				       frame.size);
			note_moved(matching, receive, frame.size);
		}
		coll_link_drop(group, peer, &frame);
	}
}

/* These three return false once their list is empty or the link is full. */

static bool put_acceptance(struct matching *matching, unsigned int peer)
{
	struct transfers *transfers = &matching->peers[peer];
	struct sluice_request *receive = TAILQ_FIRST(&transfers->accepting);
	struct frame frame = { .kind = FRAME_ACCEPT };

	if (receive)
		frame.offer = receive->offer;
	if (!receive || !coll_link_write(matching->group, peer, &frame, NULL))
		return false;
	coll_requeue(receive, &transfers->receiving);
	return true;
}

static bool put_message(struct matching *matching, unsigned int peer)
{
	struct transfers *transfers = &matching->peers[peer];
	struct sluice_request *send = TAILQ_FIRST(&transfers->unsent);
	struct sluice_group *group = matching->group;
	struct frame frame;
	size_t stored;

	if (!send)
		return false;
	frame = (struct frame){ FRAME_SHORT, send->call.tag, send->size,
				.offer = transfers->offers };
	stored = transfers->short_sent - sluice_load(&coll_link(group, group->rank, peer)->matched);
	if (send->size > coll_frame_limit(group) ||
	    stored >= STORED_RINGS * coll_ring_bytes(group->ranks))
		frame.kind = FRAME_OFFER;
	if (!coll_link_write(group, peer, &frame,
			     frame.kind == FRAME_SHORT ? send->call.send : NULL))
		return false;
	if (frame.kind == FRAME_SHORT)
		transfers->short_sent += coll_frame_bytes(&frame);
	else
		send->offer = transfers->offers++;
	coll_requeue(send, frame.kind == FRAME_SHORT ? &matching->complete : &transfers->offered);
	return true;
}

/* Parts are half as long as they could be, so that the ring holds several. */
static bool put_data(struct matching *matching, unsigned int peer)
{
	struct sluice_request *send = TAILQ_FIRST(&matching->peers[peer].sending);
	struct frame frame = { .kind = FRAME_DATA };

	if (!send)
		return false;
	frame.size = MIN(send->size - send->moved, coll_frame_limit(matching->group) / 2);
	if (!coll_link_write(matching->group, peer, &frame, send->call.send + send->moved))
		return false;
	note_moved(matching, send, frame.size);
	return true;
}

void coll_matching_serve(struct matching *matching, unsigned int peer)
{
	take_frames(matching, peer);
	while (!coll_failure(matching->group) &&
	       (put_acceptance(matching, peer) || put_message(matching, peer) ||
		put_data(matching, peer)))
		;
}

void coll_matching_post(struct matching *matching, struct sluice_request *request)
{
	struct early_message *early;

	if (request->call.kind == SLUICE_CALL_SEND) {
		coll_requeue(request, &matching->peers[request->peer].unsent);
		coll_matching_serve(matching, request->peer);
		return;
	}
	coll_requeue(request, &matching->posted);
	TAILQ_FOREACH(early, &matching->early, queued) {
		if (matches(request, early->peer, early->frame.tag)) {
			TAILQ_REMOVE(&matching->early, early, queued);
			match(matching, request, early->peer, &early->frame, early->data);
			coll_matching_serve(matching, early->peer);
			free(early);
			return;
		}
	}
}
