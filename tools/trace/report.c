// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>

#include "call_sites.h"
#include "common/output.h"
#include "common/text.h"
#include "reader.h"
#include "session.h"
#include "timeline.h"

enum {
	OPTION_SLOWEST = 0x100,
	OPTION_TASK,
	OPTION_FROM,
	OPTION_TO,
	OPTION_FLAME
};

struct report {
	const char *path, *flame;
	int64_t from, to;
	struct summary_options options;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct report *report = state->input;
	char *refusal;

	switch (key) {
	case OPTION_SLOWEST:
		report->options.slowest = option_integer("--slowest", arg, 1, INT32_MAX);
		return 0;
	case OPTION_TASK:
		report->options.task_id = option_integer("--task", arg, 0, INT64_MAX);
		report->options.one_task = true;
		return 0;
	case OPTION_FROM:
		report->from = option_time("--from", arg);
		return 0;
	case OPTION_TO:
		report->to = option_time("--to", arg);
		return 0;
	case OPTION_FLAME:
		refusal = output_check(arg, &plot_kind);
		if (refusal)
			die(EXIT_USAGE, "%s", refusal);
		report->flame = arg;
		return 0;
	case ARGP_KEY_END:
		if (report->from >= report->to)
			argp_error(state, "--to must be later than --from");
		if (report->flame && !g_strcmp0(report->flame, output_options.plot))
			argp_error(state, "--flame and --plot need a file each");
		return 0;
	case ARGP_KEY_ARG:
		if (report->path)
			argp_error(state, "it reads one recording at a time");
		report->path = arg;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "name a recording, as made by `sluice trace record`");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp report_argp = {
	.options =
		(const struct argp_option[]){
			{ "slowest", OPTION_SLOWEST, "N", 0,
			  "Show N stalls, call sites, tasks and threads (5 or 10; in JSON, all)",
			  0 },
			{ "from", OPTION_FROM, "T", 0, "Leave out the recording's first T", 0 },
			{ "to", OPTION_TO, "T", 0, "Leave out what follows its first T", 0 },
			{ "flame", OPTION_FLAME, "FILE.svg", 0,
			  "Draw the time off the CPU, by stack", 0 },
			{ "task", OPTION_TASK, "ID", 0, "Show one task, with all its causes", 0 },
			{},
		},
	.parser = parse_option,
	.children = json_and_plot_options,
	.args_doc = "FILE.pftrace",
	.doc = "List a recording's stalls, and say where the time of each task and thread went. It needs "
	       "no privileges. --plot draws a timeline of the CPUs and tasks.\v"
	       "Example:\n"
	       "  sluice trace report build.pftrace --slowest 3 --plot build.svg",
};

static struct reader *open_recording(FILE *file, const char *path)
{
	const char *problem;
	struct reader *reader = reader_new(file, &problem);

	if (!reader && ferror(file))
		die_errno(EXIT_USAGE, errno, "cannot read %s", path);
	if (!reader)
		die(EXIT_USAGE, "%s %s", path, problem);
	return reader;
}

static struct model *replay(const struct report *report, struct reader *reader,
			    struct model_hooks hooks)
{
	struct model *model = model_new(reader_info(reader), hooks);
	const struct round *round;

	model->from = model->now + MIN((uint64_t)report->from, UINT64_MAX - model->now);
	model->to = model->now + MIN((uint64_t)report->to, UINT64_MAX - model->now);
	while ((round = reader_next(reader)))
		model_add(model, round);
	model_finish(model);
	return model;
}

/* What to draw is known only at the end, so the picture takes a second reading. */
static void draw_timeline(const struct report *report, FILE *file, const struct model *model)
{
	struct timeline *timeline = timeline_new(model, &report->options);
	struct reader *reader;
	int error;

	if (fseek(file, 0, SEEK_SET))
		die(EXIT_USAGE, "--plot reads %s twice, so it cannot be a pipe", report->path);
	reader = open_recording(file, report->path);
	model_free(replay(report, reader, timeline_hooks(timeline)));
	reader_free(reader);
	error = timeline_save(timeline, output_options.plot);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot write %s", output_options.plot);
	timeline_free(timeline);
}

static bool has_task(const struct model *model, uint64_t id)
{
	for (guint i = 0; i < model->tasks->len; i++) {
		const struct task *task = model->tasks->pdata[i];

		if (task->seen && task->key.id == id)
			return true;
	}
	return false;
}

static int run(int argc, char **argv)
{
	struct report report = { .to = INT64_MAX };
	struct reader *reader;
	struct model *model;
	FILE *file;
	int error;

	argp_parse(&report_argp, argc, argv, 0, NULL, &report);
	file = fopen(report.path, "re");
	if (!file)
		die_errno(EXIT_USAGE, errno, "cannot open %s", report.path);
	reader = open_recording(file, report.path);
	model = replay(&report, reader, (struct model_hooks){});
	report.options.incomplete = reader_problem(reader);
	if (report.options.incomplete)
		complain("%s %s after %s; this is the part before", report.path,
			 reader_problem(reader),
			 format_time((model->now - model->info->start) / 1e9).text);
	if (report.from && model->from >= model->now)
		die(EXIT_USAGE, "--from: %s lasts only %s", report.path,
		    format_time((model->now - model->info->start) / 1e9).text);
	if (report.options.one_task && !has_task(model, report.options.task_id))
		die(EXIT_USAGE, "%s has no task %" PRIu64, report.path, report.options.task_id);

	summary_print(model, &report.options);
	if (output_options.plot)
		draw_timeline(&report, file, model);
	error = report.flame ? flame_save(model, &report.options, report.flame) : 0;
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot write %s", report.flame);
	model_free(model);
	reader_free(reader);
	fclose(file);
	return EXIT_SUCCESS;
}

const struct command report_command = { "report", "say where a recording's time went", run };
