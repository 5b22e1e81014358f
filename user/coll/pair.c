// SPDX-License-Identifier: MIT
/*
 * Two ranks, and at most one word of data: the commonest allreduce, and the barrier.
 *
 * An arrival makes two trips between the caches: to its writer, then to its reader. Here both ranks
 * use one line, so the trip that brings the peer's word also brings the right to write one's own.
 */
#include "barrier.h"
#include "failure.h"

int coll_pair_exchange(struct sluice_group *group, uint64_t own, uint64_t *theirs)
{
	struct pair_word *words = group->shared->words[++group->exchange % 2];
	unsigned int rank = group->rank, peer = !rank;
	uint32_t signature = group->signature;
	int error;

	words[rank].value = own;
	words[rank].signature = signature;
	sluice_store(&words[rank].exchange, group->exchange); /* pairs with coll_reached() */
	coll_note_cpu(group);
	if (!coll_reached(&words[peer].exchange, group->exchange)) {
		error = coll_await_word(group, &words[peer]);
		if (unlikely(error))
			return error;
	}
	*theirs = words[peer].value;
	if (unlikely(words[peer].signature != signature))
		return coll_fail_disagreement(group, rank, signature, peer, words[peer].signature);
	coll_wake(group);
	return 0;
}
