// SPDX-License-Identifier: MIT
/* Turns a caller's tasks into the module's specs, and submits them. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "history.h"
#include "ids.h"
#include "launch.h"
#include "os/sized.h"
#include "os/wait.h"
#include "submit.h"

/* A number that does not fit becomes one that the module refuses. */
static __u16 narrow(unsigned int value, __u16 max)
{
	return value < max ? value : max;
}

static void set_places(struct sluice_move_spec *move, const struct sluice_place *places[],
		       int count)
{
	for (int i = 0; i < count; i++) {
		move->buffers[i] = narrow(places[i]->buffer, UINT16_MAX);
		move->offsets[i] = places[i]->offset;
	}
}

static int describe_reduce(const struct sluice_task *task, struct sluice_move_spec *move)
{
	/* The module refuses a type or an operation that it does not have. */
	if (__builtin_mul_overflow(task->reduce.count, sluice_type_size(task->reduce.type),
				   &move->size))
		return -ERANGE;
	move->type = narrow(task->reduce.type, UINT8_MAX);
	move->op = narrow(task->reduce.op, UINT8_MAX);
	set_places(move,
		   (const struct sluice_place *[]){ &task->reduce.to, &task->reduce.a,
						    &task->reduce.b },
		   3);
	return 0;
}

int task_command_options(const struct sluice_task *task, struct sluice_command_options *options)
{
	*options = (struct sluice_command_options){};
	if (!(task->flags & SLUICE_TASK_OPTIONS))
		return 0;
	if (sluice_check_sized(task->command.options, sizeof(*options)))
		return -EINVAL;
	*options = *task->command.options;
	return 0;
}

static int describe_command(const struct sluice_task *task, struct sluice_task_spec *spec)
{
	struct sluice_command_options options;
	int err = task_command_options(task, &options);

	spec->flags &= ~SLUICE_TASK_OPTIONS;
	spec->command = (struct sluice_command_spec){
		.cpus = ADDRESS(options.cpus),
		.cpus_size = narrow(MIN(options.cpus_size, UINT_MAX), UINT16_MAX),
		.backoff = options.backoff,
		.slots = options.slots ?: 1,
	};
	return task->command.argv && task->command.argv[0] ? err : -EINVAL;
}

static int describe(const struct sluice_task *task, struct sluice_task_spec *spec)
{
	/* Field by field, as to clear it first would take longer than all the rest. */
	spec->kind = narrow(task->kind, UINT8_MAX);
	spec->flags = narrow(task->flags, UINT8_MAX);
	spec->retries = narrow(task->retries, UINT16_MAX);
	spec->cpu = task->cpu;
	spec->priority = task->priority;
	spec->nr_after = task->nr_after < UINT32_MAX ? task->nr_after : UINT32_MAX;
	spec->after = ADDRESS(task->after);
	spec->id = task->id;
	spec->label = ADDRESS(task->label);
	spec->delay = task->delay;
	spec->timeout = task->timeout == SLUICE_FOREVER ? 0 : task->timeout;
	spec->walk = (struct sluice_walk_spec){};

	switch (task->kind) {
	case SLUICE_TASK_COMMAND:
		return describe_command(task, spec);
	case SLUICE_TASK_COPY:
		spec->move.size = task->copy.size;
		set_places(&spec->move,
			   (const struct sluice_place *[]){ &task->copy.to, &task->copy.from }, 2);
		return 0;
	case SLUICE_TASK_REDUCE:
		return describe_reduce(task, &spec->move);
	case SLUICE_TASK_WALK:
		spec->walk = (struct sluice_walk_spec){
			.size = task->walk.size,
			.start = task->walk.start,
			.stride = task->walk.stride,
			.steps = task->walk.steps,
			.buffer = task->walk.buffer,
			.flags = task->walk.flags,
		};
		return 0;
	case SLUICE_TASK_SLEEP:
		spec->sleep = task->sleep.time;
		return 0;
	default:
		return 0;
	}
}

int task_batch_build(struct batch *batch, const struct sluice_task *tasks, size_t count)
{
	int err = 0;

	*batch = (struct batch){ .tasks = tasks, .count = count };
	if (count > SLUICE_MAX_IDS)
		return -E2BIG;
	batch->specs = malloc((count ?: 1) * (sizeof(*batch->specs) + sizeof(*batch->ids)));
	if (!batch->specs)
		return -ENOMEM;
	batch->ids = (uint64_t *)(batch->specs + count);
	for (size_t i = 0; i < count && !err; i++) {
		err = describe(&tasks[i], &batch->specs[i]);
		batch->has_commands |= tasks[i].kind == SLUICE_TASK_COMMAND;
	}
	return err;
}

void task_batch_free(struct batch *batch)
{
	free(batch->specs);
}

static struct sluice_submit request_for(const struct batch *batch)
{
	return (struct sluice_submit){ .specs = ADDRESS(batch->specs),
				       .ids = ADDRESS(batch->ids),
				       .count = batch->count };
}

