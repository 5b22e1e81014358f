// SPDX-License-Identifier: GPL-2.0-only
/* Finding, making and freeing lines. */
#include <linux/slab.h>

#include "line.h"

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

void sluice_line_free(struct sluice_queue *queue, struct sluice_line *line)
{
	lockdep_assert_held(&queue->lock);
	if (line->sandbox) {
		line->sandbox->nr_lines--;
		line->sandbox->idle_since = ktime_get_ns();
		sluice_sandbox_put(line->sandbox);
	}
	list_del(&line->link);
	queue->nr_lines--;
	kfree(line);
}
