/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_TESTS_QUEUE_HELPERS_H
#define SLUICE_TESTS_QUEUE_HELPERS_H

#include "../helpers.h"

#define TASK(...) ((struct sluice_task){ __VA_ARGS__ })
#define NOP(...) TASK(.kind = SLUICE_TASK_NOP, __VA_ARGS__)
#define SLEEPER(...) TASK(.kind = SLUICE_TASK_SLEEP, .sleep.time = INT64_MAX, __VA_ARGS__)
#define ON(number) .flags = SLUICE_TASK_PINNED, .cpu = (number)
#define AFTER(...)                            \
	.after = (uint64_t[]){ __VA_ARGS__ }, \
	.nr_after = sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t)

static inline sluice_queue *new_queue(unsigned int flags)
{
	sluice_queue *queue;

	CHECK(!sluice_queue_open(flags, &queue));
	return queue;
}

/* The task's id, or an error. */
static inline int64_t try_submit(sluice_queue *queue, struct sluice_task task)
{
	uint64_t id;

	return sluice_queue_submit(queue, &task, 1, &id) ?: (int64_t)id;
}

static inline uint64_t submit(sluice_queue *queue, struct sluice_task task)
{
	int64_t id = try_submit(queue, task);

	CHECK(id > 0);
	return id;
}

static inline struct sluice_task_result peek(sluice_queue *queue, uint64_t id)
{
	struct sluice_task_result result;

	CHECK(sluice_queue_results(queue, &id, 1, &result) >= 0);
	return result;
}

static inline struct sluice_task_result await(sluice_queue *queue, uint64_t id)
{
	CHECK(!sluice_queue_wait(queue, &id, 1, LONG));
	return peek(queue, id);
}

/* Returns @id once the task runs. */
static inline uint64_t running(sluice_queue *queue, uint64_t id)
{
	CHECK(EVENTUALLY(peek(queue, id).state == SLUICE_TASK_RUNNING));
	return id;
}

static inline struct sluice_queue_stats stats_of(sluice_queue *queue)
{
	struct sluice_queue_stats stats;

	CHECK(!sluice_queue_stats(queue, &stats, NULL, 0));
	return stats;
}

static inline void *new_buffer(sluice_queue *queue, size_t size, int *number)
{
	void *memory;

	CHECK(!sluice_alloc(size, &memory));
	*number = sluice_queue_add_buffer(queue, memory, size);
	CHECK(*number > 0);
	return memory;
}

static inline bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool wrote = write(fd, text, strlen(text)) == strlen(text);

	close(fd);
	return wrote;
}

#endif
