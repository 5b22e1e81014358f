// SPDX-License-Identifier: MIT
/* sluice train: its options, and the runs that they ask for. */
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

#include "commands.h"
#include "common/output.h"
#include "common/text.h"
#include "train.h"

/* A worker with less than this to read costs more than it saves. */
#define BYTES_PER_WORKER (1 << 20)
#define SHUTDOWN_TIMEOUT 1000000000

enum {
	OPTION_MODE = 256,
	OPTION_LOSS,
	OPTION_L2,
	OPTION_BIAS,
	OPTION_TEST,
	OPTION_TOLERANCE,
	OPTION_MAX_PASSES,
	OPTION_SOLVER,
	OPTION_STALENESS,
	OPTION_TOPOLOGY,
	OPTION_SCALING,
	OPTION_STRAGGLER,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "The model:", 1 },
	{ "loss", OPTION_LOSS, "LOSS", 0, "logistic (the default) or squared", 0 },
	{ "l2", OPTION_L2, "LAMBDA", 0,
	  "add LAMBDA/2 * |w|^2 to the mean loss (default: 1/rows, as LIBLINEAR's C of 1)", 0 },
	{ "bias", OPTION_BIAS, NULL, 0, "add a feature that is 1 in every row", 0 },
	{ "test", OPTION_TEST, "FILE", 0, "score the model on FILE too", 0 },
	{ "output", 'o', "MODEL", 0, "write the model, for sluice predict or LIBLINEAR", 0 },
	{ NULL, 0, NULL, 0, "The work:", 3 },
	{ "workers", 'n', "WORKERS", 0,
	  "default: one a CPU, or fewer for a small file; under mpirun, one a rank", 0 },
	{ "mode", OPTION_MODE, "MODE", 0,
	  "allreduce (the default), mapreduce, async or gossip; all compares them", 0 },
	{ "tolerance", OPTION_TOLERANCE, "T", 0,
	  "stop within this fraction of the least objective (default: 1e-6; 1e-4 in async and "
	  "gossip)",
	  0 },
	{ "max-passes", OPTION_MAX_PASSES, "N", 0, "give up after N passes (default: 100000)", 0 },
	{ "solver", OPTION_SOLVER, "SOLVER", 0,
	  "allreduce and mapreduce: lbfgs (the default), or gd for plain descent", 0 },
	{ "staleness", OPTION_STALENESS, "ROUNDS", 0,
	  "async: how far the others may run ahead of a worker (default: 4)", 0 },
	{ "topology", OPTION_TOPOLOGY, "SHAPE", 0, "gossip: hypercube (the default) or ring", 0 },
	{ NULL, 0, NULL, 0, "The report:", 4 },
	{ "scaling", OPTION_SCALING, NULL, 0, "run with 1, 2, 4... workers, and plot the speed-up",
	  0 },
	{ "straggler", OPTION_STRAGGLER, "FACTOR", 0,
	  "run again with one worker FACTOR times as slow", 0 },
	{},
};

static const char *const solvers[] = { "lbfgs", "gd" };
static const char *const topologies[] = {
	[TOPOLOGY_HYPERCUBE] = "hypercube",
	[TOPOLOGY_RING] = "ring",
};

static sluice_pool *pool;

void fail(int status, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	progress_clear();
	complain("%s", text);
	g_free(text);
	sluice_pool_destroy(pool, 0);
	exit(status);
}

void fail_errno(const char *what, int error)
{
	fail(EXIT_FAILURE, "%s: %s", what, sluice_strerror(error));
}

static error_t parse_job_option(int key, const char *arg, struct job *job)
{
	switch (key) {
	case 'n':
		job->workers = option_integer("-n", arg, 1, MAX_WORKERS);
		break;
	case OPTION_TOLERANCE:
		job->goal.tolerance = option_real("--tolerance", arg, 1e-30, 1);
		break;
	case OPTION_MAX_PASSES:
		job->goal.max_passes = option_integer("--max-passes", arg, 1, INT64_MAX);
		break;
	case OPTION_SOLVER:
		job->plain_descent = option_choice("--solver", arg, solvers);
		break;
	case OPTION_STALENESS:
		job->staleness = option_integer("--staleness", arg, 0, 1000000);
		break;
	case OPTION_TOPOLOGY:
		job->topology = option_choice("--topology", arg, topologies);
		break;
	case OPTION_STRAGGLER:
		job->straggler = option_real("--straggler", arg, 1, 1000);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &settings->csv;
		break;
	case ARGP_KEY_ARG:
		if (settings->training.name)
			argp_error(state, "give one file to train on; --test names another");
		settings->training.name = arg;
		break;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "give the file to train on");
		break;
	case OPTION_MODE:
		settings->all_modes = !strcmp(arg, "all");
		if (!settings->all_modes)
			settings->job.mode = option_choice("--mode", arg, modes);
		break;
	case OPTION_LOSS:
		settings->loss = option_choice("--loss", arg, losses);
		break;
	case OPTION_L2:
		settings->l2 = option_real("--l2", arg, 0, 1e100);
		break;
	case OPTION_BIAS:
		settings->bias = true;
		break;
	case OPTION_TEST:
		settings->test.name = arg;
		break;
	case 'o':
		settings->model_path = arg;
		break;
	case OPTION_SCALING:
		settings->scaling = true;
		break;
	default:
		return parse_job_option(key, arg, &settings->job);
	}
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "FILE",
	.children =
		(const struct argp_child[]){
			{ .argp = &csv_argp }, { .argp = &json_argp }, { .argp = &plot_argp }, {} },
	.doc = "Fit logistic regression or least squares to a table or a LIBSVM file (- for "
	       "standard input), with worker processes. Under mpirun they span machines.\v"
	       "Example:\n  sluice train heart_scale --l2 0.01 -o heart.model\n"
	       "  sluice train titanic.csv --label survived --ignore alive,deck --bias -o m\n"
	       "  sluice train big.svm --mode all --straggler 4 --plot loss.svg",
};

