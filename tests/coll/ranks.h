/* SPDX-License-Identifier: MIT */
/* Runs a function as every rank of a new group, each in a process of its own. */
#ifndef SLUICE_TESTS_RANKS_H
#define SLUICE_TESTS_RANKS_H

#include "helpers.h"

#define LONG_ENOUGH (5 * LONG)

typedef void rank_fn(sluice_group *group, unsigned int rank, unsigned int ranks);

static inline const char *new_name(void)
{
	static char name[64];

	snprintf(name, sizeof(name), "test-%d-%lld", getpid(), (long long)sluice_now());
	return name;
}

/* Waits for every child, and returns how many did not exit with 0. */
static inline int failures(void)
{
	int failed = 0, status;

	while (wait(&status) > 0)
		failed += status != 0;
	return failed;
}

static inline int run_ranks_with(unsigned int flags, unsigned int ranks, rank_fn *fn)
{
	struct sluice_group_options options = { sizeof(options), .flags = flags };
	const char *name = new_name();

	for (unsigned int rank = 0; rank < ranks; rank++) {
		sluice_group *group;

		if (forked())
			continue;
		CHECK(!sluice_group_join_with(name, ranks, rank, LONG_ENOUGH, &options, &group));
		fn(group, rank, ranks);
		sluice_group_free(group);
		_exit(0);
	}
	return failures();
}

static inline int run_ranks(unsigned int ranks, rank_fn *fn)
{
	return run_ranks_with(0, ranks, fn);
}

#define CALL(kind_, ...)                                               \
	((struct sluice_group_call){ sizeof(struct sluice_group_call), \
				     .kind = SLUICE_CALL_##kind_, __VA_ARGS__ })

static inline bool ended_with(sluice_group *group, const char *sentence)
{
	const char *said = sluice_group_error(group) ?: "no error";

	if (strcmp(said, sentence) != 0)
		fprintf(stderr, "# the group says: %s\n", said);
	return !strcmp(said, sentence);
}

/* Inputs that differ with the rank, the position and the call, and whose sums are known. */
static inline uint32_t input(unsigned int rank, size_t i, uint32_t salt)
{
	return (rank + 1) * ((uint32_t)i * 2654435761U + salt);
}

static inline uint32_t total(unsigned int ranks, size_t i, uint32_t salt)
{
	return ranks * (ranks + 1) / 2 * input(0, i, salt);
}

typedef uint32_t any_u32 __attribute__((aligned(1), may_alias));

static inline void fill(void *buffer, size_t count, unsigned int rank, uint32_t salt)
{
	for (size_t i = 0; i < count; i++)
		((any_u32 *)buffer)[i] = input(rank, i, salt);
}

static inline bool holds_totals(const void *buffer, size_t first, size_t count, unsigned int ranks,
				uint32_t salt)
{
	for (size_t i = 0; i < count; i++)
		if (((const any_u32 *)buffer)[i] != total(ranks, first + i, salt))
			return false;
	return true;
}

static inline void *shared_buffer(size_t size)
{
	void *buffer;

	CHECK(!sluice_alloc(size, &buffer));
	return buffer;
}

static inline int sum_u32(sluice_group *group, const void *send, void *recv, size_t count)
{
	return sluice_allreduce(group, send, recv, count, SLUICE_U32, SLUICE_SUM, LONG_ENOUGH);
}

#endif
