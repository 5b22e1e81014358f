/* SPDX-License-Identifier: MIT */
/*
 * No id is used twice. The spool's file "ids" has the range that one queue may give out, and is on
 * the disk before any of them is used. The next load of the module begins where that range ends.
 */
#ifndef SLUICE_QUEUE_IDS_H
#define SLUICE_QUEUE_IDS_H

#include "store.h"

/* Puts the queue's range in @args, or gives -EOVERFLOW if it has none. */
int ids_reserved(const struct store *store, const sluice_queue *queue, struct sluice_submit *args);
/* The same, after making the range long enough for args->count more tasks. */
int ids_reserve(const struct store *store, sluice_queue *queue, struct sluice_submit *args);
/* An id above all that other queues have reserved, or 0. */
uint64_t ids_of_others(const struct store *store, const sluice_queue *queue);

#endif
