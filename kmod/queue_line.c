// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lines of tasks that are ready. A free task is given to no CPU beforehand: the first idle one
 * that it admits takes it, so stealing costs nothing and priorities hold across CPUs.
 */
#include <linux/slab.h>

#include "task.h"

/* Choosing a task looks at each line, and a real queue has a few for each CPU. */
#define MAX_LINES (1024 + 16 * nr_cpu_ids)

static struct sluice_line *line_create(struct sluice_queue *queue, struct sluice_sandbox *sandbox,
				       const struct cpumask *allowed, int pin)
{
	struct sluice_line *line;

	if (queue->nr_lines >= MAX_LINES)
		return ERR_PTR(-EDQUOT);
	line = kzalloc(sizeof(*line) + cpumask_size(), GFP_KERNEL_ACCOUNT);
	if (!line)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&line->in_order);
	line->refs = 1;
	line->pin = pin;
	line->sandbox = sandbox;
	cpumask_copy(to_cpumask(line->allowed), allowed);
	list_add(&line->link, &queue->lines);
	queue->nr_lines++;
	if (sandbox) {
		sandbox->refs++;
		sandbox->nr_lines++;
	}
	return line;
}

struct sluice_line *sluice_line_get(struct sluice_queue *queue, struct sluice_sandbox *sandbox,
				    const struct cpumask *allowed, int pin)
{
	struct sluice_line *line;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry(line, &queue->lines, link) {
		if (line->pin == pin && line->sandbox == sandbox &&
		    cpumask_equal(to_cpumask(line->allowed), allowed)) {
			line->refs++;
			return line;
		}
	}
	return line_create(queue, sandbox, allowed, pin);
}

void sluice_line_put(struct sluice_queue *queue, struct sluice_line *line)
{
	lockdep_assert_held(&queue->lock);
	if (--line->refs)
		return;
	if (line->sandbox) {
		line->sandbox->nr_lines--;
		line->sandbox->idle_since = ktime_get_ns();
		sluice_sandbox_put(line->sandbox);
	}
	list_del(&line->link);
	queue->nr_lines--;
	kfree(line);
}

/* The one CPU that the line's tasks may use now, or -1 for any that their submitters may. */
int sluice_line_cpu(const struct sluice_line *line)
{
	return line->pin >= 0 && cpumask_test_cpu(line->pin, &sluice_usable_cpus) ? line->pin : -1;
}

static bool goes_before(const struct sluice_task *a, const struct sluice_task *b)
{
	if (a->result.priority != b->result.priority)
		return a->result.priority > b->result.priority;
	return a->order < b->order;
}

static bool node_goes_before(struct rb_node *a, const struct rb_node *b)
{
	return goes_before(rb_entry(a, struct sluice_task, node),
			   rb_entry(b, struct sluice_task, node));
}

/* Tasks mostly come in order, and then cost the same however long the line is. */
void sluice_line_add(struct sluice_queue *queue, struct sluice_task *task)
{
	struct sluice_line *line = task->line;

	task->in_order = list_empty(&line->in_order) ||
			 goes_before(list_last_entry(&line->in_order, typeof(*task), link), task);
	if (task->in_order)
		list_add_tail(&task->link, &line->in_order);
	else
		rb_add_cached(&task->node, &line->others, node_goes_before);
	if (!line->queued++)
		list_add_tail(&line->active,
			      line->sandbox ? &line->sandbox->lines : &queue->kernel_lines);
	queue->dispatch = true;
}

void sluice_line_remove(struct sluice_task *task)
{
	struct sluice_line *line = task->line;

	if (task->in_order)
		list_del(&task->link);
	else
		rb_erase_cached(&task->node, &line->others);
	if (!--line->queued)
		list_del(&line->active);
}

static struct sluice_task *earlier(struct sluice_task *a, struct sluice_task *b)
{
	return !a || (b && goes_before(b, a)) ? b : a;
}

/* The head of @line, or @best if that is a task that goes before it. */
struct sluice_task *sluice_line_better(struct sluice_line *line, struct sluice_task *best)
{
	best = earlier(best, list_first_entry_or_null(&line->in_order, typeof(*best), link));
	return earlier(best, rb_entry_safe(rb_first_cached(&line->others), typeof(*best), node));
}
