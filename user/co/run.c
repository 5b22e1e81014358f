// SPDX-License-Identifier: MIT
/* A run's beginning and end, and its threads. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "waitqueue.h"
#include "os/cancel.h"
#include "uring.h"
#include "worker.h"

/* The child's one thread goes on as a plain thread, and the other coroutines are not its own. */
static void enter_child(void)
{
	sluice_worker = NULL;
	sluice_park = NULL;
	sluice_waitqueues_forget();
}

static void prepare_process(void)
{
	sluice_unpark = sluice_waitqueue_notify;
	pthread_atfork(NULL, NULL, enter_child);
}

static void enter(struct worker *worker)
{
	sluice_worker = worker;
	sluice_park = sluice_park_coroutine;
	sluice_overflow_enter(worker);
	if (sluice_checked) {
		sluice_checker_adopt(&worker->main_fiber);
		sluice_checker_add_roots(worker->main_fiber.bottom, worker->main_fiber.size);
	}
}

static void leave(struct worker *worker)
{
	if (sluice_checked)
		sluice_checker_drop_roots(worker->main_fiber.bottom, worker->main_fiber.size);
	sluice_overflow_leave(worker);
	sluice_park = NULL;
	sluice_worker = NULL;
}

static void *work(void *worker)
{
	SLUICE_DEFER_CANCEL();

	enter(worker);
	sluice_worker_loop(worker);
	leave(worker);
	return NULL;
}

static int init_run(struct run *run, unsigned int count)
{
	*run = (struct run){ .count = count,
			     .alarms.earliest = SLUICE_NEVER,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .wake_at = SLUICE_NEVER };
	run->workers = aligned_alloc(__alignof__(struct worker), count * sizeof(struct worker));
	if (!run->workers)
		return -ENOMEM;
	for (unsigned int i = 0; i < count; i++) {
		struct worker *worker = &run->workers[i];

		*worker = (struct worker){ .queue.shared = count > 1, .run = run, .victim = i };
		worker->event = SLUICE_FUTEX_EVENT(&worker->eventcount);
	}
	sluice_stacks_init(&run->stacks, count);
	return 0;
}

static void destroy_run(struct run *run)
{
	for (unsigned int i = 0; i < run->count; i++) {
		sluice_uring_free(run->workers[i].uring);
		free(run->workers[i].queue.slots);
	}
	sluice_stacks_destroy(&run->stacks);
	free(run->workers);
}

/* Returns how many workers have a thread, the caller's included. */
static unsigned int start_threads(struct run *run, int *error)
{
	unsigned int started = 1;

	for (; started < run->count; started++) {
		struct worker *worker = &run->workers[started];

		*error = -pthread_create(&worker->thread, NULL, work, worker);
		if (*error)
			break;
	}
	/* Those that never started count as asleep, so that the others can see the end. */
	pthread_mutex_lock(&run->lock);
	run->sleeping += run->count - started;
	pthread_mutex_unlock(&run->lock);
	return started;
}

static int run_workers(struct run *run, struct sluice_co *first)
{
	int error = 0;
	unsigned int started = start_threads(run, &error);

	enter(run->workers);
	if (!error)
		error = sluice_co_admit(run->workers, first);
	/* Not by way of the queue: it starts on the caller's thread. */
	run->workers->pending = error ? NULL : first;
	sluice_worker_loop(run->workers);
	leave(run->workers);
	while (--started)
		pthread_join(run->workers[started].thread, NULL);
	return error ?: first->error;
}

int sluice_co_run(unsigned int threads, sluice_co_fn *first, void *arg)
{
	SLUICE_DEFER_CANCEL();
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sluice_co *co;
	struct run run;
	int error;

	if (threads > SLUICE_MAX_THREADS)
		return -EINVAL;
	if (sluice_worker)
		return -EDEADLK;
	pthread_once(&once, prepare_process);
	error = sluice_co_create(first, arg, &co);
	if (error)
		return error;
	error = init_run(&run, threads ?: sluice_cpus());
	if (!error) {
		sluice_overflow_catch();
		error = run_workers(&run, co);
		sluice_overflow_release();
		destroy_run(&run);
	}
	sluice_co_free(co);
	return error;
}
