/* SPDX-License-Identifier: GPL-2.0-only */
/* Results, lists and counts. */
#ifndef SLUICE_QUEUE_REPORT_H
#define SLUICE_QUEUE_REPORT_H

#include "uapi/queue.h"

struct sluice_queue;

long sluice_queue_collect(struct sluice_queue *queue, const struct sluice_collect *args);
long sluice_queue_list(struct sluice_queue *queue, const struct sluice_list *args);
long sluice_queue_stats(struct sluice_queue *queue, struct sluice_stats *args);

#endif
