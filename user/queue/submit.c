// SPDX-License-Identifier: MIT
/* Turns a caller's tasks into the module's specs, and submits them. */
#include <limits.h>
#include <stdlib.h>

#include "client.h"
#include "shared/reduce.h"

struct batch {
	struct sluice_task_spec *specs;
	uint64_t *ids;
	size_t count;
	bool has_commands;
	struct bytes context; /* of all of them */
};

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
	if (!reduce_op_valid(task->reduce.type, task->reduce.op))
		return -EINVAL;
	if (__builtin_mul_overflow(task->reduce.count, reduce_type_size(task->reduce.type),
				   &move->size))
		return -ERANGE;
	move->type = task->reduce.type;
	move->op = task->reduce.op;
	set_places(move,
		   (const struct sluice_place *[]){ &task->reduce.to, &task->reduce.a,
						    &task->reduce.b },
		   3);
	return 0;
}

/* The text is allocated with room after it for a label. */
static int describe_command(const struct sluice_task *task, struct sluice_task_spec *spec)
{
	struct bytes text;
	char *grown;
	int err = command_pack_text(task->command.argv, &text);

	if (err)
		return err;
	grown = realloc(text.data, text.size + SLUICE_LABEL_SIZE);
	spec->command.text = ADDRESS(grown ?: text.data);
	spec->command.text_size = text.size;
	if (!grown)
		return -ENOMEM;
	if (!task->label) {
		command_label(task->command.argv, grown + text.size);
		spec->label = ADDRESS(grown + text.size);
	}
	return 0;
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

static int add_context(sluice_queue *queue, struct batch *batch, const struct lender *lender,
		       struct sluice_command_spec *command)
{
	char spool[PATH_MAX] = "";
	int err = 0;

	if (!batch->context.data) {
		err = lender ? 0 : sluice_queue_spool(queue, spool, sizeof(spool));
		err = err ?: command_pack_context(spool, lender, &batch->context);
	}
	command->context = ADDRESS(batch->context.data);
	command->context_size = batch->context.size;
	return err;
}

static void batch_free(struct batch *batch)
{
	for (size_t i = 0; batch->has_commands && i < batch->count; i++)
		if (batch->specs[i].kind == SLUICE_TASK_COMMAND)
			free((void *)(uintptr_t)batch->specs[i].command.text);
	free(batch->context.data);
	free(batch->specs);
}

/* Needs batch_free() even if it fails. */
static int batch_build(sluice_queue *queue, struct batch *batch, const struct sluice_task *tasks,
		       size_t count, const struct lender *lender)
{
	int err = 0;

	*batch = (struct batch){};
	if (count > SLUICE_MAX_BATCH)
		return -E2BIG;
	batch->specs = malloc((count ?: 1) * (sizeof(*batch->specs) + sizeof(*batch->ids)));
	if (!batch->specs)
		return -ENOMEM;
	batch->ids = (uint64_t *)(batch->specs + count);
	while (batch->count < count && !err) {
		struct sluice_task_spec *spec = &batch->specs[batch->count];

		err = describe(&tasks[batch->count++], spec);
		if (spec->kind == SLUICE_TASK_COMMAND) {
			batch->has_commands = true;
			err = err ?: add_context(queue, batch, lender, &spec->command);
		}
	}
	return err;
}

int queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		 const struct lender *lender, uint64_t *ids)
{
	struct batch batch;
	int err = batch_build(queue, &batch, tasks, count, lender);
	struct sluice_submit args = { .specs = ADDRESS(batch.specs),
				      .ids = ADDRESS(ids ?: batch.ids),
				      .count = count };
	struct step step = { .cmd = SLUICE_QUEUE_SUBMIT, .arg = &args, .result = err };

	/* A process that submits a command is often about to exit, so a ring would not pay. */
	if (!err && batch.has_commands)
		step.result = queue_ioctl(queue, step.cmd, step.arg);
	else if (!err)
		queue_perform(queue, &step, 1);
	batch_free(&batch);
	return step.result;
}

int sluice_queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			uint64_t *ids)
{
	return queue_submit(queue, tasks, count, NULL, ids);
}

/* The last first, so that none starts because an earlier one has left its CPU. */
static void abandon(sluice_queue *queue, const struct batch *batch,
		    const struct sluice_collect *collect)
{
	for (size_t i = batch->count; i--;)
		sluice_queue_cancel(queue, batch->ids[i]);
	while (sluice_queue_wait(queue, batch->ids, batch->count, SLUICE_FOREVER) == -EINTR)
		;
	queue_ioctl(queue, SLUICE_QUEUE_COLLECT, collect);
}

static int run_batch(sluice_queue *queue, const struct batch *batch,
		     struct sluice_task_result *results, int64_t timeout)
{
	__u64 ids = ADDRESS(batch->ids);
	__u32 count = batch->count;
	struct sluice_submit submit = { .specs = ADDRESS(batch->specs),
					.ids = ids,
					.count = count,
					.flags = SLUICE_SUBMIT_SYNC };
	struct sluice_wait_tasks wait = { .ids = ids, .count = count, .timeout = timeout };
	struct sluice_collect collect = { .ids = ids,
					  .results = ADDRESS(results),
					  .count = count,
					  .flags = SLUICE_COLLECT_CLEAR };
	struct step steps[] = {
		{ .cmd = SLUICE_QUEUE_SUBMIT, .arg = &submit },
		{ .cmd = SLUICE_QUEUE_WAIT, .arg = &wait },
		{ .cmd = SLUICE_QUEUE_COLLECT, .arg = &collect },
	};

	for (size_t i = 0; i < count; i++)
		batch->specs[i].flags |= SLUICE_TASK_TRANSIENT;
	queue_perform(queue, steps, ARRAY_SIZE(steps));
	if (steps[0].result)
		return steps[0].result;
	if (!steps[1].result)
		return steps[2].result;
	abandon(queue, batch, &collect);
	return steps[1].result == -ETIMEDOUT && !timeout ? -EAGAIN : steps[1].result;
}

int sluice_queue_run(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		     struct sluice_task_result *results, int64_t timeout)
{
	struct batch batch;
	int ret = batch_build(queue, &batch, tasks, count, NULL);

	ret = ret ?: run_batch(queue, &batch, results, timeout);
	batch_free(&batch);
	return ret;
}
