// SPDX-License-Identifier: MIT
/* Taking part in a channel, and clearing up after those who died doing so. */
#include "chan.h"

/* Takes @number for good, unless a living process has it. */
static int take_seat(sluice_chan *chan, unsigned int number, void **token)
{
	struct sluice_ring_header *header = chan->link.ring.header;
	int error = sluice_link_sit(&chan->link, number, token);
	uint32_t used;

	if (error)
		return error;
	if (sluice_load(&header->seats[number]))
		sluice_ring_repair(&chan->link.ring, number);
	do
		used = sluice_load(&header->seats_used);
	while (used <= number && !sluice_cas(&header->seats_used, used, number + 1));
	sluice_swap(&header->seats[number], SLUICE_SEAT_TAKEN);
	return number;
}

/*
 * Low numbers keep scans short. Without the module the dead keep their seats until someone looks,
 * so before it goes on to a new one, each newcomer tries a few that seem taken.
 */
static int find_seat(sluice_chan *chan, void **token)
{
	struct sluice_ring *ring = &chan->link.ring;
	unsigned int used = sluice_ring_seats_used(ring), first = sluice_now() % used;
	int seat = -EBUSY;

	for (unsigned int i = 1; i < used && seat == -EBUSY; i++)
		if (!sluice_load(&ring->header->seats[i]))
			seat = take_seat(chan, i, token);
	for (unsigned int i = first ?: 1; i < first + 4 && i < used && seat == -EBUSY; i++)
		seat = take_seat(chan, i, token);
	for (unsigned int i = 0; i < ring->seats && seat == -EBUSY; i++)
		if ((used + i) % ring->seats)
			seat = take_seat(chan, (used + i) % ring->seats, token);
	return seat == -EBUSY ? -EUSERS : seat;
}

static void leave_seat(sluice_chan *chan, unsigned int number, void *token)
{
	if (chan->link.kind == SLUICE_LINK_PORTABLE)
		sluice_ring_repair(&chan->link.ring, number);
	sluice_presence_drop(token);
}

int sluice_chan_sit(sluice_chan *chan)
{
	uint64_t before = sluice_load(&chan->seat), epoch = sluice_epoch();
	void *token = NULL;
	int number = 0;

	if (before >> 32 == epoch)
		return (uint16_t)before;
	if (!sluice_chan_mapped(chan))
		return -EACCES;
	if (chan->link.kind != SLUICE_LINK_LOCAL)
		number = find_seat(chan, &token);
	if (number < 0)
		return number;
	if (sluice_cas(&chan->seat, before, epoch << 32 | number))
		chan->seat_token = token;
	else if (token)
		leave_seat(chan, number, token);
	return (uint16_t)sluice_load(&chan->seat);
}

void sluice_chan_stand(sluice_chan *chan)
{
	struct sluice_ring *ring = &chan->link.ring;
	unsigned int number = (uint16_t)chan->seat;

	if (chan->seat >> 32 != sluice_epoch() || !chan->seat_token)
		return;
	/* A binding is the process's, and outlasts the handle. */
	if (sluice_load(&ring->header->seats[number]) & SLUICE_SEAT_BOUND &&
	    !sluice_ring_closed(ring))
		return;
	leave_seat(chan, number, chan->seat_token);
}

int sluice_chan_bind(sluice_chan *chan)
{
	int seat = sluice_chan_seat(chan);

	if (seat < 0)
		return seat;
	__atomic_fetch_or(&chan->link.ring.header->seats[seat], SLUICE_SEAT_BOUND,
			  __ATOMIC_SEQ_CST);
	return 0;
}

static void repair(void *ring, unsigned int seat)
{
	sluice_ring_repair(ring, seat);
}

void sluice_chan_bury(sluice_chan *chan, unsigned int seat)
{
	struct sluice_link *link = &chan->link;

	if (sluice_link_is_device(link))
		sluice_link_settle(link);
	else if (seat && seat < link->ring.seats)
		sluice_presence_if_dead(&link->file, seat, repair, &link->ring);
}

void sluice_chan_bury_all(sluice_chan *chan, uint32_t mask)
{
	struct sluice_ring *ring = &chan->link.ring;

	for (unsigned int seat = sluice_ring_seats_used(ring); --seat;) {
		if (!(sluice_load(&ring->header->seats[seat]) & mask))
			continue;
		sluice_chan_bury(chan, seat);
		if (sluice_link_is_device(&chan->link))
			break;
	}
}

/* Returns whether the slot in the way of @side has changed. */
static bool bury_obstacle(sluice_chan *chan, enum sluice_side side)
{
	struct sluice_claim claim;
	int error = sluice_ring_seek(&chan->link.ring, side, &claim);

	if ((error && error != -EAGAIN) || !sluice_owned(claim.state))
		return false;
	sluice_chan_bury(chan, sluice_tag(claim.state));
	return !sluice_ring_unchanged(&claim);
}

/* A wake-up that the dead owed needs no finding: the waiter is awake, and looks again. */
int sluice_chan_check_peers(sluice_chan *chan)
{
	if (chan->link.kind != SLUICE_LINK_PORTABLE ||
	    !sluice_event_claim_tick(&chan->link.events[SLUICE_MESSAGE]))
		return 0;
	if (!sluice_file_intact(&chan->link.file))
		return -EBADF;
	sluice_chan_bury_all(chan, SLUICE_SEAT_BOUND);
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++)
		for (int i = 0; i < SLUICE_SEATS && bury_obstacle(chan, side); i++)
			;
	return 0;
}
