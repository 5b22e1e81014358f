/* SPDX-License-Identifier: MIT */
/*
 * The heap: blocks of memory that all processes of one rank can map. A block is in use while a
 * hold names it, and each hold names a process, so that a dead process's holds can be dropped.
 * Nobody waits long for a process that is stopped: where that would be needed, a call fails.
 */
#ifndef SLUICE_POOL_HEAP_H
#define SLUICE_POOL_HEAP_H

#include <pthread.h>

#include <sluice.h>

#include "os/util.h"

#define HEAP_SPARE_VIEWS 16

struct view {
	char *address;
	size_t length;
	int block;
	bool writable;
};

struct lease {
	int hold;
	struct view view;
};

/* One holder's handle on the heap. A copy made before any use serves another holder. */
struct heap {
	struct heap_table *table; /* shared; NULL if there can be no heap */
	int fd;
	int self;
	bool stalled;	      /* atomic: the last wait for the table's lock timed out */
	pthread_mutex_t lock; /* guards the rest */
	struct view spare[HEAP_SPARE_VIEWS]; /* mapping a block costs as much as copying it */
	unsigned int oldest;
};

/* If this fails, so does each heap_allocate(), and values travel in pieces. */
void heap_create(struct heap *heap);
void heap_destroy(struct heap *heap);
void heap_drop_views(struct heap *heap);

bool heap_allocate(struct heap *heap, size_t size, struct lease *out);
void heap_release(struct heap *heap, const struct lease *lease);

/* Makes a hold on the same block for the process @to to accept. Returns it, or -1. */
int heap_lend(struct heap *heap, const struct lease *lease, int to);
/* Lets go of the hold if it fails. */
bool heap_accept(struct heap *heap, int hold, size_t size, struct lease *out);

/* Drops the holds of the dead, and those that they lent to this holder but never sent. */
void heap_forget(struct heap *heap, bool (*dead)(void *context, int id), void *context);
/* Gives back to the kernel the memory that has not been used for a while. */
void heap_trim(struct heap *heap);
uint64_t heap_bytes_in_use(struct heap *heap);

#endif
