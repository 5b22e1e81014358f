/* SPDX-License-Identifier: MIT */
/*
 * The fork server is the parent of one rank's workers. It starts them, hands out their inboxes, tells
 * everyone when one ends, and kills them all when its own parent ends. It has one thread and runs
 * none of the user's code, so every worker is a copy of the same moment, and the user's program
 * sees no SIGCHLD for them.
 */
#ifndef SLUICE_POOL_FORKSERVER_H
#define SLUICE_POOL_FORKSERVER_H

#include "mailbox.h"

struct forkserver_link {
	pid_t pid;
	int parent_socket; /* closed by an exec(), which a pidfd would miss */
};

/* Runs in each new worker, whose mailbox knows who has died before. It must not return. */
typedef void worker_main_fn(struct mailbox *mailbox, const void *context);

/* Fills in @local but for its ranks, and forks. */
int forkserver_start(struct forkserver_link *link, struct local_rank *local, worker_main_fn *main,
		     const void *context);
bool forkserver_is_lost(const struct local_rank *local);
/* Kills the workers, and waits until they and the fork server are gone. */
void forkserver_stop(struct forkserver_link *link);
void local_rank_destroy(struct local_rank *local);

#endif
