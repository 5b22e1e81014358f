// SPDX-License-Identifier: MIT
/*
 * Turns one rank's steps into kernel tasks. They do just what plan_run.c does, with a dependency in
 * place of each wait. Every rank can work out the id of a peer's task, even one not yet submitted,
 * so each submits its own part of the graph without waiting for the others.
 */
#include <stdlib.h>
#include <string.h>

#include "offload.h"
#include "plan_run.h"

/* These keep a whole group within the module's default limits for one user. */
#define WINDOW_BYTES (256UL << 20)
#define GROUP_TASKS 400000

enum milestone {
	SENT,
	RECEIVED
};

struct builder {
	struct sluice_group *group;
	struct offload *offload;
	struct sluice_step steps[2 * SLUICE_MAX_RANKS];
	/* The batch of one piece. */
	struct sluice_task *tasks;
	size_t nr_tasks;
	uint64_t *after;
	size_t nr_after, nr_attached; /* the rest are for the next task */
	/* For each box, the tasks that read what was last put in it. */
	uint64_t readers[2][SLUICE_MAX_RANKS];
	unsigned int nr_readers[2];
};

static uint64_t id_of(const struct sluice_group *group, unsigned int rank, enum milestone milestone)
{
	return SLUICE_CHOSEN_ID + ((uint64_t)group->round * SLUICE_MAX_RANKS + rank) * 2 +
	       milestone;
}

static struct sluice_task *add_task(struct builder *builder, enum sluice_task_kind kind)
{
	const struct window *window = &builder->offload->window;
	struct sluice_task *task = &builder->tasks[builder->nr_tasks];

	if (builder->nr_tasks)
		builder->after[builder->nr_after++] = SLUICE_IN_BATCH(builder->nr_tasks - 1);
	else if (window->nr_ids)
		builder->after[builder->nr_after++] = window->ids[window->nr_ids - 1];
	*task = (struct sluice_task){ .kind = kind,
				      .flags = SLUICE_TASK_TRANSIENT,
				      .label = sluice_algo_name(builder->offload->algo),
				      .after = builder->after + builder->nr_attached,
				      .nr_after = builder->nr_after - builder->nr_attached };
	builder->nr_attached = builder->nr_after;
	builder->nr_tasks++;
	return task;
}

static void add_copy(struct builder *builder, struct sluice_place to, struct sluice_place from,
		     size_t bytes)
{
	struct sluice_task *task = add_task(builder, SLUICE_TASK_COPY);

	task->copy.to = to;
	task->copy.from = from;
	task->copy.size = bytes;
}

static void await_readers(struct builder *builder, unsigned int box)
{
	while (builder->nr_readers[box])
		builder->after[builder->nr_after++] =
			builder->readers[box][--builder->nr_readers[box]];
}

/* @piece is the offset of the piece in the window. */
static void add_step(struct builder *builder, const struct sluice_step *step, size_t piece)
{
	const struct sluice_group *group = builder->group;
	const struct offload *offload = builder->offload;
	size_t at = step->offset * offload->call.element,
	       bytes = step->count * offload->call.element;
	unsigned int sender = step->kind == SLUICE_STEP_SEND ? group->rank : step->peer;
	struct sluice_place box = { offload->boxes[sender],
				    group->round % 2 * TASK_BOX_BYTES + at };
	struct sluice_place vector = { offload->window.recv, piece + at };
	struct sluice_task *task;

	if (step->kind == SLUICE_STEP_SEND) {
		if (!coll_repeats_send(builder->steps, step))
			add_copy(builder, box, vector, bytes);
		return;
	}
	builder->after[builder->nr_after++] = id_of(group, sender, SENT);
	if (step->kind == SLUICE_STEP_COPY) {
		add_copy(builder, vector, box, bytes);
		return;
	}
	task = add_task(builder, SLUICE_TASK_REDUCE);
	task->reduce.to = vector;
	task->reduce.a = sender < group->rank ? box : vector;
	task->reduce.b = sender < group->rank ? vector : box;
	task->reduce.count = step->count;
	task->reduce.type = offload->given.type;
	task->reduce.op = offload->given.op;
}

static void add_round(struct builder *builder, unsigned int nr_steps, size_t piece)
{
	struct sluice_group *group = builder->group;
	unsigned int box = ++group->round % 2;

	for (unsigned int i = 0; i < nr_steps; i++) {
		const struct sluice_step *step = &builder->steps[i];
		bool sending = step->kind == SLUICE_STEP_SEND;

		if (sending && i == 0)
			await_readers(builder, box);
		if (sending)
			builder->readers[box][builder->nr_readers[box]++] = id_of(group, step->peer,
										  RECEIVED);
		add_step(builder, step, piece);
		if (i + 1 == nr_steps || (sending && step[1].kind != SLUICE_STEP_SEND))
			builder->tasks[builder->nr_tasks - 1].id = id_of(group, group->rank,
									 sending ? SENT : RECEIVED);
	}
}

