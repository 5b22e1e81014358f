/* SPDX-License-Identifier: MIT */
/*
 * sluice: channels, tasks and allreduce between Linux processes.
 *
 * Calls return 0 or a size, or a negative errno. A timeout is in nanoseconds: 0 tries once
 * (-EAGAIN), SLUICE_FOREVER never ends, and any other ends in -ETIMEDOUT. Handles are safe across
 * threads, and work in a child after fork(), except where their part says otherwise.
 */
#ifndef SLUICE_H
#define SLUICE_H

#include "sluice/base.h"  /* errors and the clock */
#include "sluice/chan.h"  /* channels, conditions, timers and select */
#include "sluice/co.h"	  /* coroutines */
#include "sluice/coll.h"  /* groups and their collectives */
#include "sluice/mpi.h"	  /* the launcher's MPI, for a program that links none */
#include "sluice/pool.h"  /* pools of workers, futures and remote channels */
#include "sluice/queue.h" /* task queues */

#endif
