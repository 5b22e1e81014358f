// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>

#include "common/output.h"
#include "common/plot.h"
#include "train.h"

static struct plot *loss_chart(const struct run *runs, size_t count)
{
	struct plot *chart = plot_lines(
		"Loss against time", (struct plot_axis){ .label = "time", .unit = PLOT_SECONDS },
		(struct plot_axis){ .label = "objective above the least found", .log = true });
	double least = INFINITY;

	for (size_t i = 0; i < count; i++)
		least = MIN(least, runs[i].outcome.objective);
	for (const struct run *run = runs; run < runs + count; run++) {
		const struct progress *progress = (void *)run->progress->data;
		const char *mode = modes[run->job.mode].name;
		bool slowed = run->job.straggler > 1;
		g_autofree char *series = g_strconcat(mode, slowed ? ", straggler" : "", NULL);

		if (run->job.workers != runs[count - 1].job.workers)
			continue;
		for (size_t i = 0; i < run->progress->len; i++)
			plot_point(chart, series, progress[i].seconds,
				   progress[i].outcome.objective - least);
		if (slowed)
			plot_dash(chart, series, mode);
	}
	return chart;
}

static struct plot *scaling_chart(const struct run *runs, size_t count)
{
	struct plot *chart =
		plot_lines("Speed-up against workers",
			   (struct plot_axis){ .label = "workers", .unit = PLOT_COUNT },
			   (struct plot_axis){ .label = "speed-up" });
	unsigned int most = runs[count - 1].job.workers;

	for (const struct run *run = runs; run < runs + count; run++)
		if (run->job.straggler <= 1)
			plot_point(chart, modes[run->job.mode].name, run->job.workers,
				   speed_up(runs, run));
	plot_point(chart, "ideal", 1, 1);
	plot_point(chart, "ideal", most, most);
	plot_dash(chart, "ideal", NULL);
	plot_caption(chart, "From the file to the weights, beside one worker in the same mode.");
	return chart;
}

void charts(const struct settings *settings, const struct run *runs, size_t count)
{
	g_autoptr(plot_chart) loss = loss_chart(runs, count);
	g_autoptr(plot_chart) scaling = NULL;

	if (!settings->scaling) {
		plot_finish(loss, EXIT_FAILURE);
		return;
	}
	scaling = scaling_chart(runs, count);
	if (!output_options.json) {
		putchar('\n');
		plot_print(scaling, stdout);
	}
	plot_finish_page((struct plot *[]){ scaling, loss }, 2, NULL, EXIT_FAILURE);
}
