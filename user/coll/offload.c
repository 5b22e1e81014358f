// SPDX-License-Identifier: MIT
#include "offload.h"

#include "barrier.h"
#include "collective.h"
#include "failure.h"
#include "ops.h"
#include "os/cancel.h"
#include "request.h"
#include "signature.h"
#include "turn.h"

/* Below this, the number of tasks counts for more than their bytes. */
#define BUTTERFLY_BYTES (128UL << 10)

static int abandon(struct sluice_group *group, int error)
{
	error = coll_fail(group, error, "the kernel tasks of rank %u failed: %s", group->rank,
			  sluice_strerror(error));
	coll_close_window(group->offload, false);
	group->offloaded = false;
	return error;
}

/* The barrier tells the others that this rank has submitted, and lets them compare their calls. */
static int start_window(struct sluice_group *group, size_t start)
{
	int error = coll_open_window(group, start);

	if (error)
		return abandon(group, error);
	coll_arrive(group, 0);
	coll_wake(group);
	return 0;
}

static int start_tasks(struct sluice_group *group, const struct sluice_group_call *given)
{
	struct offload *offload = group->offload;
	int error;

	if (group->offloaded)
		return -EBUSY;
	offload->given = *given;
	error = coll_begin(group, &offload->given, &offload->call);
	if (error)
		return error;
	group->signature += CALL_OFFLOADED - SLUICE_CALL_ALLREDUCE;
	offload->algo = group->algo;
	if (offload->algo == SLUICE_ALGO_AUTO)
		offload->algo = offload->call.bytes < BUTTERFLY_BYTES ? SLUICE_ALGO_BUTTERFLY :
									SLUICE_ALGO_RABENSEIFNER;
	group->paired = false; /* the wait may be tried again */
	group->offloaded = true;
	return start_window(group, 0);
}

int sluice_allreduce_start(sluice_group *group, const void *send, void *recv, size_t count,
			   enum sluice_type type, enum sluice_op op)
{
	SLUICE_DEFER_CANCEL();
	struct sluice_group_call given = { .size = sizeof(given),
					   .kind = SLUICE_CALL_ALLREDUCE,
					   .send = send,
					   .recv = recv,
					   .count = count,
					   .type = type,
					   .op = op };
	int error;

	if (coll_inherited(group))
		return -EPERM;
	error = group->offload ? coll_failure(group) : coll_offload_prepare(group);
	if (error || group->offload->request || group->offloaded)
		return error ?: -EBUSY;
	if (!group->offload->queue || !coll_is_basic_op(type, op))
		return sluice_group_start(group, &given, SLUICE_FOREVER, &group->offload->request);
	coll_take_turn(group, SLUICE_FOREVER);
	error = start_tasks(group, &given);
	coll_pass_turn(group);
	return error;
}

/* The queue knows nothing of ranks, so the wait is cut short at each tick to look for dead ones. */
static int await_tasks(struct sluice_group *group)
{
	const struct offload *offload = group->offload;
	const uint64_t *last = &offload->window.ids[offload->window.nr_ids - 1];
	int error;

	for (;;) {
		int64_t left = MIN(group->caller.deadline - sluice_now(), SLUICE_TICK_NS);

		error = sluice_queue_wait(offload->queue, last, 1, MAX(left, 0));
		if (error != -EAGAIN && error != -ETIMEDOUT && error != -EINTR)
			break;
		error = coll_look_for_dead(group) ?: coll_check_ranks(group);
		if (error || left <= 0)
			return error ?: -ETIMEDOUT;
	}
	error = error ?: sluice_queue_results(offload->queue, last, 1, NULL);
	return error > 0 ? -EIO : error;
}

static int await_windows(struct sluice_group *group, int64_t timeout)
{
	struct offload *offload = group->offload;

	group->caller.deadline = sluice_deadline(timeout);
	for (;;) {
		size_t next = offload->window.start + offload->window.bytes;
		int error = coll_await_all(group);

		if (!error && offload->window.nr_ids)
			error = await_tasks(group);
		if (error == -ETIMEDOUT && !coll_failure(group))
			return -EINPROGRESS;
		if (error)
			return abandon(group, error);
		/* Every rank has submitted, so none can still name these tasks. */
		coll_close_window(offload, true);
		if (next == offload->call.bytes)
			break;
		error = start_window(group, next);
		if (error)
			return error;
	}
	coll_finish(group);
	group->offloaded = false;
	return 0;
}

static int await_request(struct offload *offload, int64_t timeout)
{
	int error = sluice_request_wait(offload->request, timeout);

	if (sluice_load(&offload->request->ended)) {
		error = offload->request->result;
		sluice_request_free(offload->request);
		offload->request = NULL;
	}
	return error;
}

int sluice_allreduce_wait(sluice_group *group, int64_t timeout)
{
	SLUICE_DEFER_CANCEL();
	int error;

	if (coll_inherited(group))
		return -EPERM;
	if (group->offload && group->offload->request) {
		error = await_request(group->offload, timeout);
	} else {
		coll_take_turn(group, SLUICE_FOREVER);
		error = group->offloaded ? await_windows(group, timeout) : coll_failure(group);
		coll_pass_turn(group);
	}
	if (error == -EINPROGRESS)
		return timeout ? -ETIMEDOUT : -EAGAIN;
	return error;
}