static int submit(struct builder *builder)
{
	struct window *window = &builder->offload->window;
	int error = sluice_queue_submit(builder->offload->queue, builder->tasks, builder->nr_tasks,
					window->ids + window->nr_ids);

	if (!error)
		window->nr_ids += builder->nr_tasks;
	builder->nr_tasks = builder->nr_after = builder->nr_attached = 0;
	return error;
}

static int submit_piece(struct builder *builder, size_t piece)
{
	const struct offload *offload = builder->offload;
	const struct window *window = &offload->window;
	size_t bytes = MIN(window->bytes - piece, TASK_BOX_BYTES);
	struct sluice_plan plan = { offload->algo, builder->group->ranks,
				    bytes / offload->call.element };

	if (window->send)
		add_copy(builder, (struct sluice_place){ window->recv, piece },
			 (struct sluice_place){ window->send, piece }, bytes);
	for (unsigned int round = 0; round < sluice_plan_rounds(&plan); round++)
		add_round(builder,
			  sluice_plan_steps(&plan, builder->group->rank, round, builder->steps),
			  piece);
	/* The last task ends only when the boxes are free for the next call. */
	if (piece + bytes == window->bytes) {
		await_readers(builder, 0);
		await_readers(builder, 1);
		add_task(builder, SLUICE_TASK_NOP);
	}
	return submit(builder);
}

/* No plan gives a rank more steps than the ring does; a copy and the last task come on top. */
static size_t most_tasks_in_piece(unsigned int ranks)
{
	return 4 * ranks + 2;
}

static int submit_window(struct sluice_group *group)
{
	struct window *window = &group->offload->window;
	size_t most = most_tasks_in_piece(group->ranks);
	struct builder builder = { .group = group, .offload = group->offload };
	int error;

	builder.tasks = calloc(most, sizeof(*builder.tasks));
	builder.after = calloc(3 * most, sizeof(*builder.after));
	window->ids = calloc(howmany(window->bytes, TASK_BOX_BYTES) * most, sizeof(*window->ids));
	error = builder.tasks && builder.after && window->ids ? 0 : -ENOMEM;
	for (size_t piece = 0; piece < window->bytes && !error; piece += TASK_BOX_BYTES)
		error = submit_piece(&builder, piece);
	free(builder.tasks);
	free(builder.after);
	return error;
}

int coll_open_window(struct sluice_group *group, size_t start)
{
	size_t pieces = MAX(GROUP_TASKS / group->ranks / most_tasks_in_piece(group->ranks), 1);
	struct offload *offload = group->offload;
	struct window *window = &offload->window;
	const char *send = offload->call.send + start;
	char *recv = offload->call.recv + start;
	size_t bytes = MIN(offload->call.bytes - start, MIN(pieces * TASK_BOX_BYTES, WINDOW_BYTES));

	*window = (struct window){ .start = start, .bytes = bytes };
	if (!bytes)
		return 0;
	window->recv = sluice_queue_add_buffer(offload->queue, recv, bytes);
	if (window->recv < 0)
		return window->recv;
	if (send != recv)
		window->send = sluice_queue_add_buffer(offload->queue, (void *)send, bytes);
	/* Read-only memory cannot be pinned. */
	if (window->send < 0) {
		memcpy(recv, send, bytes);
		window->send = 0;
	}
	return submit_window(group);
}

void coll_close_window(struct offload *offload, bool finished)
{
	struct window *window = &offload->window;

	for (size_t i = window->nr_ids; !finished && i--;)
		sluice_queue_cancel(offload->queue, window->ids[i]);
	/* The one that is running must not write to the caller's memory after this returns. */
	while (!finished && window->nr_ids &&
	       sluice_queue_wait(offload->queue, window->ids, window->nr_ids, SLUICE_FOREVER) ==
		       -EINTR)
		;
	if (window->nr_ids)
		sluice_queue_clear(offload->queue, window->ids, window->nr_ids);
	if (window->send > 0)
		sluice_queue_remove_buffer(offload->queue, window->send);
	if (window->recv > 0)
		sluice_queue_remove_buffer(offload->queue, window->recv);
	free(window->ids);
	*window = (struct window){};
}
