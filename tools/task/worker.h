/* SPDX-License-Identifier: MIT */
/*
 * A worker is a descendant of one submit, and runs that submit's commands. While they are queued it
 * is one sleeping process. For each that runs at once it forks a supervisor: see slot.h.
 */
#ifndef SLUICE_TOOLS_TASK_WORKER_H
#define SLUICE_TOOLS_TASK_WORKER_H

#include <sluice/worker.h>

/* Runs the commands, and returns once all have finished: 0, or a negative errno. */
int worker_serve(sluice_worker *worker);

/* Leaves that to a child in a session of its own. @queue, unless NULL, is closed there. */
void worker_detach(sluice_worker *worker, sluice_queue *queue);

#endif
