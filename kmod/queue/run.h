/* SPDX-License-Identifier: GPL-2.0-only */
/* Submit, wait and collect as one request. */
#ifndef SLUICE_QUEUE_RUN_H
#define SLUICE_QUEUE_RUN_H

#include "uapi/queue.h"

struct sluice_client;

long sluice_queue_run(struct sluice_client *client, const struct sluice_run *args);

#endif
