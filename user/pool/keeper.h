/* SPDX-License-Identifier: MIT */
/*
 * The keeper is the parent of one rank's workers. It starts them, hands out their inboxes, tells
 * everyone when one ends, and ends them all with its own parent. It has one thread and runs none
 * of the user's code, so every worker is a copy of the same moment, and SIGCHLD is not the user's
 * concern.
 */
#ifndef SLUICE_POOL_KEEPER_H
#define SLUICE_POOL_KEEPER_H

#include "post.h"

struct keeper_link {
	pid_t pid;
	int lifeline; /* closed by an exec(), which a pidfd would miss */
};

/* Runs in each new worker, whose post knows who has died before. It must not return. */
typedef void worker_main_fn(struct post *post, const void *context);

/* Fills in @site but for its ranks, and forks. */
int keeper_start(struct keeper_link *link, struct site *site, worker_main_fn *main,
		 const void *context);
bool keeper_is_lost(const struct site *site);
/* Kills the workers, and waits until they and the keeper are gone. */
void keeper_stop(struct keeper_link *link);
void site_destroy(struct site *site);

#endif
