// SPDX-License-Identifier: MIT
#include "barrier.h"

#include "failure.h"
#include "fold.h"
#include "signature.h"

/* A rank that has run out of arrivals waits until it is only this far ahead. */
#define RESUME_AHEAD (NR_ARRIVALS * 3 / 4)
/* How many arrivals ahead lines are fetched, while ranks do not wait for each other. */
#define WRITE_AHEAD 4
#define READ_AHEAD 16
#define READ_AHEAD_BYTES (24UL << 10)

/* Checks that the arrival of @rank is for this rank's call. */
static inline int compare(struct sluice_group *group, unsigned int rank,
			  const struct arrival *theirs)
{
	if (likely(signatures_agree(group->signature, theirs->signature) &&
		   theirs->history == group->history))
		return 0;
	return coll_fail_disagreement(group, group->rank, group->signature, rank,
				      theirs->signature);
}

/* Gathers what the @count subtrees that start every @span ranks have brought into the first's. */
static int merge(struct sluice_group *group, const struct call *call, unsigned int first,
		 unsigned int count, unsigned int span)
{
	const char *payloads[FAN_IN];
	unsigned int flags = 0;

	for (unsigned int i = 0, rank = first; i < count; i++, rank += span) {
		const struct arrival *arrival = coll_arrival(group, rank, group->barrier);
		int error = compare(group, rank, arrival);

		if (error)
			return error;
		flags |= arrival->flags;
		payloads[i] = coll_payload(group, rank);
	}
	if (flags)
		coll_arrival(group, first, group->barrier)->flags = flags;
	if (call && count > 1)
		coll_fold(call, coll_payload(group, first),
			  &(struct operands){ .at = payloads, .count = count }, call->bytes);
	return 0;
}

static struct arrival *release_of(const struct sluice_group *group, uint32_t barrier)
{
	return &group->shared->releases[barrier % NR_ARRIVALS];
}

/*
 * The last to arrive at a node merges it and goes on up, so no rank waits before the end, and a
 * line is shared by at most FAN_IN writers. The one that merges the root releases the others.
 */
static void climb(struct sluice_group *group, const struct call *call)
{
	struct arrival *release = release_of(group, group->barrier);
	unsigned int ranks = group->ranks, level = 0;

	for (unsigned int span = 1; span < ranks; span *= FAN_IN) {
		unsigned int node = group->rank / (span * FAN_IN), first = node * span * FAN_IN;
		unsigned int count = MIN(howmany(ranks - first, span), FAN_IN);
		uint32_t *arrived =
			&group->shared->arrived[level + node][group->barrier % NR_ARRIVALS];

		/* Pairs with itself: the last to arrive sees what all the others wrote. */
		if (__atomic_add_fetch(arrived, 1, __ATOMIC_ACQ_REL) < count)
			return;
		sluice_store(arrived, 0);
		if (merge(group, call, first, count, span))
			return;
		level += howmany(ranks, span * FAN_IN);
	}
	release->flags = coll_arrival(group, 0, group->barrier)->flags;
	sluice_store(&release->barrier, group->barrier); /* pairs with coll_reached() */
	coll_wake(group);
}

static inline void post(struct sluice_group *group, struct arrival *arrival, uint32_t number,
			unsigned int flags)
{
	group->history = group->history * 31 + signature_without_count(group->signature) % 65521;
	arrival->flags = group->flags = flags;
	arrival->in_outbox = group->in_outbox;
	arrival->history = group->history;
	arrival->signature = group->signature;
	sluice_store(&arrival->barrier, number); /* pairs with coll_reached() */
	coll_note_cpu(group);
}

static inline void arrive(struct sluice_group *group, unsigned int flags, const struct call *call)
{
	uint32_t number = ++group->barrier;

	if (!group->in_outbox)
		group->outbox_starts[number % NR_ARRIVALS] = group->outbox_end;
	post(group, coll_arrival(group, group->rank, number), number, flags);
	group->in_outbox = false;
	if (group->ranks > FAN_IN)
		climb(group, call);
}

void coll_arrive(struct sluice_group *group, unsigned int flags)
{
	if (!group->paired) {
		arrive(group, flags, NULL);
		return;
	}
	group->pair_barrier++;
	post(group, coll_pair_arrival(group, group->rank, group->pair_barrier), group->pair_barrier,
	     flags);
}

void coll_arrive_reducing(struct sluice_group *group, const struct call *call)
{
	arrive(group, 0, call);
}