static unsigned int default_workers(const struct settings *settings)
{
	uint64_t useful = settings->training.reader.source.size / BYTES_PER_WORKER + 1;

	if (sluice_pool_ranks(pool) > 1)
		return MIN(sluice_pool_ranks(pool), MAX_WORKERS);
	if (settings->scaling || settings->job.straggler > 1)
		useful = MAX_WORKERS;
	return MIN(useful, sluice_cpus());
}

/* A straggler is set beside a run without one, and each count of workers beside one worker. */
static void list_runs(GArray *runs, const struct settings *settings, enum mode_kind mode)
{
	unsigned int workers = settings->job.workers ?: default_workers(settings);
	struct run run = { .job = settings->job };

	run.job.mode = mode;
	run.job.goal.tolerance = run.job.goal.tolerance ?: modes[mode].tolerance;
	run.job.straggler = 1;
	for (run.job.workers = 1; settings->scaling && run.job.workers < workers;
	     run.job.workers *= 2)
		g_array_append_val(runs, run);
	run.job.workers = workers;
	g_array_append_val(runs, run);
	run.job.straggler = settings->job.straggler;
	if (run.job.straggler > 1)
		g_array_append_val(runs, run);
}

/* Under mpirun, this is the first code that knows which rank writes the files. */
static void check_output(const char *path, const struct output_kind *kind)
{
	char *refusal = path ? output_check(path, kind) : NULL;

	if (refusal)
		fail(EXIT_USAGE, "%s", refusal);
}

static void check_files(struct settings *settings)
{
	bool remote = sluice_pool_ranks(pool) > 1;

	settings->csv.classes = settings->loss == LOSS_LOGISTIC;
	dataset_open(&settings->training, &settings->csv, NULL, remote);
	if (settings->test.name)
		dataset_open(&settings->test, &settings->csv, &settings->training, remote);
	check_output(settings->model_path, &model_kind);
	check_output(output_options.plot, &plot_kind);
}

static bool check_converged(const struct run *run)
{
	if (!run->outcome.converged)
		complain("%s did not reach the tolerance of %g in %" PRIu64
			 " passes: the objective may be up to %.3g too high",
			 modes[run->job.mode].name, run->job.goal.tolerance, run->outcome.passes,
			 run->outcome.gap);
	return run->outcome.converged;
}

static int train(int argc, char **argv)
{
	static struct settings settings = {
		.job = { .goal.max_passes = 100000, .staleness = 4 },
		.l2 = -1,
	};
	g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct run));
	bool converged = true;
	struct run *runs;
	int error;

	argp_parse(&argp, argc, argv, 0, NULL, &settings);
	error = sluice_pool_create(worker_functions, 0, &pool);
	if (error)
		die(EXIT_FAILURE, "cannot start the workers: %s", sluice_strerror(error));
	check_files(&settings);
	/* The default mode is last, so that the model is the most exact one. */
	for (int mode = NR_MODES; mode--;)
		if (settings.all_modes || mode == (int)settings.job.mode)
			list_runs(list, &settings, mode);
	runs = (struct run *)list->data;
	for (size_t i = 0; i < list->len; i++)
		run_fit(&runs[i], pool, &settings, i == list->len - 1);
	sluice_pool_destroy(pool, SHUTDOWN_TIMEOUT);

	report(runs, list->len);
	charts(&settings, runs, list->len);
	for (size_t i = 0; i < list->len; i++) {
		converged &= check_converged(&runs[i]);
		run_free(&runs[i]);
	}
	return converged ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command train_command = { .name = "train", .run = train };
