/* SPDX-License-Identifier: GPL-2.0-only */
/* Adding a batch of tasks. */
#ifndef SLUICE_QUEUE_SUBMIT_H
#define SLUICE_QUEUE_SUBMIT_H

#include "uapi/queue.h"

struct sluice_client;

long sluice_queue_submit(struct sluice_client *client, const struct sluice_submit *args);

#endif
