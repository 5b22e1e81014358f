/* SPDX-License-Identifier: MIT */
/* Starts the sluice command as a batch's worker, and hands the batch over to it. */
#ifndef SLUICE_QUEUE_LAUNCH_H
#define SLUICE_QUEUE_LAUNCH_H

#include "submit.h"

/* @streams is NULL, or has the command's three. @program is NULL to search PATH. */
int launch_batch(sluice_queue *queue, const struct batch *batch, const int *streams,
		 const char *program);
/* Frees the workers that were never started. */
void launch_abandon(sluice_queue *queue);

#endif
