/* SPDX-License-Identifier: MIT */
/* What the pool's tests share: short ways to call the functions in functions.h. */
#ifndef SLUICE_TESTS_POOL_RIG_H
#define SLUICE_TESTS_POOL_RIG_H

#include "soak/sanitizer.h"

#include "helpers.h"

#include "functions.h"

#define SIZE_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NUMBER(n) SLUICE_BYTES(&(int64_t){ n }, sizeof(int64_t))
#define TEXT(text) SLUICE_BYTES(text, strlen(text))
#define FUTURES(...)                                                           \
	(&(struct sluice_args){ .futures = (sluice_future *[]){ __VA_ARGS__ }, \
				.nr_futures = SIZE_OF(((sluice_future *[]){ __VA_ARGS__ })) })
#define ON_CHAN(chan, n) \
	(&(struct sluice_args){ &(int64_t){ n }, sizeof(int64_t), NULL, 0, &(chan), 1 })

/* The number that a call gives, or its error. */
static inline int64_t ask(sluice_pool *pool, int where, const char *function,
			  const struct sluice_args *args)
{
	int64_t number = 0;
	ssize_t size = sluice_remotecall_fetch(pool, where, function, args, &number, 8, LONG);

	return size < 0 ? size : number;
}

static inline sluice_future *start(sluice_pool *pool, int where, const char *function,
				   const struct sluice_args *args)
{
	sluice_future *future;

	if (sluice_remotecall(pool, where, function, args, &future))
		abort();
	return future;
}

static inline int64_t number_of(sluice_future *future)
{
	const void *value;
	ssize_t size = sluice_future_fetch(future, &value, LONG);

	return size <= 0 ? size : number_in(value);
}

/* The same, and frees the future. */
static inline int64_t finish(sluice_future *future)
{
	int64_t number = number_of(future);

	sluice_future_free(future);
	return number;
}

static inline struct sluice_pool_stat stat_of(sluice_pool *pool)
{
	struct sluice_pool_stat stat;

	sluice_pool_stat(pool, &stat);
	return stat;
}

#endif
