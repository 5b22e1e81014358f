/* SPDX-License-Identifier: MIT */
/* A coroutine, apart from its stack and its scheduler. */
#ifndef SLUICE_CO_H
#define SLUICE_CO_H

#include "lock.h"
#include "os/wait.h"

#define MAX_ERRNO 4095

struct worker;

/* Whoever moves a coroutine to CO_ACTIVE must see to it that it runs, or ends. */
enum co_state {
	CO_NEW,
	CO_ACTIVE,
	CO_PARKED
};

/* What @end holds, if not the address of a coroutine that is parked until then. */
enum co_end {
	CO_HELD,
	CO_DETACHED,
	CO_ENDING,
	CO_ENDED
};

/* A spawn touches only this, so it is small. @lock guards the wake-up, and @extra's bindings. */
struct sluice_co {
	sluice_co_fn *fn;
	void *value; /* its argument, then its result */
	struct fiber *fiber;
	struct run *run;
	uintptr_t end;
	struct co_extra *extra;
	struct sluice_co *next; /* on the way from being woken to a run queue */
	void *wakeup_value;
	int wakeup_error;
	int error;
	uint32_t position; /* in a run queue */
	uint8_t state;
	bool lock;
	bool has_wakeup;
	bool wants_wakeup;
	bool started;
	bool cancelled;
	bool saw_cancel;
};

/* What few coroutines need, made on first use. */
struct co_extra {
	struct sluice_eventcount eventcount;
	struct sluice_event event; /* notified at the end */
	struct co_local *locals;
	struct co_binding *bindings;
	struct co_failure *failure;
};

/* A full barrier. */
static inline bool co_claim(struct sluice_co *co)
{
	return sluice_cas(&co->state, CO_PARKED, CO_ACTIVE);
}

/* Only for the coroutine itself, which must then end as cancelled. */
static inline bool co_cancelled(struct sluice_co *self)
{
	if (likely(!sluice_load(&self->cancelled)))
		return false;
	self->saw_cancel = true;
	return true;
}

/* life.c */
struct co_extra *sluice_co_extra(struct sluice_co *co); /* NULL if out of memory */
/* Claims a new @co for the worker's run. -EALREADY if it is not new. */
int sluice_co_admit(struct worker *worker, struct sluice_co *co);
/* Makes the end known. Returns a waiter that has been claimed for the caller to queue, or NULL. */
struct sluice_co *sluice_co_finish(struct sluice_co *co);

/* failure.c */
void sluice_failure_settle(struct sluice_co *co); /* at the end of one that has failed */
void sluice_failure_fetched(struct sluice_co *co);
void sluice_failure_text(struct sluice_co *co, char *text, size_t size);
void sluice_failure_free(struct sluice_co *co);

/* attach.c */
void sluice_locals_destroy(struct co_extra *extra);
void sluice_bindings_close(struct sluice_co *co);

#endif
