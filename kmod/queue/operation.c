// SPDX-License-Identifier: GPL-2.0-only
/*
 * What kernel tasks do. Each works in short steps and keeps its place between them, so that it can
 * give way to the scheduler, be cancelled, or go on from there on another CPU.
 */
#include <linux/sched.h>
#include <linux/sizes.h>
#ifdef CONFIG_X86
#include <asm/cpufeature.h>
#endif

#include "account.h"
#include "buffer.h"
#include "executor.h"
#include "operation.h"
#include "task.h"
#include "shared/reduce_table.h"
#include "shared/walk.h"

#define COPY_STEP SZ_128K
#define REDUCE_STEP SZ_16K /* preemption is off meanwhile */
#define WALK_STEP 16384

struct operation {
	int (*prepare)(struct sluice_client *client, struct sluice_operands *operands,
		       const struct sluice_task_spec *spec);
	/* Lessens operands.left, or returns an error. */
	int (*step)(struct sluice_executor *executor, struct sluice_task *task);
};

static const struct sluice_reduce_table *reduce_table __ro_after_init = &sluice_reduce_portable;

static int bind_operand(struct sluice_client *client, struct sluice_operands *operands, int index,
			u32 number, u64 offset, u64 size)
{
	struct sluice_buffer *buffer = sluice_buffer_get(client, number);

	if (!buffer)
		return -EBADF;
	operands->buffers[index] = buffer;
	if (offset > buffer->size || size > buffer->size - offset)
		return -ERANGE;
	operands->at[index] = buffer->base + offset;
	return 0;
}

/* Binds a destination and its sources, each of which is either the same range or apart from it. */
static int bind_move(struct sluice_client *client, struct sluice_operands *operands,
		     const struct sluice_move_spec *spec, int sources)
{
	for (int i = 0; i <= sources; i++) {
		int err = bind_operand(client, operands, i, spec->buffers[i], spec->offsets[i],
				       spec->size);

		if (err)
			return err;
		if (operands->at[i] != operands->at[0] &&
		    abs(operands->at[i] - operands->at[0]) < spec->size)
			return -EINVAL;
	}
	operands->left = spec->size;
	return 0;
}

static void advance(struct sluice_operands *operands, int sources, size_t size)
{
	for (int i = 0; i <= sources; i++)
		operands->at[i] += size;
	operands->left -= size;
}

static int copy_prepare(struct sluice_client *client, struct sluice_operands *operands,
			const struct sluice_task_spec *spec)
{
	const struct sluice_move_spec *move = &spec->move;

	if (move->offsets[2] || move->buffers[2] || move->type || move->op)
		return -EINVAL;
	return bind_move(client, operands, move, 1);
}

static int copy_step(struct sluice_executor *executor, struct sluice_task *task)
{
	struct sluice_operands *operands = &task->operands;
	size_t size = min_t(u64, operands->left, COPY_STEP);

	if (operands->at[0] != operands->at[1])
		memcpy(operands->at[0], operands->at[1], size);
	advance(operands, 1, size);
	return 0;
}

static int reduce_prepare(struct sluice_client *client, struct sluice_operands *operands,
			  const struct sluice_task_spec *spec)
{
	const struct sluice_move_spec *move = &spec->move;

	if (!reduce_op_valid(move->type, move->op) || move->size % reduce_type_size(move->type))
		return -EINVAL;
	if (!kernel_fpu_available())
		return -EOPNOTSUPP;
	operands->reduce.type = array_index_nospec(move->type, REDUCE_NR_TYPES);
	operands->reduce.op = array_index_nospec(move->op, REDUCE_NR_OPS);
	return bind_move(client, operands, move, 2);
}

static int reduce_step(struct sluice_executor *executor, struct sluice_task *task)
{
	struct sluice_operands *operands = &task->operands;
	sluice_reduce_fn *loop = reduce_table->loop[operands->reduce.type][operands->reduce.op];
	size_t size = min_t(u64, operands->left, REDUCE_STEP);

	kernel_fpu_begin();
	loop(operands->at[0], operands->at[1], operands->at[2], size);
	kernel_fpu_end();
	advance(operands, 2, size);
	return 0;
}

