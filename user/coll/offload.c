// SPDX-License-Identifier: MIT
/* The allreduce that does not block: its steps run as kernel tasks while the caller goes on. */
#include <stdlib.h>
#include <sys/mman.h>

#include "offload.h"

/* Below this, the number of tasks counts for more than their bytes. */
#define BUTTERFLY_BYTES (128UL << 10)

static int add_boxes(struct offload *offload)
{
	void *memory = mmap(NULL, 2 * TASK_BOX_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -errno;
	offload->memory = memory;
	return sluice_queue_add_buffer(offload->queue, memory, 2 * TASK_BOX_BYTES);
}

int coll_offload_prepare(struct sluice_group *group)
{
	struct offload *offload = calloc(1, sizeof(*offload));
	int error = offload ? 0 : -ENOMEM, fd = -1, boxes;

	group->offload = offload;
	if (!error && group->rank == 0)
		error = sluice_queue_open(SLUICE_QUEUE_PRIVATE, &offload->queue);
	if (error)
		return error;
	if (group->rank == 0)
		fd = sluice_queue_fd(offload->queue);
	error = coll_share_descriptor(group, &fd);
	if (!error && group->rank)
		error = sluice_queue_from_fd(fd, &offload->queue);
	boxes = error ?: add_boxes(offload);
	if (boxes < 0)
		return boxes;
	return sluice_allgather(group, &boxes, offload->boxes, sizeof(boxes), SLUICE_FOREVER);
}

void coll_offload_free(struct sluice_group *group)
{
	struct offload *offload = group->offload;
	bool own = group->epoch == sluice_epoch();

	if (!offload)
		return;
	if (own && group->pending) {
		coll_fail(group, -EOWNERDEAD);
		coll_close_window(offload, false);
	}
	if (own && offload->boxes[group->rank] > 0)
		sluice_queue_remove_buffer(offload->queue, offload->boxes[group->rank]);
	if (offload->memory)
		munmap(offload->memory, 2 * TASK_BOX_BYTES);
	sluice_queue_free(offload->queue);
	free(offload);
}

static int abandon(struct sluice_group *group, int error)
{
	error = coll_fail(group, error);
	coll_close_window(group->offload, false);
	group->pending = false;
	return error;
}

/* The meeting tells the others that this rank has submitted, and lets them compare their calls. */
static int start_window(struct sluice_group *group, size_t start)
{
	int error;

	sluice_store(&group->shared->seats[group->rank].received, group->round);
	error = coll_open_window(group, start);
	if (error)
		return abandon(group, error);
	coll_arrive(group);
	return 0;
}

int coll_offload_start(struct sluice_group *group, const struct call *call, enum sluice_type type,
		       enum sluice_op op)
{
	struct offload *offload = group->offload;

	offload->call = *call;
	offload->type = type;
	offload->op = op;
	offload->algo = group->algo;
	if (offload->algo == SLUICE_ALGO_AUTO)
		offload->algo = call->bytes < BUTTERFLY_BYTES ? SLUICE_ALGO_BUTTERFLY :
								SLUICE_ALGO_RABENSEIFNER;
	group->pending = true;
	return start_window(group, 0);
}

/* A peer that has finished its part is free to leave. */
static int patrol_peers(struct sluice_group *group)
{
	int error = 0;

	for (unsigned int peer = 0; peer < group->ranks && !error; peer++)
		error = coll_patrol(group, &group->shared->seats[peer].received, group->round,
				    peer);
	return error;
}

static int await_tasks(struct sluice_group *group)
{
	const struct offload *offload = group->offload;
	const uint64_t *last = &offload->window.ids[offload->window.nr_ids - 1];
	int error;

	for (;;) {
		int64_t left = MIN(group->deadline - sluice_now(), SLUICE_TICK_NS);

		error = sluice_queue_wait(offload->queue, last, 1, MAX(left, 0));
		if (error != -EAGAIN && error != -ETIMEDOUT && error != -EINTR)
			break;
		error = patrol_peers(group);
		if (error)
			return error;
	}
	error = error ?: sluice_queue_results(offload->queue, last, 1, NULL);
	return error > 0 ? -EIO : error;
}

int sluice_allreduce_wait(sluice_group *group, int64_t timeout)
{
	if (group->epoch != sluice_epoch())
		return -EPERM;
	if (!group->pending)
		return group->error;
	group->deadline = sluice_deadline(timeout);
	for (;;) {
		struct offload *offload = group->offload;
		size_t next = offload->window.start + offload->window.bytes;
		int error = coll_gather(group);

		if (!error && offload->window.nr_ids)
			error = await_tasks(group);
		if (error == -ETIMEDOUT && !group->error)
			return timeout ? -ETIMEDOUT : -EAGAIN;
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
	sluice_store(&group->shared->seats[group->rank].received, group->round);
	group->pending = false;
	return 0;
}
