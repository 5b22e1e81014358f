// SPDX-License-Identifier: MIT
/* Requests, from the queue of submissions to the coroutine's waking. */
#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring.h"
#include "worker.h"

#define SUBMISSIONS 256
#define COMPLETIONS 4096

/* @lock guards it all, and the requests: other workers cancel, help and kick. */
struct ring {
	pthread_mutex_t lock;
	struct io_uring uring;
	unsigned int requests; /* may be read without the lock */
};

struct request {
	struct sluice_co *co;
	int result;
	bool done;
};

static int set_up(struct io_uring *uring, unsigned int flags)
{
	struct io_uring_params params = { .flags = flags | IORING_SETUP_CQSIZE,
					  .cq_entries = COMPLETIONS };
	int error = io_uring_queue_init_params(SUBMISSIONS, uring, &params);

	/* A sleep with a timeout needs this, which came with Linux 5.11. */
	if (error || params.features & IORING_FEAT_EXT_ARG)
		return error;
	io_uring_queue_exit(uring);
	return -ENOSYS;
}

static int make_ring(struct worker *worker)
{
	struct ring *ring = calloc(1, sizeof(*ring));
	int error;

	if (!ring)
		return -ENOMEM;
	/* Since Linux 5.19, a completion need not interrupt the thread. */
	error = set_up(&ring->uring, IORING_SETUP_SUBMIT_ALL | IORING_SETUP_COOP_TASKRUN |
					     IORING_SETUP_TASKRUN_FLAG);
	if (error == -EINVAL)
		error = set_up(&ring->uring, 0);
	if (error) {
		free(ring);
		return error == -EPERM || error == -EACCES || error == -EINVAL ? -ENOSYS : error;
	}
	pthread_mutex_init(&ring->lock, NULL);
	sluice_store(&worker->ring, ring);
	return 0;
}

void sluice_ring_free(struct ring *ring)
{
	if (ring)
		io_uring_queue_exit(&ring->uring);
	free(ring);
}

bool sluice_ring_busy(const struct ring *ring)
{
	return ring && sluice_load(&ring->requests);
}

/* False if the kernel takes no more until completions have been collected. */
static bool add(struct ring *ring, const struct io_uring_sqe *sqe, struct request *request)
{
	struct io_uring_sqe *slot;

	if (!io_uring_sq_space_left(&ring->uring))
		io_uring_submit(&ring->uring);
	slot = io_uring_get_sqe(&ring->uring);
	if (!slot)
		return false;
	*slot = *sqe;
	io_uring_sqe_set_data(slot, request);
	return true;
}

static bool add_now(struct ring *ring, const struct io_uring_sqe *sqe)
{
	if (!add(ring, sqe, NULL))
		return false;
	io_uring_submit(&ring->uring);
	return true;
}

static void collect(struct ring *ring, struct co_list *woken)
{
	unsigned int head, count = 0, done = 0;
	struct io_uring_cqe *cqe;

	io_uring_submit(&ring->uring);
	io_uring_for_each_cqe(&ring->uring, head, cqe) {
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
	io_uring_cq_advance(&ring->uring, count);
	sluice_store(&ring->requests, ring->requests - done);
}

void sluice_ring_poll(struct ring *ring)
{
	struct co_list woken = {};

	pthread_mutex_lock(&ring->lock);
	collect(ring, &woken);
	pthread_mutex_unlock(&ring->lock);
	sluice_worker_wake_all(&woken);
}

void sluice_ring_help(struct ring *ring, const bool *idle)
{
	struct co_list woken = {};

	if (pthread_mutex_trylock(&ring->lock))
		return;
	if (!sluice_load(idle))
		collect(ring, &woken);
	pthread_mutex_unlock(&ring->lock);
	sluice_worker_wake_all(&woken);
}

/* Without the lock, and so without liburing, which would read the rings. */
void sluice_ring_sleep(struct ring *ring, int64_t deadline)
{
	int64_t left = deadline - sluice_now();
	struct __kernel_timespec time = { left / 1000000000, left % 1000000000 };
	struct io_uring_getevents_arg wait = {};

	if (deadline != SLUICE_NEVER)
		wait.ts = (uintptr_t)&time;
	if (left > 0)
		syscall(SYS_io_uring_enter, ring->uring.ring_fd, 0, 1,
			IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &wait, sizeof(wait));
}

/* If there is no room, completions are waiting, and they wake the sleeper. */
void sluice_ring_kick(struct ring *ring)
{
	pthread_mutex_lock(&ring->lock);
	add_now(ring, &(struct io_uring_sqe){ .opcode = IORING_OP_NOP });
	pthread_mutex_unlock(&ring->lock);
}

/* The kernel may use the request's memory until it says that it is done, so wait for that. */
static void abort_request(struct ring *ring, struct request *request)
{
	const struct io_uring_sqe cancel = { .opcode = IORING_OP_ASYNC_CANCEL,
					     .fd = -1,
					     .addr = (uintptr_t)request };
	bool asked = false;

	pthread_mutex_lock(&ring->lock);
	while (!request->done) {
		asked = asked || add_now(ring, &cancel);
		if (asked)
			sluice_store(&request->co->state, CO_PARKED);
		pthread_mutex_unlock(&ring->lock);
		if (asked)
			sluice_worker_switch(request->co, NULL);
		else
			sluice_co_yield();
		pthread_mutex_lock(&ring->lock);
	}
	pthread_mutex_unlock(&ring->lock);
}

/* Leaves the coroutine parked if it returns 0. */
static int begin_request(struct worker *worker, const struct io_uring_sqe *sqe,
			 struct request *request)
{
	int error = worker->ring ? 0 : make_ring(worker);
	struct ring *ring = worker->ring;

	if (error)
		return error;
	pthread_mutex_lock(&ring->lock);
	error = add(ring, sqe, request) ? 0 : -EBUSY;
	if (!error) {
		sluice_store(&ring->requests, ring->requests + 1);
		sluice_swap(&request->co->state,
			    CO_PARKED); /* pairs with the barrier in a cancel */
	}
	pthread_mutex_unlock(&ring->lock);
	return error;
}

int sluice_ring_perform(struct sluice_co *self, const struct io_uring_sqe *sqe, int64_t deadline)
{
	struct request request = { .co = self };
	struct ring *ring;
	int error;

	if (co_cancelled(self))
		return -ECANCELED;
	while ((error = begin_request(worker_of(self), sqe, &request)) == -EBUSY)
		sluice_co_yield();
	if (error)
		return error;
	ring = worker_of(self)->ring;
	error = sluice_worker_block(self, NULL, false, deadline);
	if (likely(!error))
		return request.result;
	/* What has happened counts, even if it was too late: the bytes have moved. */
	abort_request(ring, &request);
	return request.result == -ECANCELED || request.result == -EINTR ? error : request.result;
}
