// SPDX-License-Identifier: MIT
/*
 * Conditions: a table of waiters. A waiter owns its entry throughout, and anyone may free the entry
 * of a dead process. A notify is a single compare-and-swap of the state and the value together, so
 * it has no half-way point to die at.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "os/epoch.h"
#include "os/presence.h"
#include "os/region.h"
#include "select.h"

#define MAX_ERRNO 4095
/* In an outcome, beside the errno: the notify was for one waiter, not for all. */
#define FOR_ONE (1U << 31)

/*
 * An entry's state is 0 while it is free. Its low half has one of these flags, and the number of
 * the owner's presence. Its high half is a ticket while it waits, and then the outcome.
 */
#define WAITING (1U << 31)
#define NOTIFIED (1U << 30)
#define OWNER (NOTIFIED - 1)

union entry {
	struct {
		uint64_t state;
		int64_t value;
	};
	unsigned __int128 whole;
};

struct table {
	struct sluice_eventcount eventcount;
	uint32_t tickets;
	uint32_t owners; /* counts up, so that a dead owner's number does not come back to life */
	uint32_t used;	 /* no entry from here up has ever been taken */
	union entry entries[SLUICE_MAX_WAITERS];
};

struct sluice_cond {
	struct table *table;
	struct sluice_event event;
	struct sluice_file file; /* not for a local condition */
	uint64_t owner; /* this process: its epoch in the high half, its number in the low */
	void *presence;
	uint32_t first_free; /* only a hint */
};

#define for_each_used(entry, table)                                                             \
	for (union entry *entry = (table)->entries, *end = entry + used_of(table); entry < end; \
	     entry++)

static uint32_t used_of(const struct table *table)
{
	uint32_t used = sluice_load(&table->used);

	return used < SLUICE_MAX_WAITERS ? used : SLUICE_MAX_WAITERS;
}

