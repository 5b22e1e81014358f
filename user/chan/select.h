/* SPDX-License-Identifier: MIT */
/* What select, and so every blocking call, needs of a thing that can be waited for. */
#ifndef SLUICE_SELECT_H
#define SLUICE_SELECT_H

#include <errno.h>
#include <pthread.h>

#include "os/wait.h"

/* A case's attempt() returns this when it would have to wait: -EAGAIN could be its result. */
#define SLUICE_NOT_YET (-4096)

struct sluice_case_ops {
	/* Does it, if that needs no wait, and returns the result. */
	ssize_t (*attempt)(struct sluice_case *c);
	/*
	 * Gets ready to wait: sets *@event, and may bring forward @wait's deadline, make it fair or
	 * not exclusive, or say that it is in a stream. An error becomes the case's result.
	 */
	int (*enter)(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event);
	/* Whether attempt() is worth a call. May run on any thread. */
	bool (*ready)(struct sluice_case *c);
	/* Optional: looks for dead peers, as in struct sluice_wait. May run on any thread. */
	int (*check_peers)(struct sluice_case *c);
	/*
	 * Optional: undoes enter(). Returns SLUICE_NOT_YET unless the case has happened meanwhile;
	 * then it returns the result if @wanted, and otherwise passes the event on to someone else.
	 */
	ssize_t (*leave)(struct sluice_case *c, bool wanted);
	/* Whether one such waiter can use up what made it ready: see struct sluice_wait. */
	bool exclusive;
};

/* The context of the wait that enter() is given. */
struct sluice_selection {
	struct sluice_case *cases;
	unsigned int count;
};

int sluice_cases_check_peers(void *selection);
void sluice_cases_cancelled(struct sluice_wait *wait);

/* Select with one case: returns its result, or the error of the wait. */
ssize_t sluice_await(struct sluice_case *c, int64_t timeout);
/* The same with no first attempt, and with a @timeout other than 0. */
ssize_t sluice_await_in_turn(struct sluice_case *c, int64_t timeout);

/*
 * The same again: the loop of every call that blocks. It is inline so that, with constant @ops, it
 * makes no indirect call.
 */
static __always_inline ssize_t sluice_await_with(const struct sluice_case_ops *ops,
						 bool (*ready)(void *selection),
						 struct sluice_case *c, int64_t timeout)
{
	int64_t deadline = timeout < 0 ? SLUICE_NEVER : sluice_deadline(timeout);
	struct sluice_selection selection = { c, 1 };
	struct sluice_event *event;

	if (!sluice_in_coroutine())
		pthread_testcancel();
	for (;;) {
		struct sluice_wait wait = { .events = &event,
					    .count = 1,
					    .exclusive = ops->exclusive,
					    .ready = ready,
					    .check_peers = sluice_cases_check_peers,
					    .cancelled = sluice_cases_cancelled,
					    .context = &selection,
					    .deadline = deadline };
		ssize_t late, result = ops->enter(c, &wait, &event);
		int error;

		if (unlikely(result < 0))
			return result;
		do {
			error = sluice_wait(&wait);
			result = ops->attempt(c);
		} while (unlikely(result == SLUICE_NOT_YET) && !error && !ready(wait.context));
		late = ops->leave ? ops->leave(c, result == SLUICE_NOT_YET) : SLUICE_NOT_YET;
		sluice_wait_end(&wait);
		if (likely(result != SLUICE_NOT_YET))
			return result;
		if (late != SLUICE_NOT_YET)
			return late;
		/* The case may have brought the deadline forward. */
		if (error && (error != -ETIMEDOUT || wait.deadline == deadline))
			return error;
	}
}

#endif
