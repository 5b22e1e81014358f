// SPDX-License-Identifier: MIT
/* Stacks and their guards, cut from chunks of address space. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <sys/param.h>

#include "os/clock.h"
#include "os/compat.h"
#include "shared/eventcount.h"
#include "stack.h"

#define MIN_STACK (16UL << 10)
#define MAX_STACK (1UL << 30)
/* Wide, because a function with a large frame would step over a single page. */
#define GUARD_SIZE (64UL << 10)
#define MAX_CHUNK (1UL << 30)
/* Tops of stacks are staggered, or they would all compete for the same sets of the cache. */
#define COLOURS 16
#define COLOUR_STEP 64
/* What vm.max_map_count must still allow the rest of the program. */
#define SPARE_MAPPINGS 2048
#define WARM_STACKS 256
#define TRIM_AFTER_NS 1000000000
#define TRIM_BATCH 64

struct stack_chunk {
	struct stack_chunk *next;
	char *base;
	size_t count;
	size_t used;
};

static size_t stack_size = 256UL << 10;

int sluice_co_set_stack_size(size_t size)
{
	if (size < MIN_STACK || size > MAX_STACK)
		return -EINVAL;
	sluice_store(&stack_size, size);
	return 0;
}

static size_t whole_pages(size_t size)
{
	size_t page = getpagesize();

	return (size + page - 1) / page * page;
}

/* An emulator may accept the advice and ignore it, so see whether the kernel can read the page. */
static bool markers_work(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool work;

	if (page == MAP_FAILED)
		return false;
	work = !madvise(page, 1, MADV_GUARD_INSTALL) && access(page, F_OK) && errno == EFAULT;
	munmap(page, 1);
	return work;
}

