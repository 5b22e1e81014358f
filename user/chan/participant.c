// SPDX-License-Identifier: MIT
/* Taking part in a channel, and repairing it after those who died doing so. */
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "chan.h"
#include "os/cancel.h"
#include "os/compat.h"

/* Each check also asks after so many others, in turn, whose deaths hold up only some memory. */
#define OTHERS_CHECKED 4

struct numbers {
	uint64_t bits[SLUICE_RING_PARTICIPANTS / 64];
};

static struct sluice_participant_record *record_of(sluice_chan *chan, unsigned int number)
{
	return sluice_participant(&chan->link.ring, number);
}

/* Takes @number for good, unless a living process has it. */
static int take_number(sluice_chan *chan, unsigned int number, void **token)
{
	int error = sluice_link_join(&chan->link, number, token);

	if (error)
		return error;
	sluice_raise(&chan->link.ring.header->participants_used, number + 1);
	return number;
}

/*
 * Low numbers keep scans short. Without the module the dead keep their numbers until someone looks,
 * so before it goes on to a new one, each newcomer tries a few that seem taken.
 */
static int find_number(sluice_chan *chan, void **token)
{
	struct sluice_ring *ring = &chan->link.ring;
	unsigned int used = sluice_participants_used(ring), first = sluice_now() % used;
	int number = -EBUSY;

	for (unsigned int i = 1; i < used && number == -EBUSY; i++)
		if (!sluice_load(&record_of(chan, i)->state))
			number = take_number(chan, i, token);
	for (unsigned int i = first ?: 1; i < first + 4 && i < used && number == -EBUSY; i++)
		number = take_number(chan, i, token);
	for (unsigned int i = 0; i < ring->participants && number == -EBUSY; i++)
		if ((used + i) % ring->participants)
			number = take_number(chan, (used + i) % ring->participants, token);
	return number == -EBUSY ? -EUSERS : number;
}

static void give_up_number(sluice_chan *chan, unsigned int number, void *token)
{
	if (chan->link.kind == SLUICE_LINK_PORTABLE)
		sluice_ring_repair(&chan->link.ring, number);
	sluice_presence_drop(token);
	/* So that what it held can be taken as soon as this returns. */
	if (sluice_link_is_device(&chan->link) && sluice_holds_used(&chan->link.ring))
		sluice_link_settle(&chan->link);
}

static void introduce(struct sluice_participant_record *record)
{
	record->pid = getpid();
	record->waiting[SLUICE_MESSAGE] = 0;
	record->waiting[SLUICE_ROOM] = 0;
	prctl(PR_GET_NAME, record->name);
	sluice_swap(&record->state, SLUICE_PRESENT);
}

int sluice_chan_join_slowly(sluice_chan *chan)
{
	uint64_t before = sluice_load(&chan->identity), epoch = sluice_epoch();
	struct sluice_participant_record *record;
	void *token;
	int number;

	if (before >> 32 == epoch)
		return 0;
	if (!sluice_chan_mapped(chan))
		return -EACCES;
	if (chan->link.kind == SLUICE_LINK_LOCAL) {
		sluice_store(&chan->identity, epoch << 32);
		return 0;
	}
	number = find_number(chan, &token);
	if (number < 0)
		return number;
	record = record_of(chan, number);
	if (sluice_load(&record->state))
		sluice_ring_repair(&chan->link.ring, number);
	introduce(record);
	if (sluice_cas(&chan->identity, before, epoch << 32 | sluice_identity(record, number)))
		chan->presence = token;
	else
		give_up_number(chan, number, token);
	return 0;
}

void sluice_chan_leave(sluice_chan *chan)
{
	if (!sluice_chan_joined(chan) || !chan->presence)
		return;
	/* A binding is the process's, and outlasts the handle. */
	if (sluice_load(&sluice_chan_record(chan)->state) & SLUICE_BOUND &&
	    !sluice_ring_closed(&chan->link.ring))
		return;
	give_up_number(chan, sluice_number(chan->identity), chan->presence);
}

int sluice_chan_bind(sluice_chan *chan)
{
	sluice_chan *base = chan->base;
	int error = sluice_chan_join(chan);

	if (error)
		return error;
	sluice_set_bits(&sluice_chan_record(chan)->state, SLUICE_BOUND);
	if (base->link.named && !chan->denied[SLUICE_ROOM]) {
		sluice_chan_repair_dead(base, SLUICE_BOUND);
		sluice_ring_restart(&base->link.ring);
		sluice_taker_tell(&base->link.ring, &base->taker);
	}
	return 0;
}

static int bind_child(sluice_chan *chan, int report)
{
	int error = sluice_chan_bind(chan);

	if (write(report, &error, sizeof(error)) < 0 || error)
		_exit(127);
	close(report);
	return 0;
}

/* Another thread's child may keep the pipe open, so its end is not the only sign of a death. */
static int await_binding(pid_t child, int report)
{
	struct pollfd signs[] = { { report, POLLIN, 0 },
				  { syscall(SYS_pidfd_open, child, 0), POLLIN, 0 } };
	int error;

	while (poll(signs, ARRAY_SIZE(signs), -1) < 0 && errno == EINTR)
		;
	if (read(report, &error, sizeof(error)) != sizeof(error))
		error = -EOWNERDEAD;
	if (signs[1].fd >= 0)
		close(signs[1].fd);
	return error;
}

