/* SPDX-License-Identifier: MIT */
/*
 * The spool folder, and the records in it. A record's file is records/FIRST-LAST, after its ids.
 * Its worker keeps it locked.
 */
#ifndef SLUICE_QUEUE_STORE_H
#define SLUICE_QUEUE_STORE_H

#include "record.h"

struct id_range {
	uint64_t first, last;
};

struct store {
	int folder;		 /* negative if there is no spool, which reads as an empty one */
	struct id_range *ranges; /* of all records in order, once one lookup has needed that */
	size_t nr_ranges;
	bool listed;
	int error;		 /* why a lookup may have missed a record */
	unsigned int unreadable; /* how many records were damaged, or of another version */

	/* The record of the last lookup. */
	struct id_range range;
	const struct record *record; /* NULL if it could not be read */
	size_t size;
	int file;
	bool changed; /* a task of it has been cleared */
};

/* Returns as sluice_queue_spool(), or -ENOENT. The store needs task_store_close() in any case. */
int task_store_open(struct store *store, const sluice_queue *queue, bool create);
void task_store_close(struct store *store);

/* Writes a new record. Returns its locked descriptor. */
int task_store_add(const struct store *store, const struct record *record);

/* The task with this id in store->record, unless it is cleared. It lasts until the next lookup. */
const struct record_task *task_store_find(struct store *store, uint64_t id);
/* The lowest id from @id to @last that task_store_find() would find, or 0. */
uint64_t task_store_next(struct store *store, uint64_t id, uint64_t last);
/* The highest id of any record, or 0. */
uint64_t task_store_last(struct store *store);
/* Whether the worker of store->record is alive. */
bool task_store_has_worker(const struct store *store);
/* For a task that was just found. Its record is deleted along with the last of its tasks. */
int task_store_clear(struct store *store, uint64_t id);

int task_write_all(int fd, const void *data, size_t size);

#endif
