// SPDX-License-Identifier: MIT
/* What a run queue does rarely. */
#include <stdlib.h>

#include "context.h"
#include "runq.h"

#define FIRST_SIZE 256
#define LINES_OF_STACK 8

bool sluice_runq_grow(struct runq *queue)
{
	uint32_t size = queue->size ? 2 * queue->size : FIRST_SIZE;
	struct sluice_co **old = queue->slots;
	struct sluice_co **slots = size ? reallocarray(NULL, size, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	for (uint32_t i = sluice_load(&queue->head); i != queue->tail; i++)
		slots[i & (size - 1)] = old[i & (queue->size - 1)];
	runq_lock(queue);
	queue->slots = slots;
	queue->size = size;
	runq_unlock(queue);
	free(old);
	return true;
}

static const struct sluice_co *ahead(const struct runq *queue, uint32_t places)
{
	return queue->slots[(queue->head + places) & (queue->size - 1)];
}

/* In three steps, each of which reads only what the one before has fetched. */
void sluice_runq_prefetch(const struct runq *queue)
{
	const struct sluice_co *far = ahead(queue, 24), *mid = ahead(queue, 12);
	const struct sluice_co *near = ahead(queue, 3);

	if (far) {
		__builtin_prefetch(far);
		__builtin_prefetch(&far->saw_cancel);
	}
	if (mid)
		__builtin_prefetch(mid->fiber ?: mid->value);
	if (near && near->fiber) {
		const char *sp = sluice_load(&near->fiber->sp);

		for (int line = 0; sp && line < LINES_OF_STACK; line++)
			__builtin_prefetch(sp + 64 * line);
	}
}

bool sluice_runq_remove(struct runq *queue, struct sluice_co *co)
{
	uint32_t position = sluice_load(&co->position), mask = queue->size - 1;
	bool found;

	runq_lock(queue);
	found = position - queue->head < runq_length(queue) && queue->slots[position & mask] == co;
	if (found)
		queue->slots[position & mask] = NULL;
	/* The head first: that it moves is what tells a thief that no work is left waiting. */
	while (runq_length(queue) && !queue->slots[queue->head & mask])
		sluice_store(&queue->head, queue->head + 1);
	while (runq_length(queue) && !queue->slots[(queue->tail - 1) & mask])
		sluice_store(&queue->tail, queue->tail - 1);
	runq_unlock(queue);
	return found;
}

unsigned int sluice_runq_steal(struct runq *queue, struct sluice_co **stolen, unsigned int room)
{
	unsigned int count = 0;
	uint32_t head, end;

	runq_lock(queue);
	end = queue->head + (runq_length(queue) + 1) / 2;
	for (head = queue->head; head != end && count < room; head++) {
		stolen[count] = queue->slots[head & (queue->size - 1)];
		count += !!stolen[count];
	}
	sluice_store(&queue->head, head);
	runq_unlock(queue);
	return count;
}
