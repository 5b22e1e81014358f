// SPDX-License-Identifier: MIT
/* sluice cache: the table of experiments, and running one or all of them. */
#include <stdlib.h>
#include <unistd.h>

#include "cache.h"
#include "commands.h"
#include "common/output.h"
#include "settings.h"

#define MISSES "L1-dcache-load-misses,cache-misses"
#define ALL_PLOT "sluice-cache.svg"

static const struct experiment {
	const char *name, *summary;
	experiment_fn *run;
	unsigned int rounds, cpus, takes;
	const char *counters;
} experiments[] = {
	{ "matmul", "Multiply matrices in six loop orders, in blocks and with vectors",
	  matmul_experiment, 5, 1, TAKES_ORDERS, MISSES },
	{ "latency", "Find each cache's size and latency by chasing pointers", latency_experiment,
	  9, 1, TAKES_URING | TAKES_MAX_SIZE, MISSES },
	{ "line", "Find the size of a cache line by stride", line_experiment, 21, 1, TAKES_URING,
	  "L1-dcache-load-misses" },
	{ "assoc", "Find the first level's ways by conflict", assoc_experiment, 15, 1, TAKES_URING,
	  "L1-dcache-load-misses" },
	{ "tlb", "Compare small pages with huge ones", tlb_experiment, 9, 1, TAKES_MAX_SIZE,
	  "dTLB-load-misses" },
	{ "paging", "Time first touch, copy on write and a fault from a file", paging_experiment,
	  15, 1, 0, "dTLB-load-misses" },
	{ "locality", "Read data that the same CPU or another has just written",
	  locality_experiment, 9, 2, TAKES_URING | TAKES_MAX_SIZE, MISSES },
	{ "false-sharing", "Count in one shared line, in padded lines and in private",
	  false_sharing_experiment, 15, 2, 0, MISSES },
	{ "switch", "Time a switch of coroutine, thread and process, and the refill",
	  switch_experiment, 15, 1, 0, MISSES },
	{ "pipeline", "Time dependent instructions and unpredictable branches", pipeline_experiment,
	  21, 1, 0, "instructions,cycles,branch-misses" },
};

static void open_counters(struct lab *lab, const struct settings *settings, const char *usual,
			  struct report *report)
{
	g_autofree char *missing = NULL;

	if (lab->queue) {
		report_note(report,
			    "Kernel tasks made these walks, on small pages and without counters; a "
			    "load there includes a bounds check of a few cycles.");
		return;
	}
	missing = counters_open(&lab->counters, settings->counters ?: usual);
	if (missing && settings->counters)
		die(EXIT_FAILURE, "%s", missing);
	if (missing)
		report_note(report, "%s", missing);
	for (size_t i = 0; i < lab->counters.count; i++)
		if (counter_meaning(&lab->counters.events[i]))
			report_note(report, "%s", counter_meaning(&lab->counters.events[i]));
	if (lab->counters.user_only)
		report_note(report, "The counters leave out the kernel, which needs root.");
}

static void note_dead_counters(const struct counters *counters, struct report *report)
{
	for (size_t i = 0; i < counters->count; i++)
		if (counter_is_dead(counters, i))
			report_note(
				report,
				"Not counted: %s. The PMU is in other use, or only pretends to offer that.",
				counters->events[i].name);
}

/* @lab belongs to the report from here on. */
static void run_experiment(const struct experiment *experiment, const struct settings *settings,
			   struct lab *lab, struct report *report)
{
	g_autofree char *caption = NULL;

	*lab = settings->lab;
	lab->rounds = lab->rounds ?: experiment->rounds;
	if (!(experiment->takes & TAKES_URING))
		lab->queue = NULL;
	report_init(report, lab, experiment->name);
	if (lab->cpu_count < experiment->cpus) {
		report_say(report, "This experiment needs two CPUs, and may use only one.");
		return;
	}
	open_counters(lab, settings, experiment->counters, report);
	pin_to(lab->cpus[0]);
	experiment->run(lab, report);
	note_dead_counters(&lab->counters, report);
	counters_close(&lab->counters);
	if (lab->hardware.emulated)
		report_note(report, "This CPU is emulated, so these times mean little.");
	caption = g_strdup_printf("%s (%s%s; median and quartiles of %u rounds.)",
				  report->reading->str, lab->hardware.model,
				  lab->hardware.emulated ? ", emulated" : "", lab->rounds);
	if (report->chart)
		plot_caption(report->chart, caption);
}

