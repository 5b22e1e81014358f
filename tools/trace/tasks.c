// SPDX-License-Identifier: MIT
/*
 * Where a task's time goes. Until it starts, the queue's notes say. From then on it has threads,
 * and is running if any of them is, else waiting for a CPU if any is, else blocked. Each wait is
 * charged as that of the thread which ends it, for that thread is on the critical path.
 */
#include "account.h"

/* The queue releases a task right after its last dependency; a longer gap has another cause. */
#define RELEASE_SLACK 1000000

static const struct site delay_site = { .name = "its delay", .is_reason = true };
static const struct site queue_site = { .name = "a worker", .is_reason = true };
static const struct site worker_site = { .name = "its worker to report", .is_reason = true };

enum level {
	LEVEL_EMPTY,
	LEVEL_BLOCKED,
	LEVEL_RUNNABLE,
	LEVEL_RUNNING
};

static enum level task_level(const struct task *task)
{
	if (task->nr_running)
		return LEVEL_RUNNING;
	if (task->nr_runnable)
		return LEVEL_RUNNABLE;
	return task->threads.length ? LEVEL_BLOCKED : LEVEL_EMPTY;
}

static enum level thread_level(enum part state)
{
	if (state == PART_RUNNING)
		return LEVEL_RUNNING;
	return is_runnable(state) ? LEVEL_RUNNABLE : LEVEL_BLOCKED;
}

static void tally(struct task *task, enum part state, int change)
{
	task->nr_running += state == PART_RUNNING ? change : 0;
	task->nr_runnable += is_runnable(state) ? change : 0;
}

static void advance(struct model *model, struct task *task, enum part part, uint64_t to)
{
	if (model->hooks.charged)
		model->hooks.charged(model->hooks.context, task, part, task->since, to);
	task->since = to;
}

static void charge(struct model *model, struct task *task, struct cause_key key, uint64_t to)
{
	key.account = &task->account;
	to = MAX(to, task->since);
	account_charge(model, key, within_window(model, task->since, to));
	advance(model, task, key.part, to);
}

static void charge_as(struct model *model, struct task *task, const struct thread *thread,
		      uint64_t to)
{
	to = MAX(to, task->since);
	advance(model, task, account_charge_as(model, &task->account, thread, task->since, to), to);
}

void task_thread_moves(struct model *model, struct thread *thread, enum part state, uint64_t time)
{
	struct task *task = thread->task;
	enum level before = task_level(task);

	tally(task, thread->state, -1);
	tally(task, state, 1);
	if (task_level(task) != before ||
	    (before == LEVEL_RUNNABLE && is_runnable(thread->state) &&
	     (thread->state == PART_THROTTLED || state == PART_THROTTLED)))
		charge_as(model, task, thread, time);
}

static void charge_started(struct model *model, struct task *task)
{
	enum level level = task_level(task);

	for (GList *link = task->threads.tail; link; link = link->prev) {
		const struct thread *thread = link->data;

		if (thread_level(thread->state) == level) {
			charge_as(model, task, thread, model->now);
			return;
		}
	}
	charge(model, task, (struct cause_key){ .part = PART_BLOCKED, .site = &worker_site },
	       model->now);
}

void task_join(struct model *model, struct task *task, struct thread *thread)
{
	if (thread->task)
		task_leave(model, thread);
	if (thread->state == PART_NONE)
		return;
	if (thread_level(thread->state) > task_level(task))
		charge_started(model, task);
	thread->task = task;
	thread->link.data = thread;
	g_queue_push_tail_link(&task->threads, &thread->link);
	tally(task, thread->state, 1);
}

void task_leave(struct model *model, struct thread *thread)
{
	struct task *task = thread->task;
	enum level before = task_level(task);

	tally(task, thread->state, -1);
	g_queue_unlink(&task->threads, &thread->link);
	thread->task = NULL;
	if (task_level(task) != before)
		charge_as(model, task, thread, model->now);
}