static uint64_t state_of(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* This process's number, which it claims on first use, or an error. */
static int own_number(sluice_cond *cond)
{
	uint64_t before = sluice_load(&cond->owner);
	uint32_t epoch = sluice_epoch(), number;
	void *presence;
	int error;

	if (cond->event.local || before >> 32 == epoch)
		return before & OWNER;
	do {
		number = sluice_add(&cond->table->owners, 1) & OWNER;
		error = sluice_presence_claim(&cond->file, number, &presence);
	} while (error == -EBUSY);
	if (error)
		return error;
	if (sluice_cas(&cond->owner, before, state_of(epoch, number)))
		cond->presence = presence;
	else
		sluice_presence_drop(presence);
	return sluice_load(&cond->owner) & OWNER;
}

static bool free_if_dead(sluice_cond *cond, union entry *entry, uint64_t state)
{
	if (cond->event.local ||
	    sluice_load(&cond->owner) == state_of(sluice_epoch(), state & OWNER) ||
	    sluice_presence_held(&cond->file, state & OWNER))
		return false;
	sluice_cas(&entry->state, state, 0);
	return true;
}

/* How many tickets have been given since @state's; negative if it is later than @now, or none. */
static int32_t age(uint32_t now, uint64_t state)
{
	return state & WAITING ? (int32_t)(now - (uint32_t)(state >> 32)) : -1;
}

/* Returns whether the waiter at @entry, if it is still as in @state, has been notified. */
static bool notify_entry(sluice_cond *cond, union entry *entry, uint64_t state, int64_t value,
			 uint32_t outcome)
{
	union entry before = { { state, sluice_load(&entry->value) } };
	union entry after = { { state_of(outcome, NOTIFIED | (state & OWNER)), value } };

	/* The dead must not be counted, nor swallow a notify. */
	return !free_if_dead(cond, entry, state) &&
	       sluice_cas(&entry->whole, before.whole, after.whole);
}

static int notify_all(sluice_cond *cond, uint32_t now, int64_t value, uint32_t outcome)
{
	int woken = 0;

	for_each_used(entry, cond->table)
	{
		uint64_t state = sluice_load(&entry->state);

		woken += age(now, state) >= 0 && notify_entry(cond, entry, state, value, outcome);
	}
	return woken;
}

static int notify_oldest(sluice_cond *cond, uint32_t now, int64_t value, uint32_t outcome)
{
	union entry *oldest;
	uint64_t its_state;

	do {
		oldest = NULL;
		its_state = 0;
		for_each_used(entry, cond->table)
		{
			uint64_t state = sluice_load(&entry->state);

			if (age(now, state) > age(now, its_state)) {
				oldest = entry;
				its_state = state;
			}
		}
	} while (oldest && !notify_entry(cond, oldest, its_state, value, outcome | FOR_ONE));
	return !!oldest;
}

int sluice_cond_notify(sluice_cond *cond, int64_t value, int error, unsigned int flags)
{
	uint32_t now = sluice_load(&cond->table->tickets);
	int woken;

	if (error > 0 || error < -MAX_ERRNO || flags & ~SLUICE_COND_ALL)
		return -EINVAL;
	woken = (flags ? notify_all : notify_oldest)(cond, now, value, -error);
	if (woken)
		sluice_notify_one(&cond->event);
	return woken;
}

static ssize_t attempt_wait(struct sluice_case *c)
{
	return SLUICE_NOT_YET;
}

/* A case keeps its entry's index in state[0], and what it wrote there in state[1]. */
static bool take_entry(sluice_cond *cond, struct sluice_case *c)
{
	uint32_t first = sluice_load(&cond->first_free), used;
	struct table *table = cond->table;

	for (uint32_t i = 0; i < SLUICE_MAX_WAITERS; i++) {
		uint32_t index = (first + i) % SLUICE_MAX_WAITERS;
		uint64_t *state = &table->entries[index].state;

		do
			used = sluice_load(&table->used);
		while (used <= index && !sluice_cas(&table->used, used, index + 1));
		if (!sluice_load(state) && sluice_cas(state, 0, c->state[1])) {
			c->state[0] = index;
			sluice_store(&cond->first_free, index + 1);
			return true;
		}
	}
	return false;
}

static int enter_wait(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	sluice_cond *cond = c->object;
	int owner = own_number(cond);

	if (owner < 0)
		return owner;
	*event = &cond->event;
	c->state[1] = state_of(sluice_add(&cond->table->tickets, 1), WAITING | owner);
	if (take_entry(cond, c))
		return 0;
	for_each_used(entry, cond->table) free_if_dead(cond, entry, sluice_load(&entry->state));
	return take_entry(cond, c) ? 0 : -EUSERS;
}

static union entry *entry_of(const struct sluice_case *c)
{
	return &((sluice_cond *)c->object)->table->entries[c->state[0]];
}

static bool notified(struct sluice_case *c)
{
	return sluice_load(&entry_of(c)->state) != c->state[1];
}

/* A notifier may have been stopped before its wake-up, and in a crowd few wake by themselves. */
static int wake_notified(struct sluice_case *c)
{
	sluice_cond *cond = c->object;

	if (!(sluice_load(&cond->table->eventcount.queues[false].sleepers) &
	      SLUICE_SLEEPERS_LEVEL) ||
	    !sluice_event_claim_tick(&cond->event))
		return 0;
	for_each_used(entry, cond->table)
	{
		uint64_t state = sluice_load(&entry->state);

		if (state & NOTIFIED && !free_if_dead(cond, entry, state)) {
			sluice_wake_one(&cond->event);
			break;
		}
	}
	return 0;
}

static ssize_t leave_wait(struct sluice_case *c, bool wanted)
{
	union entry *entry = entry_of(c);
	sluice_cond *cond = c->object;
	uint32_t outcome;
	int64_t value;
	int error;

	if (c->state[0] < sluice_load(&cond->first_free))
		sluice_store(&cond->first_free, c->state[0]);
	if (sluice_cas(&entry->state, c->state[1], 0))
		return SLUICE_NOT_YET;
	outcome = sluice_load(&entry->state) >> 32;
	error = -(int)(outcome & MAX_ERRNO);
	value = sluice_load(&entry->value);
	sluice_store(&entry->state, 0);

	if (wanted && c->data)
		memcpy(c->data, &value, sizeof(value));
	if (!wanted && outcome & FOR_ONE)
		sluice_cond_notify(cond, value, error, 0);
	return error;
}

static const struct sluice_case_ops wait_ops = {
	.attempt = attempt_wait,
	.enter = enter_wait,
	.ready = notified,
	.check_peers = wake_notified,
	.leave = leave_wait,
};

struct sluice_case sluice_case_cond(sluice_cond *cond, int64_t *value)
{
	return (struct sluice_case){ .ops = &wait_ops, .object = cond, .data = value };
}

int sluice_cond_wait(sluice_cond *cond, int64_t *value, int64_t timeout)
{
	struct sluice_case c = sluice_case_cond(cond, value);

	return sluice_await(&c, timeout);
}

static int map_table(sluice_cond *cond, bool local)
{
	int flags = local ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	struct table *table;

	if (!local) {
		int fd = sluice_region_create("sluice-cond", sizeof(*table));
		int error = fd < 0 ? fd : sluice_file_init(&cond->file, fd);

		if (error)
			return error;
	}
	table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE, flags, cond->file.fd, 0);
	if (table == MAP_FAILED)
		return -errno;
	cond->table = table;
	cond->event = SLUICE_FUTEX_EVENT(&table->eventcount);
	cond->event.local = local;
	return 0;
}

int sluice_cond_create(unsigned int flags, sluice_cond **out)
{
	sluice_cond *cond;
	int error;

	if (flags & ~SLUICE_CHAN_LOCAL)
		return -EINVAL;
	cond = calloc(1, sizeof(*cond));
	if (!cond)
		return -ENOMEM;
	cond->file.fd = -1;
	error = map_table(cond, flags);
	if (error)
		sluice_cond_free(cond);
	else
		*out = cond;
	return error;
}

void sluice_cond_free(sluice_cond *cond)
{
	if (!cond)
		return;
	if (cond->owner >> 32 == sluice_epoch())
		sluice_presence_drop(cond->presence);
	if (cond->table)
		munmap(cond->table, sizeof(*cond->table));
	sluice_file_close(&cond->file);
	free(cond);
}