static void save(const char *title, const struct report *reports, size_t count)
{
	g_autoptr(GPtrArray) charts = g_ptr_array_new();

	for (size_t i = 0; i < count; i++)
		if (reports[i].chart)
			g_ptr_array_add(charts, reports[i].chart);
	plot_finish_page((struct plot **)charts->pdata, charts->len, title, EXIT_FAILURE);
}

static int run_one(int argc, char **argv)
{
	const struct experiment *experiment =
		&experiments[option_choice("experiment", strrchr(argv[0], ' ') + 1, experiments)];
	struct settings settings;
	struct report report;
	struct lab lab;

	settings_parse(&settings, experiment->summary, experiment->takes, argc, argv);
	run_experiment(experiment, &settings, &lab, &report);
	if (!report.rows)
		die(EXIT_FAILURE, "%s", report.reading->str);
	if (output_options.json)
		json_print(report_json(&report));
	else
		report_print(&report);
	save(NULL, &report, 1);
	report_destroy(&report);
	settings_destroy(&settings);
	return EXIT_SUCCESS;
}

static void print_all_json(const struct report *reports)
{
	json_object *document = json_object_new_object(), *list = json_object_new_array();

	for (size_t i = 0; i < ARRAY_SIZE(experiments); i++)
		json_object_array_add(list, report_json(&reports[i]));
	json_object_object_add(document, "experiments", list);
	json_object_object_add(document, "plot", json_text(output_options.plot));
	json_print(document);
}

static int run_all(int argc, char **argv)
{
	struct report reports[ARRAY_SIZE(experiments)];
	struct lab labs[ARRAY_SIZE(experiments)];
	g_autofree char *title = NULL;
	struct settings settings;

	settings_parse(&settings,
		       "Run every experiment, and draw them on one page, by default " ALL_PLOT, ~0u,
		       argc, argv);
	output_options.plot = output_options.plot ?: ALL_PLOT;
	for (size_t i = 0; i < ARRAY_SIZE(experiments); i++) {
		run_experiment(&experiments[i], &settings, &labs[i], &reports[i]);
		if (output_options.json)
			continue;
		printf("== %s ==\n\n", experiments[i].name);
		report_print(&reports[i]);
		putchar('\n');
		fflush(stdout);
	}
	if (output_options.json)
		print_all_json(reports);
	title = g_strdup_printf("The memory of this machine: %s%s", settings.lab.hardware.model,
				settings.lab.hardware.emulated ? " (emulated)" : "");
	save(title, reports, ARRAY_SIZE(reports));
	complain("the plots are in %s", output_options.plot);
	for (size_t i = 0; i < ARRAY_SIZE(reports); i++)
		report_destroy(&reports[i]);
	settings_destroy(&settings);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static const struct command all = { "all",
					    "Run every experiment, and write one page of plots",
					    run_all };
	struct command each[ARRAY_SIZE(experiments)];
	const struct command *commands[ARRAY_SIZE(experiments) + 2];
	size_t count;

	for (count = 0; count < ARRAY_SIZE(experiments); count++) {
		each[count] = (struct command){ experiments[count].name, experiments[count].summary,
						run_one };
		commands[count] = &each[count];
	}
	commands[count++] = &all;
	commands[count++] = &sim_command;
	return command_dispatch(commands, count,
				"Measure this machine's memory, or simulate another's.\v"
				"Examples:\n"
				"  sluice cache latency\n"
				"  sluice cache sim --cache 32k:8:64 --experiment matmul",
				argc, argv);
}

const struct command cache_command = { "cache",
				       "Measure this machine's memory, or simulate another's",
				       run };
