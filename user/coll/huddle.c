// SPDX-License-Identifier: MIT
/*
 * Two ranks, and at most one word of data: the commonest allreduce, and the barrier.
 *
 * A post makes two trips between the caches: to its writer, then to its reader. Here both ranks use
 * one line, so the trip that brings the peer's word also brings the right to write one's own.
 */
#include "group.h"

#define SPINS 32

static uint64_t load_word(const char *from, size_t bytes)
{
	uint64_t word = 0;

	if (bytes == sizeof(word))
		memcpy(&word, from, sizeof(word));
	else if (bytes)
		memcpy(&word, from, bytes);
	return word;
}

static int await_word(struct sluice_group *group, const struct word *word, unsigned int peer)
{
	bool apart = coll_note_cpu(group) != sluice_load(&group->shared->cpus[peer]);
	int error;

	for (int i = 0; apart && i < SPINS; i++) {
		sluice_prefetch_to_write((const char *)word);
		if (coll_reached(&word->huddle, group->huddle))
			return 0;
		/* Long enough for the peer to use the line before it is taken away again. */
		sluice_relax();
		sluice_relax();
	}
	group->huddling = true;
	error = coll_await(group, &word->huddle, group->huddle, peer);
	group->huddling = false;
	return error;
}

int coll_huddle(struct sluice_group *group, const struct call *call)
{
	struct word *words = group->shared->words[++group->huddle % 2];
	unsigned int rank = group->rank, peer = !rank;
	uint32_t signature = group->signature;
	uint64_t values[2];
	int error;

	values[rank] = load_word(call->send, call->bytes);
	words[rank].value = values[rank];
	words[rank].signature = signature;
	sluice_store(&words[rank].huddle, group->huddle); /* pairs with coll_reached() */
	error = await_word(group, &words[peer], peer);
	if (unlikely(error))
		return error;
	values[peer] = words[peer].value;
	if (unlikely(words[peer].signature != signature))
		return coll_fail(group, -EINVAL);
	coll_wake(group);
	if (call->bytes)
		call->combine(call->recv, &values[0], &values[1], call->bytes);
	return 0;
}