static int walk_prepare(struct sluice_client *client, struct sluice_operands *operands,
			const struct sluice_task_spec *spec)
{
	const struct sluice_walk_spec *walk = &spec->walk;
	int err = bind_operand(client, operands, 0, walk->buffer, 0, walk->size);

	if (err)
		return err;
	if (walk->flags & ~(SLUICE_WALK_CHASE | SLUICE_WALK_WRITE) ||
	    !IS_ALIGNED((unsigned long)operands->at[0] | walk->size | walk->stride, sizeof(u64)) ||
	    walk->stride > walk->size || !sluice_walk_in_bounds(walk->start, walk->size))
		return -EINVAL;
	operands->left = walk->steps;
	operands->walk.size = walk->size;
	operands->walk.stride = walk->stride;
	operands->walk.position = walk->start;
	operands->walk.flags = walk->flags;
	return 0;
}

static int walk_step(struct sluice_executor *executor, struct sluice_task *task)
{
	struct sluice_operands *operands = &task->operands;
	u64 steps = min_t(u64, operands->left, WALK_STEP);
	typeof(operands->walk) *walk = &operands->walk;
	u64 start = ktime_get_ns();

	walk->position = sluice_walk(walk->flags, operands->at[0], walk->size, walk->stride,
				     walk->position, steps);
	walk->elapsed += ktime_get_ns() - start;
	if (!sluice_walk_in_bounds(walk->position, walk->size))
		return -EFAULT;
	operands->left -= steps;
	return 0;
}

static int sleep_prepare(struct sluice_client *client, struct sluice_operands *operands,
			 const struct sluice_task_spec *spec)
{
	operands->left = spec->sleep;
	return spec->sleep > S64_MAX ? -EINVAL : 0;
}

/* Interruptible, so that it counts neither as load nor as a hung task. A kworker gets no signal. */
static int sleep_step(struct sluice_executor *executor, struct sluice_task *task)
{
	s64 rest = sluice_time_after(task->result.started, task->operands.left) - ktime_get_ns();

	if (rest > 0)
		wait_event_interruptible_hrtimeout(executor->sleep, READ_ONCE(executor->interrupt),
						   rest);
	else
		task->operands.left = 0;
	return 0;
}

static const struct operation operations[SLUICE_NR_TASK_KINDS] = {
	[SLUICE_TASK_COPY] = { copy_prepare, copy_step },
	[SLUICE_TASK_REDUCE] = { reduce_prepare, reduce_step },
	[SLUICE_TASK_WALK] = { walk_prepare, walk_step },
	[SLUICE_TASK_SLEEP] = { sleep_prepare, sleep_step },
};

int sluice_operation_prepare(struct sluice_client *client, struct sluice_operands *operands,
			     const struct sluice_task_spec *spec)
{
	const struct operation *operation =
		&operations[array_index_nospec(spec->kind, SLUICE_NR_TASK_KINDS)];

	return operation->prepare(client, operands, spec);
}

/*
 * Workqueue time is charged to nobody. All of a user's queues share one lock for each CPU, so the
 * scheduler sees one thread on each CPU. That is why it yields before it unlocks.
 */
static int step_exclusively(struct sluice_executor *executor, struct sluice_task *task)
{
	struct mutex *cpu_lock = &executor->queue->account->cpu_locks[executor->cpu];
	int err = mutex_lock_interruptible(cpu_lock);

	if (err)
		return err;
	err = operations[task->result.kind].step(executor, task);
	cond_resched();
	mutex_unlock(cpu_lock);
	return err;
}

/* Returns 0, -EINTR if the executor was interrupted first, or the task's own error. */
int sluice_operation_run(struct sluice_executor *executor, struct sluice_task *task)
{
	int err = 0;

	while (task->operands.left && !err) {
		if (READ_ONCE(executor->interrupt))
			return -EINTR;
		if (task->result.kind == SLUICE_TASK_SLEEP)
			err = sleep_step(executor, task);
		else
			err = step_exclusively(executor, task);
	}
	return err;
}

void sluice_operation_release(struct sluice_task *task)
{
	struct sluice_operands *operands = &task->operands;

	for (int i = 0; i < ARRAY_SIZE(operands->buffers) && operands->buffers[i]; i++)
		sluice_buffer_put(operands->buffers[i]);
	if (task->result.kind == SLUICE_TASK_WALK && task->result.attempts) {
		task->result.value = operands->walk.elapsed;
		task->result.position = operands->walk.position;
	}
}

void __init sluice_operations_init(void)
{
#ifdef CONFIG_X86
	/* The kernel clears these features if it does not save their registers. */
	if (boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_F16C))
		reduce_table = &sluice_reduce_avx2;
	if (boot_cpu_has(X86_FEATURE_AVX512BW) && boot_cpu_has(X86_FEATURE_AVX512DQ) &&
	    boot_cpu_has(X86_FEATURE_AVX512VL))
		reduce_table = &sluice_reduce_avx512;
#endif
}
