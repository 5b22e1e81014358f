/* SPDX-License-Identifier: MIT */
/* Channels of numbers. */
#ifndef SLUICE_TESTS_CHAN_HELPERS_H
#define SLUICE_TESTS_CHAN_HELPERS_H

#include "soak/sanitizer.h"

#include "../helpers.h"

/* A test need not free it. */
static inline sluice_chan *new_chan(size_t capacity, size_t max_size)
{
	sluice_chan *chan;

	CHECK(!sluice_chan_create(NULL, capacity, max_size, 0, &chan));
	may_leak(chan);
	return chan;
}

static inline struct sluice_chan_stat stat_of(sluice_chan *chan)
{
	struct sluice_chan_stat stat;

	CHECK(!sluice_chan_stat(chan, &stat));
	return stat;
}

static inline int put(sluice_chan *chan, long number, int64_t timeout)
{
	return sluice_chan_put(chan, &number, sizeof(number), timeout);
}

/* The number, or an error. */
static inline long take(sluice_chan *chan, int64_t timeout)
{
	long number;
	ssize_t size = sluice_chan_take(chan, &number, sizeof(number), timeout);

	CHECK(size < 0 || size == sizeof(number));
	return size < 0 ? size : number;
}

/* A message whose every byte depends on its number, so that a torn one shows. */
static inline void fill(void *message, size_t size, long number)
{
	memcpy(message, &number, sizeof(number));
	for (size_t i = sizeof(number); i < size; i++)
		((char *)message)[i] = number * 131 + i + (i >> 12);
}

static inline long verified(const void *message, size_t size)
{
	long number;

	CHECK(size >= sizeof(number));
	memcpy(&number, message, sizeof(number));
	for (size_t i = sizeof(number); i < size; i++)
		CHECK(((const char *)message)[i] == (char)(number * 131 + i + (i >> 12)));
	return number;
}

#endif
