/* SPDX-License-Identifier: MIT */
/* Channels of numbers. */
#ifndef SLUICE_TESTS_CHAN_HELPERS_H
#define SLUICE_TESTS_CHAN_HELPERS_H

#include <sys/resource.h>

#include "chan/chan.h"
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

static inline sluice_chan *opened(const char *name, unsigned int flags)
{
	sluice_chan *chan;

	CHECK(!sluice_chan_open(name, flags, &chan));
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

static inline int put_sized(sluice_chan *chan, long number, size_t size, int64_t timeout)
{
	char *message = malloc(size);
	int error;

	fill(message, size, number);
	error = sluice_chan_put(chan, message, size, timeout);
	free(message);
	return error;
}

/* The number of a whole message of up to 1 MiB, or an error. */
static inline long take_any(sluice_chan *chan, int64_t timeout)
{
	static char message[1 << 20];
	ssize_t size = sluice_chan_take(chan, message, sizeof(message), timeout);

	return size < 0 ? size : verified(message, size);
}

static inline struct sluice_chan_counters counters_of(sluice_chan *chan)
{
	struct sluice_chan_counters counters = { sizeof(counters) };

	CHECK(!sluice_chan_counters(chan, &counters));
	return counters;
}

/* After the repair of all deaths so far. */
static inline int buffers_in_use(sluice_chan *chan)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	int count = 0;

	stat_of(chan);
	/* A trim owns buffers for a moment, and recovers those that a repair has not looked at. */
	sluice_watch_stop(&chan->trimmer);
	for (uint32_t class = 0; class < ring->classes; class ++) {
		struct sluice_buffer_pool *pool = sluice_pool_of(ring, class);

		for (uint32_t index = 0; pool && index < pool->used; index++) {
			if (index >= SLUICE_REPAIR_WINDOW)
				sluice_buffer_recover(ring, sluice_buffer_id(class, index));
			CHECK(!sluice_buffer_look(ring, sluice_buffer_id(class, index), &claim));
			count += sluice_buffer_kind(claim.buffer_state) != SLUICE_BUFFER_IDLE &&
				 claim.buffer_state != sluice_buffer_become(claim.buffer_state,
									    SLUICE_BUFFER_FILLED,
									    0);
		}
	}
	return count;
}

/* How many times to do what takes the host @usual: fewer where all is slow, and more in a soak. */
static inline int repeats(int usual)
{
	bool slow = SANITIZED || (!strcmp(getenv("SLUICE_VM") ?: "", "tcg") && soak() == 1);

	return usual * soak() / slowness / (slow ? 10 : 1) ?: 1;
}

/* How long to wait for what must happen, unless a planted fault is to prevent it. */
static inline int64_t patience(void)
{
	return getenv("PLANTED_FAULT") ? 500 * MS : LONG;
}

/* A worker yields to the test that kills it, which would otherwise wait for a CPU. */
#define WORKER(...) \
	CHILD(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5); __VA_ARGS__)

/* Kills one of @count @workers within @microseconds, and returns which. It must have been alive. */
static inline int kill_one(const pid_t *workers, int count, int microseconds, unsigned int *seed)
{
	int victim = rand_r(seed) % count, status;

	usleep(rand_r(seed) % microseconds);
	kill(workers[victim], SIGKILL);
	CHECK(waitpid(workers[victim], &status, 0) > 0 && status == SIGKILL);
	return victim;
}

static inline void sleep_for_ever(void)
{
	for (;;)
		pause();
}

#endif
