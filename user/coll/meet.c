// SPDX-License-Identifier: MIT
/* The meeting: a barrier that also checks that every rank is in the same call. */
#include "group.h"

static void arrive(struct sluice_group *group, unsigned int remarks)
{
	struct post *post = coll_post(group, group->rank, ++group->meeting);

	post->remarks = remarks;
	post->signature = group->signature;
	sluice_store(&post->meeting, group->meeting); /* pairs with coll_reached() */
	coll_note_cpu(group);
}

static unsigned int remarks_in(const struct sluice_group *group, const struct post *post)
{
	return post->remarks | (post->signature != group->signature ? REMARK_MISMATCH : 0);
}

static int conclude(struct sluice_group *group, unsigned int remarks)
{
	if (unlikely(remarks & REMARK_DECLINE))
		return -ENOTSUP;
	if (unlikely(remarks & REMARK_MISMATCH))
		return coll_fail(group, -EINVAL);
	return remarks;
}

/* A few ranks each read every post: one trip of a cache line, and no rank runs twice. */
static int read_posts(struct sluice_group *group, unsigned int remarks)
{
	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		const struct post *post = coll_post(group, rank, group->meeting);

		if (rank == group->rank)
			continue;
		if (!coll_reached(&post->meeting, group->meeting)) {
			int error = coll_await(group, &post->meeting, group->meeting, EVERYONE);

			if (error)
				return error;
		}
		remarks |= remarks_in(group, post);
	}
	/* Sleepers have nothing to do until the last rank comes, and that one never sleeps. */
	coll_wake(group);
	return conclude(group, remarks);
}

/* Gathers what the @count subtrees that start every @span ranks have said into the first's post. */
static void merge(struct sluice_group *group, const struct call *call, unsigned int first,
		  unsigned int count, unsigned int span)
{
	const char *parcels[FAN_IN];
	unsigned int remarks = 0;

	for (unsigned int i = 0; i < count; i++) {
		remarks |= remarks_in(group, coll_post(group, first + i * span, group->meeting));
		parcels[i] = call ? coll_incoming(group, first + i * span, call->bytes) : NULL;
	}
	coll_post(group, first, group->meeting)->remarks = remarks;
	if (call && count > 1 && !(remarks & (REMARK_MISMATCH | REMARK_DECLINE)))
		coll_fold(call, coll_incoming(group, first, call->bytes),
			  &(struct operands){ .at = parcels, .count = count }, call->bytes);
}

/*
 * The last to arrive at a node merges it and goes on up, so no rank waits before the end, and a
 * line is shared by at most FAN_IN writers. Returns true for the one that merged the root.
 */
static bool climb(struct sluice_group *group, const struct call *call)
{
	unsigned int ranks = group->ranks, level = 0;

	for (unsigned int span = 1; span < ranks; span *= FAN_IN) {
		unsigned int node = group->rank / (span * FAN_IN), first = node * span * FAN_IN;
		unsigned int count = MIN(howmany(ranks - first, span), FAN_IN);
		uint32_t *arrived = &group->shared->nodes[level + node].arrived;

		/* Pairs with itself: the last to arrive sees what all the others wrote. */
		if (__atomic_add_fetch(arrived, 1, __ATOMIC_ACQ_REL) < count)
			return false;
		sluice_store(arrived, 0);
		merge(group, call, first, count, span);
		level += howmany(ranks, span * FAN_IN);
	}
	return true;
}

static struct post *release_post(const struct sluice_group *group)
{
	return &group->shared->release[group->meeting % NR_POSTS];
}

static void climb_and_release(struct sluice_group *group, const struct call *call)
{
	struct post *release = release_post(group);

	if (!climb(group, call))
		return;
	release->remarks = coll_post(group, 0, group->meeting)->remarks;
	sluice_store(&release->meeting, group->meeting); /* pairs with coll_reached() */
	coll_wake(group);
}

static int await_release(struct sluice_group *group)
{
	const struct post *release = release_post(group);

	return coll_await(group, &release->meeting, group->meeting, EVERYONE) ?:
		       conclude(group, release->remarks);
}

int coll_meet_reducing(struct sluice_group *group, unsigned int remarks, const struct call *call)
{
	arrive(group, remarks);
	climb_and_release(group, call);
	return await_release(group);
}

int coll_meet(struct sluice_group *group, unsigned int remarks)
{
	if (group->ranks > FAN_IN)
		return coll_meet_reducing(group, remarks, NULL);
	arrive(group, remarks);
	return read_posts(group, remarks);
}

void coll_arrive(struct sluice_group *group)
{
	arrive(group, 0);
	if (group->ranks > FAN_IN)
		climb_and_release(group, NULL);
	else
		coll_wake(group);
}

int coll_gather(struct sluice_group *group)
{
	return group->ranks > FAN_IN ? await_release(group) : read_posts(group, 0);
}