/*
 * In a series of calls, fetches the next few from @rank at once. If it is not that far ahead, to
 * ask for those lines would only take them from under its stores.
 */
static void read_ahead(const struct sluice_group *group, unsigned int rank)
{
	const struct arrival *now = coll_arrival(group, rank, group->barrier);
	const struct arrival *later = coll_arrival(group, rank, group->barrier + READ_AHEAD);
	const char *payload = coll_payload(group, rank);
	size_t bytes = 0;

	if (!coll_reached(&later->barrier, group->barrier + READ_AHEAD))
		return;
	for (unsigned int i = 1; i < READ_AHEAD; i++)
		__builtin_prefetch(coll_arrival(group, rank, group->barrier + i));
	if (now->in_outbox && later->in_outbox)
		bytes = later->offset - now->offset;
	for (size_t at = 0; at < bytes && bytes <= READ_AHEAD_BYTES; at += CACHE_LINE)
		__builtin_prefetch(payload + at);
}

/* Returns the flags of @rank. @peer says whom else the caller is going to wait for. */
static inline int await_rank(struct sluice_group *group, unsigned int rank, unsigned int peer)
{
	const struct arrival *arrival = coll_arrival(group, rank, group->barrier);
	int error = 0;

	if (!coll_reached(&arrival->barrier, group->barrier))
		error = coll_await(group, &arrival->barrier, group->barrier, peer);
	else if (group->repeats && group->barrier % READ_AHEAD == 0)
		read_ahead(group, rank);
	return error ?: compare(group, rank, arrival) ?: arrival->flags;
}

/* A few ranks each read every arrival: one trip of a cache line, and no rank runs twice. */
static int read_arrivals(struct sluice_group *group)
{
	int flags = group->flags;

	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		int theirs = rank == group->rank ? 0 : await_rank(group, rank, AT_BARRIER);

		if (theirs < 0)
			return theirs;
		flags |= theirs;
	}
	/* Sleepers have nothing to do until the last rank comes, and that one never sleeps. */
	coll_wake(group);
	return flags;
}

static int await_release(struct sluice_group *group)
{
	const struct arrival *release = release_of(group, group->barrier);

	return coll_await(group, &release->barrier, group->barrier, AT_BARRIER) ?: release->flags;
}

static int read_pair(struct sluice_group *group)
{
	const struct arrival *arrival = coll_pair_arrival(group, !group->rank, group->pair_barrier);
	int error = 0;

	sluice_prefetch_to_write(arrival);
	if (!coll_reached(&arrival->barrier, group->pair_barrier))
		error = coll_await_pair(group, arrival);
	error = error ?: compare(group, !group->rank, arrival);
	coll_wake(group);
	return error ?: group->flags | arrival->flags;
}

int coll_await_all(struct sluice_group *group)
{
	int flags;

	if (group->paired)
		flags = read_pair(group);
	else
		flags = group->ranks > FAN_IN ? await_release(group) : read_arrivals(group);
	if (flags >= 0)
		group->all_arrived = group->barrier;
	return flags;
}

int coll_await_some(struct sluice_group *group, unsigned int first, unsigned int end)
{
	sluice_prefetch_to_write(coll_arrival(group, group->rank, group->barrier + WRITE_AHEAD));
	/* In a tree, only those that need this rank's data wait for it in particular. */
	if (group->ranks <= FAN_IN || (first <= group->rank && group->rank < end))
		coll_wake(group);
	for (unsigned int rank = first; rank < end; rank++) {
		int flags = rank == group->rank ? 0 : await_rank(group, rank, rank);

		if (flags < 0)
			return flags;
	}
	/* The next arrival must not overwrite one that a rank may still read. */
	if (unlikely(group->barrier - group->all_arrived >= NR_ARRIVALS - 1))
		return coll_catch_up(group, group->barrier - RESUME_AHEAD);
	return 0;
}

int coll_catch_up(struct sluice_group *group, uint32_t barrier)
{
	int error = 0;

	group->all_arrived = barrier;
	if (group->ranks > FAN_IN)
		return coll_await(group, &release_of(group, barrier)->barrier, barrier, AT_BARRIER);
	for (unsigned int rank = 0; rank < group->ranks && !error; rank++)
		error = coll_await(group, &coll_arrival(group, rank, barrier)->barrier, barrier,
				   rank);
	return error;
}
