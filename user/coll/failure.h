/* SPDX-License-Identifier: MIT */
/* How a group ends: the first error, a sentence for it, and ranks that are gone. */
#ifndef SLUICE_COLL_FAILURE_H
#define SLUICE_COLL_FAILURE_H

#include "group.h"

/* The error that has ended the group, or 0. */
static inline int coll_failure(const struct sluice_group *group)
{
	return -(int)(sluice_load(&group->shared->failure) & 0xffff);
}

/* Each of these ends the group for every rank, and returns the first error that did so. */

int coll_fail(struct sluice_group *group, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4), cold));
/* Two ranks have made calls with these signatures. If they agree, earlier calls did not. */
int coll_fail_disagreement(struct sluice_group *group, unsigned int rank, uint64_t signature,
			   unsigned int other, uint64_t others) __attribute__((cold));
int coll_fail_gone(struct sluice_group *group, unsigned int rank) __attribute__((cold));
/* A wait for @peer, or for any rank if that is none, has ended with @error. */
int coll_fail_wait(struct sluice_group *group, int error, unsigned int peer) __attribute__((cold));
/* The caller's arguments are wrong. @what completes "rank 1 called gather with". */
int coll_fail_arguments(struct sluice_group *group, enum sluice_call_kind kind, const char *what)
	__attribute__((cold));

static inline bool coll_is_gone(const struct sluice_group *group, unsigned int rank)
{
	return sluice_load(&group->shared->states[rank]) > MEMBER_JOINED;
}

/* These tell every waiter, which then decides whether it needed a rank that is gone. */

void coll_mark_left(struct sluice_group *group);
/* Marks the ranks that have died, unless another waiter has just looked. */
int coll_look_for_dead(struct sluice_group *group);

#endif
