// SPDX-License-Identifier: MIT
/* What a channel has in it, and who uses it. */
#include <stdlib.h>
#include <string.h>

#include "message.h"

static int read_stat(sluice_chan *chan, unsigned int flags, struct sluice_ioc_stat *stat)
{
	struct sluice_link *link = &chan->base->link;

	if (sluice_link_is_device(link))
		return sluice_link_stat(link, flags, stat);
	/* To count a broadcast's messages, it drops those that everyone has had. */
	if (link->ring.shape.flags & SLUICE_SHAPE_BROADCAST) {
		int error = sluice_chan_join(chan);

		if (error)
			return error;
	}
	sluice_chan_repair_dead(chan, SLUICE_PRESENT);
	sluice_ring_stat(&link->ring, flags, stat);
	return 0;
}

int sluice_chan_stat(sluice_chan *chan, struct sluice_chan_stat *out)
{
	struct sluice_ioc_stat stat;
	int error = read_stat(chan, 0, &stat);

	if (error)
		return error;
	*out = (struct sluice_chan_stat){
		.capacity = stat.shape.flags & SLUICE_SHAPE_UNBOUNDED ? SLUICE_UNBOUNDED :
									stat.shape.capacity,
		.max_size = stat.shape.max_size,
		.length = stat.length,
		.flags = (stat.shape.flags & SLUICE_SHAPE_STREAM ? SLUICE_CHAN_STREAM : 0) |
			 (stat.shape.flags & SLUICE_SHAPE_BROADCAST ? SLUICE_CHAN_BROADCAST : 0),
		.participants = stat.participants,
		.closed = -(int)stat.closed,
	};
	memcpy(out->reason, stat.reason, sizeof(out->reason));
	return 0;
}

/* Fills a caller's struct of @room bytes, which begins with that size, from ours of @size. */
static void copy_out(void *out, size_t room, const void *ours, size_t size)
{
	memset(out, 0, room);
	memcpy(out, ours, sluice_least(room, size));
	memcpy(out, &room, sizeof(room));
}

static uint64_t memory_of(struct sluice_link *link, const struct sluice_ioc_stat *stat)
{
	if (link->kind == SLUICE_LINK_LOCAL)
		return sluice_ring_warm_bytes(&link->ring);
	return link->kind == SLUICE_LINK_PORTABLE ? sluice_link_memory(link) : stat->memory;
}

int sluice_chan_counters(sluice_chan *chan, struct sluice_chan_counters *out)
{
	struct sluice_chan_counters counters;
	struct sluice_ioc_stat stat;
	int error = out->size < sizeof(out->size) ? -EINVAL :
						    read_stat(chan, SLUICE_STAT_BYTES, &stat);

	if (error)
		return error;
	counters = (struct sluice_chan_counters){
		.length = stat.length,
		.bytes = stat.bytes,
		.memory = memory_of(&chan->base->link, &stat),
		.put = stat.put,
		.taken = stat.put - sluice_least(stat.put, stat.length + stat.held + stat.aside),
		.held = stat.held,
		.returned = stat.returned,
		.redelivered = stat.redelivered,
		.aside = stat.aside,
		.max_held = stat.shape.max_held,
		.max_returns = stat.shape.max_returns,
		.subscribers = stat.subscribers,
		.restarts = stat.restarts,
	};
	copy_out(out, out->size, &counters, sizeof(counters));
	return 0;
}

/* These fill in a table that is indexed by number. */

static void note_holds(struct sluice_ring *ring, struct sluice_participant *all)
{
	int64_t now = sluice_now();
	struct sluice_claim claim;

	sluice_for_each_hold(ring, &claim) {
		struct sluice_participant *holder =
			&all[sluice_number(sluice_holder(claim.hold_state))];
		int64_t age = now - sluice_load(&claim.hold->since);

		if (sluice_hold_kind(claim.hold_state) != SLUICE_HOLD_HELD)
			continue;
		holder->held++;
		if (age > holder->held_for)
			holder->held_for = age;
	}
}

static void note_calls(struct sluice_ring *ring, struct sluice_participant *all)
{
	for (uint32_t index = sluice_calls_used(ring); index--;) {
		struct sluice_call_entry *call = sluice_call_at(ring, index);
		uint64_t client = call ? sluice_load(&call->client) : 0;

		if (client & SLUICE_CALL_PENDING)
			all[sluice_number(client)].flags |= SLUICE_PARTICIPANT_CALLING;
	}
}

static void note_subscribers(struct sluice_ring *ring, struct sluice_participant *all)
{
	uint64_t tail = sluice_sequence(ring, 0, sluice_ring_tail(ring, 0));

	for (uint32_t index = sluice_subscribers_used(ring); index--;) {
		struct sluice_subscriber *subscriber = sluice_subscriber_at(ring, index);
		uint64_t state = subscriber ? sluice_load(&subscriber->state) : 0, at;
		struct sluice_participant *owner = &all[sluice_number(state)];

		if (!(state & SLUICE_SUBSCRIBER_ACTIVE))
			continue;
		at = sluice_sequence(ring, 0, sluice_load(&subscriber->position));
		owner->flags |= SLUICE_PARTICIPANT_SUBSCRIBED;
		owner->lag = sluice_most(owner->lag, tail - sluice_least(tail, at));
	}
}

/* Number 0 stands for all who use the device, and shows only if they subscribe. */
static bool note_record(struct sluice_ring *ring, uint32_t number, struct sluice_participant *out)
{
	struct sluice_participant_record *record = sluice_participant(ring, number);
	uint32_t state = sluice_load(&record->state);

	out->pid = record->pid;
	memcpy(out->name, record->name, sizeof(out->name) - 1);
	out->flags |= (state & SLUICE_BOUND ? SLUICE_PARTICIPANT_BOUND : 0) |
		      (sluice_load(&record->waiting[SLUICE_MESSAGE]) ? SLUICE_PARTICIPANT_TAKING :
								       0) |
		      (sluice_load(&record->waiting[SLUICE_ROOM]) ? SLUICE_PARTICIPANT_PUTTING : 0);
	return number ? state : out->flags || out->held;
}

ssize_t sluice_chan_participants(sluice_chan *chan, struct sluice_participant *out, size_t count)
{
	struct sluice_ring *ring = sluice_chan_ring(chan);
	size_t size = count ? out->size : sizeof(*out), found = 0;
	struct sluice_participant *all;

	if (!sluice_chan_mapped(chan))
		return -EACCES;
	if (size < sizeof(out->size))
		return -EINVAL;
	all = calloc(SLUICE_RING_PARTICIPANTS, sizeof(*all));
	if (!all)
		return -ENOMEM;
	sluice_chan_repair_dead(chan, SLUICE_PRESENT);
	note_holds(ring, all);
	note_calls(ring, all);
	note_subscribers(ring, all);
	for (uint32_t number = 0; number < sluice_participants_used(ring); number++)
		if (note_record(ring, number, &all[number]) && found++ < count)
			copy_out((char *)out + (found - 1) * size, size, &all[number],
				 sizeof(*all));
	free(all);
	return found;
}
