/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lines of tasks that are ready. A free task is given to no CPU beforehand: the first idle one
 * that it admits takes it, so stealing costs nothing and priorities hold across CPUs.
 */
#ifndef SLUICE_QUEUE_LINE_H
#define SLUICE_QUEUE_LINE_H

#include "task.h"

struct sluice_line *sluice_line_get(struct sluice_queue *queue, struct sluice_sandbox *sandbox,
				    const struct cpumask *allowed, int pin);
void sluice_line_free(struct sluice_queue *queue, struct sluice_line *line);

static inline void sluice_line_put(struct sluice_queue *queue, struct sluice_line *line)
{
	if (!--line->refs)
		sluice_line_free(queue, line);
}

/* The one CPU that the line's tasks may use now, or -1 for any that their submitters may. */
static inline int sluice_line_cpu(const struct sluice_line *line)
{
	return line->pin >= 0 && cpumask_test_cpu(line->pin, &sluice_usable_cpus) ? line->pin : -1;
}

static inline bool task_goes_before(const struct sluice_task *a, const struct sluice_task *b)
{
	if (a->result.priority != b->result.priority)
		return a->result.priority > b->result.priority;
	return a->order < b->order;
}

static inline bool task_node_goes_before(struct rb_node *a, const struct rb_node *b)
{
	return task_goes_before(rb_entry(a, struct sluice_task, node),
				rb_entry(b, struct sluice_task, node));
}

/* Tasks mostly come in order, and then cost the same however long the line is. */
static inline void sluice_line_add(struct sluice_queue *queue, struct sluice_task *task)
{
	struct sluice_line *line = task->line;

	task->in_order = list_empty(&line->in_order) ||
			 task_goes_before(list_last_entry(&line->in_order, typeof(*task), link),
					  task);
	if (task->in_order)
		list_add_tail(&task->link, &line->in_order);
	else
		rb_add_cached(&task->node, &line->others, task_node_goes_before);
	if (!line->queued++)
		list_add_tail(&line->active,
			      line->sandbox ? &line->sandbox->lines : &queue->kernel_lines);
	queue->dispatch = true;
}

static inline void sluice_line_remove(struct sluice_task *task)
{
	struct sluice_line *line = task->line;

	if (task->in_order)
		list_del(&task->link);
	else
		rb_erase_cached(&task->node, &line->others);
	if (!--line->queued)
		list_del(&line->active);
}

static inline struct sluice_task *task_earlier(struct sluice_task *a, struct sluice_task *b)
{
	return !a || (b && task_goes_before(b, a)) ? b : a;
}

/* The head of @line, or @best if that is a task that goes before it. */
static inline struct sluice_task *sluice_line_better(struct sluice_line *line,
						     struct sluice_task *best)
{
	best = task_earlier(best, list_first_entry_or_null(&line->in_order, typeof(*best), link));
	return task_earlier(best,
			    rb_entry_safe(rb_first_cached(&line->others), typeof(*best), node));
}

#endif
