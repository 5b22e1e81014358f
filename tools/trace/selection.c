// SPDX-License-Identifier: MIT
#include "common/output.h"
#include "summary.h"

#define DEFAULT_ROWS 10

/* Threads sleep for as long as they like, so they are ranked by their demand for a CPU. */
static uint64_t demand(const struct thread *thread)
{
	const uint64_t *parts = thread->account.parts;

	return parts[PART_RUNNING] + parts[PART_QUEUED] + parts[PART_PREEMPTED];
}

static gint busier_thread(gconstpointer a, gconstpointer b)
{
	uint64_t left = demand(*(struct thread **)a), right = demand(*(struct thread **)b);

	return (left < right) - (left > right);
}

static gint slower_task(gconstpointer a, gconstpointer b)
{
	uint64_t left = account_total(&(*(struct task **)a)->account);
	uint64_t right = account_total(&(*(struct task **)b)->account);

	return (left < right) - (left > right);
}

/* Returns how many there were. */
static size_t keep_first(GPtrArray *items, GCompareFunc order, size_t limit)
{
	size_t count = items->len;

	g_ptr_array_sort(items, order);
	if (limit && limit < count)
		g_ptr_array_set_size(items, limit);
	return count;
}

struct selection selection_new(const struct model *model, const struct summary_options *options)
{
	struct selection selection = { .threads = g_ptr_array_new(), .tasks = g_ptr_array_new() };
	size_t limit = options->slowest ?: output_options.json ? 0 : DEFAULT_ROWS;

	for (guint i = 0; i < model->threads->len; i++) {
		struct thread *thread = model->threads->pdata[i];

		if (thread->account.start && is_chosen(thread->command, options))
			g_ptr_array_add(selection.threads, thread);
	}
	for (guint i = 0; i < model->tasks->len; i++) {
		struct task *task = model->tasks->pdata[i];

		if (task->seen && is_chosen(task, options))
			g_ptr_array_add(selection.tasks, task);
	}
	selection.all_threads = keep_first(selection.threads, busier_thread, limit);
	selection.all_tasks = keep_first(selection.tasks, slower_task, limit);
	return selection;
}

void selection_free(struct selection *selection)
{
	g_ptr_array_unref(selection->threads);
	g_ptr_array_unref(selection->tasks);
}
