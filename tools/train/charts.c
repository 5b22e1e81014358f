// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>

#include "common/command.h"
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
	g_autoptr(plot_chart) loss = settings->plot_path ? loss_chart(runs, count) : NULL;
	g_autoptr(plot_chart) scaling = settings->scaling ? scaling_chart(runs, count) : NULL;
	int error = 0;

	if (scaling && !settings->json) {
		putchar('\n');
		plot_print(scaling, stdout);
	}
	if (loss && scaling)
		error = plot_save_page((struct plot *[]){ scaling, loss }, 2, NULL,
				       settings->plot_path);
	else if (loss)
		error = plot_save(loss, settings->plot_path);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot write %s", settings->plot_path);
}