/* The dependency that ended last held the task up; the others added no delay. */
static void charge_waiting(struct model *model, struct task *task)
{
	struct cause_key rest = { .part = PART_DEPENDENCIES };
	const struct task *last = NULL;

	for (GSList *link = task->dependencies; link; link = link->next) {
		const struct task *other = link->data;

		if (other->phase != PHASE_ENDED)
			rest.task = other;
		else if (!last || other->account.end > last->account.end)
			last = other;
	}
	if (last && last->account.end > task->since) {
		bool at_once = model->now - last->account.end < RELEASE_SLACK;

		charge(model, task, (struct cause_key){ .part = PART_DEPENDENCIES, .task = last },
		       at_once ? model->now : last->account.end);
	}
	rest.site = rest.task ? NULL : &delay_site;
	/* A task that waits for nothing is just on its way to the queue. */
	if (!rest.task && model->now - task->since < RELEASE_SLACK)
		task->phase = PHASE_QUEUED;
	else
		charge(model, task, rest, model->now);
}

static void charge_queued(struct model *model, struct task *task, const struct task *ahead)
{
	struct cause_key key = { .part = PART_QUEUED, .site = &queue_site };

	if (ahead && ahead != task && ahead->account.end > task->since)
		key.task = ahead;
	charge(model, task, key, model->now);
}

/* Charges all up to now, and lets go of the threads. */
void task_close(struct model *model, struct task *task)
{
	if (task->phase == PHASE_ENDED || !task->seen)
		return;
	if (task->phase == PHASE_WAITING)
		charge_waiting(model, task);
	if (task->phase == PHASE_QUEUED)
		charge_queued(model, task, NULL);
	if (task->phase == PHASE_STARTED)
		charge_started(model, task);
	while (task->threads.head)
		task_leave(model, task->threads.head->data);
	task->account.end = task->since;
}

void task_free(gpointer data)
{
	struct task *task = data;

	g_slist_free(task->dependencies);
	g_free(task);
}

static struct task *find_task(struct model *model, uint64_t queue, uint64_t id)
{
	struct task_key key = { queue, id };
	struct task *task = g_hash_table_lookup(model->tasks_by_key, &key);

	if (task)
		return task;
	task = g_new(struct task, 1);
	*task = (struct task){ .key = key, .label = "", .index = model->tasks->len };
	g_hash_table_add(model->tasks_by_key, task);
	g_ptr_array_add(model->tasks, task);
	return task;
}

static void start(struct model *model, struct task *task, struct thread *thread)
{
	if (task->phase == PHASE_QUEUED && thread)
		charge_queued(model, task, g_hash_table_lookup(model->last_ended, thread));
	task_close(model, task);
	task->phase = PHASE_STARTED;
	task->attempts++;
	task->starter = thread;
	if (thread)
		task_join(model, task, thread);
}

static void end(struct model *model, struct task *task, const struct note *note)
{
	task_close(model, task);
	task->phase = note->other >= SLUICE_TASK_DONE ? PHASE_ENDED : PHASE_WAITING;
	task->final_state = note->other;
	task->result = note->value;
	if (task->starter)
		g_hash_table_insert(model->last_ended, (gpointer)task->starter, task);
}

static void join_late(struct model *model, struct task *task, struct thread *thread, bool starter)
{
	if (starter)
		task->starter = thread;
	else
		thread->command = task;
	task_join(model, task, thread);
}

void task_note(struct model *model, const struct note *note, struct thread *thread)
{
	struct task *task = find_task(model, note->queue, note->id);

	if (task->phase == PHASE_ENDED)
		return;
	if (!task->seen) {
		task->seen = true;
		task->account.start = task->account.end = task->since = model->now;
	}
	switch (note->kind) {
	case NOTE_SUBMIT:
		task->label = g_string_chunk_insert_const(
			model->strings, *note->text ? note->text : task_kind_name(note->value));
		break;
	case NOTE_DEPEND:
		task->dependencies = g_slist_prepend(task->dependencies,
						     find_task(model, note->queue, note->other));
		break;
	case NOTE_READY:
		if (task->phase == PHASE_WAITING)
			charge_waiting(model, task);
		else
			task_close(model, task);
		task->phase = PHASE_QUEUED;
		break;
	case NOTE_START:
		start(model, task, thread);
		break;
	case NOTE_JOIN:
		if (thread && task->phase == PHASE_STARTED)
			join_late(model, task, thread, note->value);
		break;
	case NOTE_END:
		end(model, task, note);
		break;
	}
}
