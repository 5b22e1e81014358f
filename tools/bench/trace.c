// SPDX-License-Identifier: MIT
/* What `sluice trace record` adds to a context switch. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#include "commands.h"
#include "common/output.h"
#include "common/table.h"
#include "common/text.h"

#define RUNS 5
#define OPTION_PLAY 0x100

struct options {
	int64_t switches;
	bool play;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	if (key == 'n')
		options->switches = option_integer("-n", arg, 100, 100000000);
	else if (key == OPTION_PLAY)
		options->play = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "switches", 'n', "N", 0, "Context switches in each run (100000)", 0 },
			{ "play", OPTION_PLAY, NULL, OPTION_HIDDEN, "Be the program that is timed",
			  0 },
			{},
		},
	.parser = parse_option,
	.children = json_option,
	.doc = "Time a context switch between two processes on one CPU, alone and under `sluice trace "
	       "record`. The figures are from the median of five pairs of runs.\v"
	       "Example:\n  sudo sluice bench trace",
};

/* Passes a byte to and fro through two pipes, and prints the seconds that a switch takes. */
static int play(int64_t switches)
{
	int pipes[2][2], side;
	int64_t start;
	cpu_set_t cpu;
	char ball = 0;
	pid_t child;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu) || pipe(pipes[0]) || pipe(pipes[1]) ||
	    write(pipes[0][1], &ball, 1) != 1)
		die_errno(EXIT_FAILURE, errno, "cannot set up two pipes on one CPU");
	child = fork();
	if (child < 0)
		die_errno(EXIT_FAILURE, errno, "cannot fork");
	side = child != 0;
	start = sluice_now();
	for (int64_t left = switches / 2; left--;)
		if (read(pipes[side][0], &ball, 1) != 1 || write(pipes[!side][1], &ball, 1) != 1)
			die_errno(EXIT_FAILURE, errno, "cannot use a pipe");
	if (side) {
		printf("%g\n", (sluice_now() - start) / 1e9 / switches);
		wait(NULL);
	}
	return EXIT_SUCCESS;
}

static char *output_of(const char *const *argv)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *errors = NULL;
	char *output;
	int status;

	if (!g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &output, &errors, &status,
			  &error))
		die(EXIT_FAILURE, "%s", error->message);
	if (status)
		die(EXIT_FAILURE, "%s", g_strchomp(errors));
	return output;
}

static double figure_of(const char *const *argv)
{
	g_autofree char *output = output_of(argv);

	return g_ascii_strtod(output, NULL);
}

struct pair {
	double alone, recorded, report;
	int64_t bytes, switches, lost;
};

static struct pair time_pair(int64_t switches)
{
	g_autofree char *self = must(g_file_read_link("/proc/self/exe", NULL));
	g_autofree char *folder = g_path_get_dirname(self);
	g_autofree char *tracer = g_build_filename(folder, "sluice-trace", NULL);
	g_autofree char *count = g_strdup_printf("%" G_GINT64_FORMAT, switches);
	int fd = g_open(g_get_tmp_dir(), O_TMPFILE | O_RDWR, 0600);
	g_autofree char *file = g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
	g_autofree char *text = NULL;
	json_object *report;
	struct pair pair;
	int64_t start;

	if (fd < 0)
		die_errno(EXIT_FAILURE, errno, "cannot make a file in %s", g_get_tmp_dir());
	pair.alone = figure_of((const char *[]){ self, "trace", "--play", "-n", count, NULL });
	pair.recorded = figure_of((const char *[]){ tracer, "record", "-o", file, "--", self,
						    "trace", "--play", "-n", count, NULL });
	start = sluice_now();
	text = output_of((const char *[]){ tracer, "report", "--json", file, NULL });
	pair.report = (sluice_now() - start) / 1e9;
	pair.bytes = lseek(fd, 0, SEEK_END);
	close(fd);

	report = must(json_tokener_parse(text));
	pair.switches = json_object_get_int64(json_object_object_get(report, "switches"));
	pair.lost = json_object_get_int64(json_object_object_get(report, "lost"));
	json_object_put(report);
	return pair;
}

static int cheaper_pair(const void *a, const void *b)
{
	const struct pair *left = a, *right = b;
	double difference = (left->recorded - left->alone) - (right->recorded - right->alone);

	return (difference > 0) - (difference < 0);
}

static int run(int argc, char **argv)
{
	static const struct column columns[] = {
		{ "alone", "ALONE", COLUMN_TIME, 0 },
		{ "recorded", "RECORDED", COLUMN_TIME, 0 },
		{ "added", "ADDED", COLUMN_TIME, 0 },
		{ "switches_per_second", "SWITCHES/S", COLUMN_NUMBER, 0 },
		{ "bytes_per_switch", "BYTES/SWITCH", COLUMN_NUMBER, 1 },
		{ "report_per_switch", "REPORT/SWITCH", COLUMN_TIME, 0 },
		{ "lost", "LOST", COLUMN_NUMBER, 0 },
	};
	struct options options = { .switches = 100000 };
	struct pair pairs[RUNS], *median = &pairs[RUNS / 2];
	struct table *table;
	int64_t lost = 0;

	argp_parse(&argp, argc, argv, 0, NULL, &options);
	if (options.play)
		return play(options.switches);
	for (int i = 0; i < RUNS; i++) {
		pairs[i] = time_pair(options.switches);
		lost += pairs[i].lost;
	}
	qsort(pairs, RUNS, sizeof(*pairs), cheaper_pair);
	if (!g_strcmp0(getenv("SLUICE_VM"), "tcg"))
		complain("this machine is emulated, and so are these figures");

	table = table_new(columns, ARRAY_SIZE(columns));
	table_real(table, median->alone);
	table_real(table, median->recorded);
	table_real(table, median->recorded - median->alone);
	table_real(table, 1 / median->recorded);
	table_real(table, (double)median->bytes / median->switches);
	table_real(table, median->report / median->switches);
	table_integer(table, lost);
	table_finish(table, "results", output_options.json);
	return EXIT_SUCCESS;
}

const struct command bench_trace_command = { "trace", "what recording adds to a context switch",
					     run };
