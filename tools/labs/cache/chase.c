// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "chase.h"
#include "common/command.h"
#include "common/text.h"

#define TRIAL 0.5e-3
#define STEPS_A_COUNT 1024

void chase_init(struct chase *chase, struct lab *lab, size_t size, bool huge)
{
	uint64_t huge_before = pages_huge_bytes();

	*chase = (struct chase){ .lab = lab, .base = pages_map(size, huge), .size = size };
	chase->nodes = g_array_new(false, false, sizeof(uint64_t));
	for (size_t offset = 0; offset < size; offset += lab->page)
		chase->base[offset] = 0;
	chase->huge = pages_huge_bytes() >= huge_before + size / 4 * 3;
	if (!lab->queue)
		return;
	chase->buffer = sluice_queue_add_buffer(lab->queue, chase->base, size);
	if (chase->buffer < 0)
		die_errno(EXIT_FAILURE, chase->buffer, "cannot lend %s to kernel tasks",
			  format_size(size).text);
}

void chase_destroy(struct chase *chase)
{
	if (chase->buffer)
		sluice_queue_remove_buffer(chase->lab->queue, chase->buffer);
	pages_unmap(chase->base, chase->size);
	g_array_unref(chase->nodes);
}

static uint64_t *link_at(const struct chase *chase, uint64_t offset)
{
	return (uint64_t *)(chase->base + offset);
}

void chase_clear(struct chase *chase)
{
	g_array_set_size(chase->nodes, 0);
}

/* Inserting each node after a random one makes every cycle equally likely, at every length. */
void chase_add_pair(struct chase *chase, uint64_t first, uint64_t second)
{
	GArray *nodes = chase->nodes;
	uint64_t before = second;

	if (nodes->len)
		before = g_array_index(nodes, uint64_t,
				       g_rand_int_range(chase->lab->rand, 0, nodes->len));
	*link_at(chase, first) = second;
	*link_at(chase, second) = nodes->len ? *link_at(chase, before) : first;
	*link_at(chase, before) = first;
	g_array_append_val(nodes, second);
	chase->at = first;
}

void chase_grow(struct chase *chase, size_t count, size_t stride)
{
	while (chase->nodes->len < count)
		chase_add(chase, chase->nodes->len * stride);
}

static void walk_in_kernel(struct chase *chase, int cpu, uint64_t steps, unsigned int flags)
{
	const struct sluice_task task = {
		.kind = SLUICE_TASK_WALK,
		.flags = SLUICE_TASK_PINNED,
		.cpu = cpu,
		.label = "sluice cache",
		.walk = { .buffer = chase->buffer,
			  .flags = SLUICE_WALK_CHASE | (flags & WALK_WRITE ? SLUICE_WALK_WRITE : 0),
			  .size = chase->size,
			  .start = chase->at,
			  .steps = steps },
	};
	struct sluice_task_result result;
	int failed;

	/* A task may run only where its submitter may. */
	unpin(chase->lab);
	failed = sluice_queue_run(chase->lab->queue, &task, 1, &result, SLUICE_FOREVER);
	if (failed)
		die_errno(EXIT_FAILURE, failed < 0 ? failed : result.code,
			  "a walk on CPU %d failed", cpu);
	if (flags & WALK_TIMED)
		chase->lab->elapsed.seconds += result.value / 1e9;
	chase->at = result.position;
}

static __attribute__((noinline)) void chase_loop(struct chase *chase, uint64_t steps, bool write)
{
	char *base = chase->base;
	uint64_t at = chase->at;

	while (steps--) {
		uint64_t *link = (uint64_t *)(base + at);

		at = __atomic_load_n(link, __ATOMIC_RELAXED);
		if (write)
			__atomic_store_n(link, at, __ATOMIC_RELAXED);
	}
	chase->at = at;
}

void chase_walk(struct chase *chase, int cpu, uint64_t steps, unsigned int flags)
{
	if (chase->lab->queue) {
		walk_in_kernel(chase, cpu, steps, flags);
		return;
	}
	if (sched_getcpu() != cpu)
		pin_to(cpu);
	if (flags & WALK_TIMED)
		watch_start(chase->lab);
	chase_loop(chase, steps, flags & WALK_WRITE);
	if (flags & WALK_TIMED)
		watch_stop(chase->lab);
}

static double trial(struct lab *lab, void *chase, uint64_t count)
{
	chase_walk(chase, lab->cpus[0], count * STEPS_A_COUNT, WALK_TIMED);
	return count * STEPS_A_COUNT;
}

void chase_sample(struct chase *chase, struct sample *sample, uint64_t warm_up)
{
	chase_walk(chase, chase->lab->cpus[0], warm_up, 0);
	sample_take(chase->lab, sample, TRIAL, trial, chase);
}
