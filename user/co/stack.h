/* SPDX-License-Identifier: MIT */
/*
 * A coroutine gets its stack only when it starts, so a queue of short ones shares a single warm
 * stack. But scheduling it spends a credit, which stands for the address space and the mappings of
 * a stack: so a limit is met by the call that can return the error.
 */
#ifndef SLUICE_CO_STACK_H
#define SLUICE_CO_STACK_H

#include <pthread.h>

#include "context.h"
#include "os/util.h"

/* Stacks and credits move between the pool and a worker in batches of this many. */
#define STACK_BATCH 16U

/* A run's stacks. @lock guards what follows it; the list of chunks may be read without. */
struct stack_pool {
	size_t guard_size;
	size_t stride; /* a guard, then a stack */
	bool markers;  /* guards are marks in the page table, and not mappings */
	pthread_mutex_t lock;
	struct stack_chunk *chunks;
	struct stack_chunk *newest;
	struct stack_chunk *unused; /* the first with stacks that have never been handed out */
	size_t capacity;
	size_t limit;
	size_t credits; /* given to workers, whether spent or not */
	size_t slack;	/* what the workers' caches can hold back */
	struct fiber **free;
	size_t free_count;
	size_t cold_count; /* the first of @free, whose memory has been given back */
	int64_t trim_at;
	bool warned;
};

/* A worker's own. */
struct stack_cache {
	unsigned int credits;
	unsigned int count;
	struct fiber *free[2 * STACK_BATCH];
};

void sluice_stacks_init(struct stack_pool *pool, unsigned int workers);
void sluice_stacks_destroy(struct stack_pool *pool);
int sluice_stacks_lend(struct stack_pool *pool, struct stack_cache *cache);
void sluice_stacks_repay(struct stack_pool *pool, struct stack_cache *cache);
struct fiber *sluice_stacks_refill(struct stack_pool *pool, struct stack_cache *cache);
void sluice_stacks_spill(struct stack_pool *pool, struct stack_cache *cache);
/* Gives back some memory of stacks that have long been free, and says when to call again. */
int64_t sluice_stacks_trim(struct stack_pool *pool, int64_t now);
/* Safe in a signal handler. */
bool sluice_stacks_guard(const struct stack_pool *pool, const void *address);

static inline int stack_reserve(struct stack_pool *pool, struct stack_cache *cache)
{
	int error = likely(cache->credits) ? 0 : sluice_stacks_lend(pool, cache);

	if (likely(!error))
		cache->credits--;
	return error;
}

static inline void stack_unreserve(struct stack_pool *pool, struct stack_cache *cache)
{
	if (unlikely(++cache->credits > 16 * STACK_BATCH))
		sluice_stacks_repay(pool, cache);
}

/* NULL if the kernel refuses a guard in spite of the credit. */
static inline struct fiber *stack_get(struct stack_pool *pool, struct stack_cache *cache)
{
	return likely(cache->count) ? cache->free[--cache->count] :
				      sluice_stacks_refill(pool, cache);
}

/* The caller may still be on @fiber: no other worker can get it before the next call. */
static inline void stack_put(struct stack_pool *pool, struct stack_cache *cache,
			     struct fiber *fiber)
{
	if (unlikely(cache->count == ARRAY_SIZE(cache->free)))
		sluice_stacks_spill(pool, cache);
	cache->free[cache->count++] = fiber;
}

#endif
