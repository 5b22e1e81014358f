/* SPDX-License-Identifier: MIT */
/*
 * A gateway is the thread that moves messages between its rank's inboxes and MPI. It is all that
 * MPI sees of a pool, so a worker's crash does not end the job.
 */
#ifndef SLUICE_POOL_GATEWAY_H
#define SLUICE_POOL_GATEWAY_H

#include "mailbox.h"

struct gateway;

/* Returns once MPI has started on all ranks. */
int gateway_start(const struct local_rank *local, const struct sluice_mpi *transport,
		  struct gateway **out);
/* Makes the gateways of all ranks stop. */
void gateway_stop(struct gateway *gateway);
/* Waits until they have, and frees this one. */
void gateway_join(struct gateway *gateway);

#endif
