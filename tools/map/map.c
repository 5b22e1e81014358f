// SPDX-License-Identifier: MIT
#include "map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "commands.h"
#include "common/text.h"

#define MAX_JOBS 65536

enum {
	RETRIES = 256,
	TIMEOUT,
	HALT,
	JOBLOG,
	RESUME,
	TAG,
	DRY_RUN,
	SHELL,
	NO_PROGRESS
};

struct map_options map_options = { .delimiter = '\n' };

static const struct argp_option options[] = {
	{ "jobs", 'j', "N", 0,
	  "Run N commands at a time (default: one a CPU, or one a rank under mpirun)", 0 },
	{ "keep-order", 'k', NULL, 0, "Print the outputs in the order of the inputs", 0 },
	{ "null", '0', NULL, 0, "Each input ends with a NUL, not a newline", 0 },
	{ "arg-file", 'a', "FILE", 0, "Read the inputs from FILE", 0 },
	{ "retries", RETRIES, "N", 0, "Run a command that fails up to N more times", 0 },
	{ "timeout", TIMEOUT, "TIME", 0, "End a command, and its process group, after TIME", 0 },
	{ "halt", HALT, "now", OPTION_ARG_OPTIONAL,
	  "Start nothing after a failure; with =now, end the running commands too", 0 },
	{ "joblog", JOBLOG, "FILE", 0, "Record in FILE each command that has ended", 0 },
	{ "resume", RESUME, NULL, 0, "Skip the inputs that the job log shows to have succeeded",
	  0 },
	{ "tag", TAG, NULL, 0, "Start each line of output with its input and a tab", 0 },
	{ "dry-run", DRY_RUN, NULL, 0, "Print the commands, and run none", 0 },
	{ "shell", SHELL, NULL, 0,
	  "Have sh run COMMAND; inputs reach it as parameters, never as code", 0 },
	{ "no-progress", NO_PROGRESS, NULL, 0, "Show no progress bar on a terminal", 0 },
	{},
};

static const char doc[] =
	"Run COMMAND once for each line of standard input, several at a time. No shell is involved, and outputs never interleave.\v"
	"In COMMAND, {} is the input; {.} is that without its extension; {/} its base name; {//} its folder; {/.} its base name without the extension; and {#} its number. With none of these, the input is added as the last argument.\n\n"
	"Exit status: 0 if every command succeeded, 1 if any failed, 2 for wrong usage or input, 130 after Ctrl-C.\n\n"
	"Example:\n"
	"  find . -name '*.log' | sluice map --joblog done.tsv --resume -- gzip -9 {}";

static enum halt parse_halt(const char *text, const char *next_word)
{
	static const char *const names[] = { "soon", "now" };

	/* GNU parallel's `--halt now,fail=1` would be taken for the command. */
	for (size_t i = 0; !text && next_word && i < ARRAY_SIZE(names); i++)
		if (strcspn(next_word, ",") == strlen(names[i]) &&
		    !strncmp(next_word, names[i], strlen(names[i])))
			die(EXIT_USAGE, "write --halt=%s, as one word", names[i]);
	return HALT_SOON + (text ? option_choice("--halt", text, names) : 0);
}

/* Whoever types GNU parallel's ::: would wait for ever, unaware that we read the terminal. */
static void refuse_inline_inputs(char *const *words)
{
	for (; *words; words++)
		if (!strcmp(*words, ":::") && !map_options.input_path && isatty(STDIN_FILENO))
			die(EXIT_USAGE,
			    "inputs come from standard input, not after ':::': printf '%%s\\n' a b | sluice map ...");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct map_options *o = &map_options;

	switch (key) {
	case 'j':
		o->jobs = option_integer("--jobs", text, 1, MAX_JOBS);
		break;
	case 'k':
		o->keep_order = true;
		break;
	case '0':
		o->delimiter = '\0';
		break;
	case 'a':
		o->input_path = text;
		break;
	case RETRIES:
		o->retries = option_integer("--retries", text, 0, 1000000);
		break;
	case TIMEOUT:
		o->timeout = option_time("--timeout", text);
		break;
	case HALT:
		o->halt = parse_halt(text, state->argv[state->next]);
		break;
	case JOBLOG:
		o->joblog = text;
		break;
	case RESUME:
		o->resume = true;
		break;
	case TAG:
		o->tag = true;
		break;
	case DRY_RUN:
		o->dry_run = true;
		break;
	case SHELL:
		o->command.shell = true;
		break;
	case NO_PROGRESS:
		o->no_progress = true;
		break;
	case ARGP_KEY_ARGS:
		o->command.words = state->argv + state->next;
		refuse_inline_inputs(o->command.words);
		break;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "no command to run");
		break;
	case ARGP_KEY_SUCCESS:
		if (o->resume && !o->joblog)
			argp_error(state, "--resume needs --joblog");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

void map_stop_signals(sigset_t *set)
{
	struct sigaction hangup;

	sigemptyset(set);
	sigaddset(set, SIGINT);
	sigaddset(set, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(set, SIGHUP);
}

/* A static program cannot load MPI, so it has a twin that is not. */
static void hand_over_if_spanning(char **argv)
{
	char *path;

	if (getauxval(AT_BASE) || sluice_pool_ranks(NULL) == 1)
		return;
	path = libexec_path("sluice-map");
	execv(path, argv);
	die_errno(EXIT_FAILURE, errno, "cannot run %s", path);
}

static int run(int argc, char **argv)
{
	const struct argp argp = { options, parse, "-- COMMAND...", doc, NULL, NULL, NULL };
	sluice_pool *pool;
	sigset_t stop;
	int error;

	hand_over_if_spanning(argv);
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, NULL);
	template_prepare(&map_options.command);
	map_stop_signals(&stop);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	error = sluice_pool_create(map_functions, 0, &pool);
	if (error)
		die(EXIT_FAILURE, "cannot start a pool: %s", sluice_strerror(error));
	error = map_schedule(pool);
	sluice_pool_destroy(pool, 0);
	return error;
}

const struct command map_command = { "map", "run a command for each line of input, in parallel",
				     run };
