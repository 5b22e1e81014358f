/* SPDX-License-Identifier: MIT */
/* What select, and so every blocking call, needs of a thing that can be waited for. */
#ifndef SLUICE_SELECT_H
#define SLUICE_SELECT_H

#include "os/os.h"

/* A case's attempt() returns this when it would have to wait: -EAGAIN could be its result. */
#define SLUICE_NOT_YET (-4096)

struct sluice_case_ops {
	/* Does it, if that needs no wait, and returns the result. */
	ssize_t (*attempt)(struct sluice_case *c);
	/*
	 * Gets ready to wait: sets *@door, and may bring forward @wait's deadline or set its patrol
	 * or hold_off. An error becomes the case's result.
	 */
	int (*enter)(struct sluice_case *c, struct sluice_wait *wait, struct sluice_door **door);
	/* Whether attempt() is worth a call. May run on any thread. */
	bool (*ready)(struct sluice_case *c);
	/* Optional: looks for dead peers, when a try or a sleep has come to nothing. */
	void (*patrol)(struct sluice_case *c);
	/*
	 * Optional: undoes enter(). Returns SLUICE_NOT_YET unless the case has happened meanwhile;
	 * then it returns the result if @wanted, and otherwise passes the event on to someone else.
	 */
	ssize_t (*leave)(struct sluice_case *c, bool wanted);
	/* Whether one such waiter can use up what made it ready: see struct sluice_wait. */
	bool rivals;
};

/* The context of the wait that enter() is given. */
struct sluice_selection {
	struct sluice_case *cases;
	unsigned int count;
};

/* Select with one case: returns its result, or the error of the wait. */
ssize_t sluice_await(struct sluice_case *c, int64_t timeout);

#endif