pid_t sluice_chan_fork(sluice_chan *chan)
{
	SLUICE_DEFER_CANCEL();
	int ends[2], error = sluice_chan_join(chan);
	pid_t child;

	if (error || chan->base->link.kind == SLUICE_LINK_LOCAL)
		return error ?: -EINVAL;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	child = fork();
	if (!child) {
		int result = bind_child(chan, ends[1]);

		close(ends[0]);
		return result;
	}
	error = -errno;
	close(ends[1]);
	if (child > 0 && await_binding(child, ends[0]))
		sluice_ring_close(sluice_chan_ring(chan), EOWNERDEAD, "", 0);
	close(ends[0]);
	return child < 0 ? error : child;
}

static void repair(void *ring, unsigned int number)
{
	sluice_ring_repair(ring, number);
}

static void repair_if_dead(sluice_chan *chan, unsigned int number)
{
	struct sluice_link *link = &chan->link;

	if (sluice_load(&record_of(chan, number)->state))
		sluice_presence_if_dead(&link->file, number, repair, &link->ring);
}

void sluice_chan_repair_dead(sluice_chan *chan, uint32_t states)
{
	chan = chan->base;
	for (unsigned int number = sluice_participants_used(&chan->link.ring); --number;) {
		if (!(sluice_load(&record_of(chan, number)->state) & states))
			continue;
		if (sluice_link_is_device(&chan->link)) {
			sluice_link_settle(&chan->link);
			break;
		}
		repair_if_dead(chan, number);
	}
}

static void add(struct numbers *numbers, uint32_t identity)
{
	numbers->bits[sluice_number(identity) / 64] |= 1ULL << identity % 64;
}

/* Whoever has the oldest slot of a level reserved, or has made an offer. */
static void add_putters(struct sluice_ring *ring, struct numbers *numbers)
{
	struct sluice_claim claim;

	for (uint32_t level = sluice_top_level(ring) + 1; level--;) {
		if (sluice_ring_seek(ring, level, SLUICE_MESSAGE, &claim))
			continue;
		if (sluice_kind(claim.state) == SLUICE_RESERVED)
			add(numbers, sluice_argument(ring, claim.state));
	}
	if (!ring->shape.capacity && !sluice_level_find(ring, 0, 0, &claim))
		add(numbers, sluice_offer_putter(ring, &claim));
}

/* All of them if the ring is full, and whoever has reserved the slot that one of them is at. */
static void add_subscribers(struct sluice_ring *ring, struct numbers *numbers)
{
	struct sluice_claim claim;
	bool full = sluice_subscribers_used(ring) && sluice_ring_find_room(ring, &claim) == -EAGAIN;

	for (uint32_t index = sluice_subscribers_used(ring); index--;) {
		struct sluice_subscriber *subscriber = sluice_subscriber_at(ring, index);
		uint64_t state = subscriber ? sluice_load(&subscriber->state) : 0;

		if (!(state & SLUICE_SUBSCRIBER_ACTIVE) ||
		    sluice_ring_look(ring, 0, sluice_load(&subscriber->position), &claim))
			continue;
		if (sluice_kind(claim.state) == SLUICE_RESERVED)
			add(numbers, sluice_argument(ring, claim.state));
		if (full)
			add(numbers, state);
	}
}

static void add_suspects(struct sluice_ring *ring, struct numbers *numbers)
{
	uint32_t used = sluice_participants_used(ring);
	uint32_t turn = sluice_now() / SLUICE_TICK_NS * OTHERS_CHECKED % used;
	struct sluice_claim claim;
	bool starved = false;

	for (uint32_t class = 0; class < ring->classes; class ++)
		starved |= sluice_ring_starved(ring, sluice_class_size(class));
	for (uint32_t number = 1; number < used; number++)
		if (starved || (number + used - turn) % used < OTHERS_CHECKED ||
		    sluice_load(&sluice_participant(ring, number)->state) & SLUICE_BOUND)
			add(numbers, number);
	sluice_for_each_hold(ring, &claim)
		if (sluice_hold_kind(claim.hold_state) == SLUICE_HOLD_HELD)
			add(numbers, sluice_holder(claim.hold_state));
	add_putters(ring, numbers);
	add_subscribers(ring, numbers);
}

int sluice_chan_check_peers(sluice_chan *chan)
{
	struct sluice_link *link = &chan->base->link;
	struct numbers suspects = {};

	if (link->kind != SLUICE_LINK_PORTABLE)
		return 0;
	if (!sluice_chan_joined(chan->base) ||
	    !sluice_event_claim_tick(&link->events[SLUICE_MESSAGE]))
		return 0;
	if (!sluice_file_intact(&link->file))
		return -EBADF;
	add_suspects(&link->ring, &suspects);
	for (unsigned int number = sluice_participants_used(&link->ring); --number;)
		if (suspects.bits[number / 64] >> number % 64 & 1 &&
		    number != sluice_number(sluice_ring_self(&link->ring)))
			repair_if_dead(chan->base, number);
	return 0;
}
