/* SPDX-License-Identifier: MIT */
/* A worker's run queue: a ring that grows. Only its worker adds to it. */
#ifndef SLUICE_CO_RUNQ_H
#define SLUICE_CO_RUNQ_H

#include "co.h"

/* @lock guards it all, and is taken only if @shared. Others may peek at @head and @tail. */
struct runq {
	bool shared;
	bool lock;
	uint32_t head;
	uint32_t tail;
	uint32_t size;		  /* a power of two, or 0 */
	struct sluice_co **slots; /* NULL where one has been removed */
};

/* So many coroutines' stacks no longer fit in the caches and the TLB. */
#define LONG_QUEUE 1024

bool sluice_runq_grow(struct runq *queue);
void sluice_runq_prefetch(const struct runq *queue); /* for a long queue, under its lock */
/* Takes @co out, if it is in this queue. */
bool sluice_runq_remove(struct runq *queue, struct sluice_co *co);
/* Takes the older half, but at most @room. */
unsigned int sluice_runq_steal(struct runq *queue, struct sluice_co **stolen, unsigned int room);

static inline void runq_lock(struct runq *queue)
{
	if (queue->shared)
		spin_lock(&queue->lock);
}

static inline void runq_unlock(struct runq *queue)
{
	spin_unlock(&queue->lock);
}

static inline uint32_t runq_length(const struct runq *queue)
{
	uint32_t head = sluice_load(&queue->head);

	return sluice_load(&queue->tail) - head;
}

/*
 * Needs no lock: a thief reads a slot only after it has seen the new tail, and moves the head only
 * after it has read the slot. False if out of memory.
 */
static inline bool runq_push(struct runq *queue, struct sluice_co *co)
{
	uint32_t tail = queue->tail;

	if (unlikely(tail - sluice_load(&queue->head) == queue->size) && !sluice_runq_grow(queue))
		return false;
	queue->slots[tail & (queue->size - 1)] = co;
	sluice_store(&co->position, tail);
	sluice_store(&queue->tail, tail + 1);
	return true;
}

static inline struct sluice_co *runq_pop(struct runq *queue)
{
	struct sluice_co *co = NULL;
	uint32_t head;

	if (!runq_length(queue))
		return NULL;
	runq_lock(queue);
	if (unlikely(runq_length(queue) > LONG_QUEUE))
		sluice_runq_prefetch(queue);
	for (head = queue->head; !co && head != queue->tail; head++)
		co = queue->slots[head & (queue->size - 1)];
	sluice_store(&queue->head, head);
	runq_unlock(queue);
	return co;
}

#endif