void sluice_stacks_init(struct stack_pool *pool, unsigned int workers)
{
	*pool = (struct stack_pool){
		.guard_size = whole_pages(GUARD_SIZE),
		.stride = whole_pages(GUARD_SIZE) + whole_pages(sluice_load(&stack_size)),
		/* A checker would take a marked page for readable memory, and scan it. */
		.markers = !sluice_checked && markers_work(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.slack = (size_t)(workers - 1) * 2 * STACK_BATCH,
	};
}

void sluice_stacks_destroy(struct stack_pool *pool)
{
	for (struct stack_chunk *chunk = pool->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		if (sluice_checked)
			sluice_checker_drop_roots(chunk->base, chunk->count * pool->stride);
		munmap(chunk->base, chunk->count * pool->stride);
		free(chunk);
	}
	free(pool->free);
}

static long mappings_left(void)
{
	FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
	long left = 65530;
	char text[32];

	if (file) {
		if (fgets(text, sizeof(text), file))
			left = atol(text);
		fclose(file);
	}
	file = fopen("/proc/self/maps", "re");
	if (file) {
		for (int c; (c = getc_unlocked(file)) != EOF;)
			left -= c == '\n';
		fclose(file);
	}
	return left - SPARE_MAPPINGS;
}

/* Without markers, a stack and its guard are two mappings. Small runs need not count. */
static bool within_limit(struct stack_pool *pool, size_t stacks)
{
	if (pool->markers || stacks < SPARE_MAPPINGS / 8)
		return true;
	if (!pool->limit) {
		long left = mappings_left();

		pool->limit = left > 2 ? left / 2 : 1;
	}
	if (stacks <= pool->limit)
		return true;
	if (!pool->warned)
		dprintf(STDERR_FILENO,
			"sluice: no more than %zu coroutines fit, as each stack's guard takes a "
			"mapping: raise vm.max_map_count, or use Linux 6.13 or later\n",
			pool->credits);
	pool->warned = true;
	return false;
}

static int add_chunk(struct stack_pool *pool)
{
	size_t most = MAX_CHUNK / pool->stride ?: 1;
	size_t count = pool->capacity ?: STACK_BATCH;
	struct stack_chunk *chunk;
	struct fiber **list;
	char *base;

	count = count < most ? count : most;
	list = reallocarray(pool->free, pool->capacity + count, sizeof(*list));
	if (!list)
		return -ENOMEM;
	pool->free = list;
	chunk = malloc(sizeof(*chunk));
	if (!chunk)
		return -ENOMEM;
	base = mmap(NULL, count * pool->stride, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (base == MAP_FAILED) {
		free(chunk);
		return -ENOMEM;
	}
	madvise(base, count * pool->stride, MADV_NOHUGEPAGE);
	if (sluice_checked)
		sluice_checker_add_roots(base, count * pool->stride);

	*chunk = (struct stack_chunk){ .base = base, .count = count };
	sluice_store(pool->newest ? &pool->newest->next : &pool->chunks, chunk);
	pool->newest = chunk;
	pool->unused = pool->unused ?: chunk;
	pool->capacity += count;
	return 0;
}

int sluice_stacks_lend(struct stack_pool *pool, struct stack_cache *cache)
{
	size_t needed;
	int error;

	pthread_mutex_lock(&pool->lock);
	needed = pool->credits + STACK_BATCH + pool->slack;
	error = within_limit(pool, needed) ? 0 : -ENOMEM;
	while (!error && pool->capacity < needed)
		error = add_chunk(pool);
	if (!error) {
		pool->credits += STACK_BATCH;
		cache->credits += STACK_BATCH;
	}
	pthread_mutex_unlock(&pool->lock);
	return error;
}

void sluice_stacks_repay(struct stack_pool *pool, struct stack_cache *cache)
{
	unsigned int half = cache->credits / 2;

	pthread_mutex_lock(&pool->lock);
	pool->credits -= half;
	cache->credits -= half;
	pthread_mutex_unlock(&pool->lock);
}

/* Takes up to a batch of stacks that lie side by side, and returns the first one's guard. */
static char *take_unused(struct stack_pool *pool, size_t *count)
{
	struct stack_chunk *chunk = pool->unused;
	char *guard = chunk->base + chunk->used * pool->stride;

	/* A small run should not pay for stacks that it will never use. */
	*count = chunk == pool->chunks ? 1 : MIN(chunk->count - chunk->used, STACK_BATCH);
	chunk->used += *count;
	if (chunk->used == chunk->count)
		pool->unused = chunk->next;
	return guard;
}

/* Gives advice for the same part of @count stacks with one system call, from Linux 6.15 on. */
static bool advise_all(const struct stack_pool *pool, char *first, size_t size, size_t count,
		       int advice)
{
	struct iovec parts[STACK_BATCH];

	for (size_t i = 0; i < count; i++)
		parts[i] = (struct iovec){ first + i * pool->stride, size };
	return pool->markers && syscall(SYS_process_madvise, PIDFD_SELF_THREAD, parts, count,
					advice, 0) == (long)(count * size);
}

static bool install_guard(const struct stack_pool *pool, char *guard)
{
	return (pool->markers && !madvise(guard, pool->guard_size, MADV_GUARD_INSTALL)) ||
	       !mprotect(guard, pool->guard_size, PROT_NONE);
}

static struct fiber *make_fiber(const struct stack_pool *pool, char *guard)
{
	size_t colour = (uintptr_t)guard / pool->stride % COLOURS * COLOUR_STEP;
	struct fiber *fiber = (struct fiber *)(guard + pool->stride - colour) - 1;
	char *bottom = guard + pool->guard_size;

	*fiber = (struct fiber){ .bottom = bottom, .size = (char *)fiber - bottom };
	return fiber;
}

static void prepare(const struct stack_pool *pool, struct stack_cache *cache, char *guard,
		    size_t count)
{
	bool guarded = advise_all(pool, guard, pool->guard_size, count, MADV_GUARD_INSTALL);
	size_t page = getpagesize();

	if (guarded)
		advise_all(pool, guard + pool->stride - page, page, count, MADV_POPULATE_WRITE);
	for (; count; count--, guard += pool->stride)
		if (guarded || install_guard(pool, guard))
			cache->free[cache->count++] = make_fiber(pool, guard);
}

/* A stack ends with the page that its fiber is in. */
static char *guard_of(const struct stack_pool *pool, const struct fiber *fiber)
{
	return (char *)whole_pages((uintptr_t)(fiber + 1)) - pool->stride;
}

struct fiber *sluice_stacks_refill(struct stack_pool *pool, struct stack_cache *cache)
{
	struct fiber *cold = NULL;
	char *guard = NULL;
	size_t count;

	pthread_mutex_lock(&pool->lock);
	while (cache->count < STACK_BATCH && pool->free_count > pool->cold_count)
		cache->free[cache->count++] = pool->free[--pool->free_count];
	if (!cache->count && pool->cold_count)
		cold = pool->free[pool->free_count = --pool->cold_count];
	else if (!cache->count && pool->unused)
		guard = take_unused(pool, &count);
	pool->trim_at = 0;
	pthread_mutex_unlock(&pool->lock);

	if (cold)
		return make_fiber(pool, guard_of(pool, cold));
	if (guard)
		prepare(pool, cache, guard, count);
	return cache->count ? cache->free[--cache->count] : NULL;
}

void sluice_stacks_spill(struct stack_pool *pool, struct stack_cache *cache)
{
	size_t size = STACK_BATCH * sizeof(*cache->free);

	pthread_mutex_lock(&pool->lock);
	memcpy(pool->free + pool->free_count, cache->free, size);
	pool->free_count += STACK_BATCH;
	pthread_mutex_unlock(&pool->lock);
	memcpy(cache->free, cache->free + STACK_BATCH, size);
	cache->count = STACK_BATCH;
}

static bool has_surplus(const struct stack_pool *pool)
{
	return pool->free_count - pool->cold_count > WARM_STACKS;
}

int64_t sluice_stacks_trim(struct stack_pool *pool, int64_t now)
{
	int64_t next;

	pthread_mutex_lock(&pool->lock);
	pool->trim_at = pool->trim_at ?: now + TRIM_AFTER_NS;
	for (int i = 0; i < TRIM_BATCH && now >= pool->trim_at && has_surplus(pool); i++)
		madvise(guard_of(pool, pool->free[pool->cold_count++]) + pool->guard_size,
			pool->stride - pool->guard_size, MADV_DONTNEED);
	if (!has_surplus(pool))
		pool->trim_at = 0;
	next = pool->trim_at ?: SLUICE_NEVER;
	pthread_mutex_unlock(&pool->lock);
	return next;
}

bool sluice_stacks_guard(const struct stack_pool *pool, const void *address)
{
	const struct stack_chunk *chunk = sluice_load(&pool->chunks);

	for (; chunk; chunk = sluice_load(&chunk->next)) {
		size_t offset = (uintptr_t)address - (uintptr_t)chunk->base;

		if (offset < chunk->count * pool->stride)
			return offset % pool->stride < pool->guard_size;
	}
	return false;
}
