// SPDX-License-Identifier: MIT
/* Requests, from the queue of submissions to the coroutine's waking. */
#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/compat.h"
#include "uring.h"
#include "worker.h"

#define SUBMISSIONS 256
#define COMPLETIONS 4096

/* Since Linux 5.19 and liburing 2.2, a completion need not interrupt the thread. */
#ifdef IORING_SETUP_TASKRUN_FLAG
#define QUIET_FLAGS \
	(IORING_SETUP_SUBMIT_ALL | IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG)
#else
#define QUIET_FLAGS 0
#endif

/* @lock guards it all, and the requests: other workers cancel, help and kick. */
struct uring {
	pthread_mutex_t lock;
	struct io_uring queues;
	unsigned int requests; /* may be read without the lock */
};

struct request {
	struct sluice_co *co;
	int result;
	bool done;
};

static int set_up(struct io_uring *queues, unsigned int flags)
{
	struct io_uring_params params = { .flags = flags | IORING_SETUP_CQSIZE,
					  .cq_entries = COMPLETIONS };
	int error = io_uring_queue_init_params(SUBMISSIONS, queues, &params);

	/* A sleep with a timeout needs this, which came with Linux 5.11. */
	if (error || params.features & IORING_FEAT_EXT_ARG)
		return error;
	io_uring_queue_exit(queues);
	return -ENOSYS;
}

static int make_uring(struct worker *worker)
{
	struct uring *uring = calloc(1, sizeof(*uring));
	int error;

	if (!uring)
		return -ENOMEM;
	error = set_up(&uring->queues, QUIET_FLAGS);
	if (error == -EINVAL)
		error = set_up(&uring->queues, 0);
	if (error) {
		free(uring);
		return error == -EPERM || error == -EACCES || error == -EINVAL ? -ENOSYS : error;
	}
	pthread_mutex_init(&uring->lock, NULL);
	sluice_store(&worker->uring, uring);
	return 0;
}

void sluice_uring_free(struct uring *uring)
{
	if (uring)
		io_uring_queue_exit(&uring->queues);
	free(uring);
}

bool sluice_uring_busy(const struct uring *uring)
{
	return uring && sluice_load(&uring->requests);
}

/* False if the kernel takes no more until completions have been collected. */
static bool add(struct uring *uring, const struct io_uring_sqe *sqe, struct request *request)
{
	struct io_uring_sqe *slot;

	if (!io_uring_sq_space_left(&uring->queues))
		io_uring_submit(&uring->queues);
	slot = io_uring_get_sqe(&uring->queues);
	if (!slot)
		return false;
	*slot = *sqe;
	io_uring_sqe_set_data(slot, request);
	return true;
}

static bool add_now(struct uring *uring, const struct io_uring_sqe *sqe)
{
	if (!add(uring, sqe, NULL))
		return false;
	io_uring_submit(&uring->queues);
	return true;
}

static void collect(struct uring *uring, struct co_list *woken)
{
	unsigned int head, count = 0, done = 0;
	struct io_uring_cqe *cqe;

	io_uring_submit(&uring->queues);
	io_uring_for_each_cqe(&uring->queues, head, cqe) {
		struct request *request = io_uring_cqe_get_data(cqe);

		count++;
		if (!request)
			continue;
		done++;
		if (co_claim(request->co))
			co_list_add(woken, request->co);
		request->result = cqe->res;
		sluice_store(&request->done, true);
	}
	io_uring_cq_advance(&uring->queues, count);
	sluice_store(&uring->requests, uring->requests - done);
}

void sluice_uring_poll(struct uring *uring)
{
	struct co_list woken = {};

	pthread_mutex_lock(&uring->lock);
	collect(uring, &woken);
	pthread_mutex_unlock(&uring->lock);
	sluice_worker_wake_all(&woken);
}

void sluice_uring_help(struct uring *uring, const bool *idle)
{
	struct co_list woken = {};

	if (pthread_mutex_trylock(&uring->lock))
		return;
	if (!sluice_load(idle))
		collect(uring, &woken);
	pthread_mutex_unlock(&uring->lock);
	sluice_worker_wake_all(&woken);
}

/* Without the lock, and so without liburing, which would read the rings. */
void sluice_uring_sleep(struct uring *uring, int64_t deadline)
{
	int64_t left = deadline - sluice_now();
	struct __kernel_timespec time = { left / 1000000000, left % 1000000000 };
	struct io_uring_getevents_arg wait = {};

	if (deadline != SLUICE_NEVER)
		wait.ts = (uintptr_t)&time;
	if (left > 0)
		syscall(SYS_io_uring_enter, uring->queues.ring_fd, 0, 1,
			IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &wait, sizeof(wait));
}

/* If there is no room, completions are waiting, and they wake the sleeper. */
void sluice_uring_kick(struct uring *uring)
{
	pthread_mutex_lock(&uring->lock);
	add_now(uring, &(struct io_uring_sqe){ .opcode = IORING_OP_NOP });
	pthread_mutex_unlock(&uring->lock);
}

/* The kernel may use the request's memory until it says that it is done, so wait for that. */
static void abort_request(struct uring *uring, struct request *request)
{
	const struct io_uring_sqe cancel = { .opcode = IORING_OP_ASYNC_CANCEL,
					     .fd = -1,
					     .addr = (uintptr_t)request };
	bool asked = false;

	pthread_mutex_lock(&uring->lock);
	while (!request->done) {
		asked = asked || add_now(uring, &cancel);
		if (asked)
			sluice_store(&request->co->state, CO_PARKED);
		pthread_mutex_unlock(&uring->lock);
		if (asked)
			sluice_worker_switch(request->co, NULL);
		else
			sluice_co_yield();
		pthread_mutex_lock(&uring->lock);
	}
	pthread_mutex_unlock(&uring->lock);
}

/* Leaves the coroutine parked if it returns 0. */
static int begin_request(struct worker *worker, const struct io_uring_sqe *sqe,
			 struct request *request)
{
	int error = worker->uring ? 0 : make_uring(worker);
	struct uring *uring = worker->uring;

	if (error)
		return error;
	pthread_mutex_lock(&uring->lock);
	error = add(uring, sqe, request) ? 0 : -EBUSY;
	if (!error) {
		sluice_store(&uring->requests, uring->requests + 1);
		sluice_swap(&request->co->state,
			    CO_PARKED); /* pairs with the barrier in a cancel */
	}
	pthread_mutex_unlock(&uring->lock);
	return error;
}

int sluice_uring_perform(struct sluice_co *self, const struct io_uring_sqe *sqe, int64_t deadline)
{
	struct request request = { .co = self };
	struct uring *uring;
	int error;

	if (co_cancelled(self))
		return -ECANCELED;
	while ((error = begin_request(worker_of(self), sqe, &request)) == -EBUSY)
		sluice_co_yield();
	if (error)
		return error;
	uring = worker_of(self)->uring;
	error = sluice_worker_block(self, NULL, false, deadline);
	if (likely(!error))
		return request.result;
	/* What has happened counts, even if it was too late: the bytes have moved. */
	abort_request(uring, &request);
	return request.result == -ECANCELED || request.result == -EINTR ? error : request.result;
}