/* A dependency that the module does not know may have finished before it was loaded. */
static int request(sluice_queue *queue, const struct batch *batch, unsigned int cmd,
		   const void *args)
{
	int ret = queue_ioctl(queue, cmd, args);
	struct store store;

	if (ret != -ENOENT || queue_is_private(queue))
		return ret;
	task_store_open(&store, queue, false);
	for (size_t i = 0; i < batch->count; i++)
		history_restore(queue, &store, batch->tasks[i].after, batch->tasks[i].nr_after);
	task_store_close(&store);
	return queue_ioctl(queue, cmd, args);
}

int task_batch_submit(sluice_queue *queue, const struct batch *batch, const struct store *store,
		      unsigned int flags)
{
	struct sluice_submit args = request_for(batch);
	int ret;

	args.flags = flags;
	if (!store)
		return request(queue, batch, SLUICE_QUEUE_SUBMIT, &args);
	ret = ids_reserved(store, queue, &args);
	for (;;) {
		ret = ret ?: request(queue, batch, SLUICE_QUEUE_SUBMIT, &args);
		if (ret != -EOVERFLOW)
			return ret;
		ret = ids_reserve(store, queue, &args);
		if (ret)
			return ret;
	}
}

/* The last first, so that none starts because an earlier one has left its CPU. */
void task_batch_cancel(sluice_queue *queue, const struct batch *batch)
{
	struct sluice_wait_tasks args = { ADDRESS(batch->ids), SLUICE_FOREVER, batch->count, 0 };

	for (size_t i = batch->count; i--;)
		sluice_queue_cancel(queue, batch->ids[i]);
	/* This is brief, and even a coroutine that is cancelled must see it through. */
	while (queue_ioctl(queue, SLUICE_QUEUE_WAIT, &args) == -EINTR)
		;
}

/* These tasks get no record. Their ids are still reserved, if there is a spool to do that in. */
static int submit_kernel_tasks(sluice_queue *queue, const struct batch *batch)
{
	struct store store;
	int err = -ENOENT;

	if (queue_is_private(queue))
		return task_batch_submit(queue, batch, NULL, 0);
	if (!task_store_open(&store, queue, false))
		err = task_batch_submit(queue, batch, &store, 0);
	task_store_close(&store);
	return err ? task_batch_submit(queue, batch, NULL, 0) : 0;
}

int sluice_queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			uint64_t *ids)
{
	SLUICE_DEFER_CANCEL();
	struct batch batch;
	int err = task_batch_build(&batch, tasks, count);

	batch.ids = ids ?: batch.ids;
	if (!err && batch.has_commands)
		err = launch_batch(queue, &batch, NULL, NULL);
	else if (!err)
		err = submit_kernel_tasks(queue, &batch);
	task_batch_free(&batch);
	return err;
}

static bool has_chosen_ids(const struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		if (batch->specs[i].id)
			return true;
	return false;
}

/* Returns how many are not done, an error, or -EINPROGRESS if the tasks are yet to be waited for. */
static int begin_run(sluice_queue *queue, const struct batch *batch,
		     struct sluice_task_result *results, int64_t timeout)
{
	struct sluice_run args = { .submit = request_for(batch),
				   .results = ADDRESS(results),
				   .timeout = timeout };

	if (!sluice_in_coroutine() && !has_chosen_ids(batch))
		return request(queue, batch, SLUICE_QUEUE_RUN, &args);
	for (size_t i = 0; i < batch->count; i++)
		batch->specs[i].flags |= SLUICE_TASK_TRANSIENT;
	return task_batch_submit(queue, batch, NULL, 0) ?: -EINPROGRESS;
}

static int end_run(sluice_queue *queue, const struct batch *batch,
		   struct sluice_task_result *results, int64_t deadline)
{
	int err, undone;

	do {
		err = sluice_queue_wait(queue, batch->ids, batch->count,
					deadline == SLUICE_NEVER ? SLUICE_FOREVER :
								   MAX(deadline - sluice_now(), 0));
	} while (err == -EINTR);
	if (err)
		task_batch_cancel(queue, batch);
	undone = queue_collect(queue, batch->ids, batch->count, results, SLUICE_COLLECT_CLEAR);
	return err ?: undone;
}

int sluice_queue_run(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		     struct sluice_task_result *results, int64_t timeout)
{
	SLUICE_DEFER_CANCEL();
	int64_t deadline = sluice_deadline(timeout);
	struct batch batch;
	int ret = task_batch_build(&batch, tasks, count);

	ret = ret ?: begin_run(queue, &batch, results, timeout);
	if (ret == -EINPROGRESS)
		ret = end_run(queue, &batch, results, deadline);
	task_batch_free(&batch);
	return ret == -EAGAIN && timeout ? -ETIMEDOUT : ret;
}
