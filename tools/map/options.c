// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/text.h"
#include "map.h"

#define MAX_JOBS 65536
#define MAX_BLOCK_SIZE (1024ULL << 20)

enum {
	OPTION_RETRIES = 256,
	OPTION_TIMEOUT,
	OPTION_HALT,
	OPTION_JOBLOG,
	OPTION_RESUME,
	OPTION_RESULTS,
	OPTION_TAG,
	OPTION_LINE_BUFFER,
	OPTION_DRY_RUN,
	OPTION_SHELL,
	OPTION_PIPE,
	OPTION_BLOCK,
	OPTION_CHAN,
	OPTION_FOLLOW,
	OPTION_NO_PROGRESS
};

struct map_options map_options = { .delimiter = '\n' };

#define HEADING(text)                     \
	{                                 \
		NULL, 0, NULL, 0, text, 0 \
	}
#define ALIAS(name, key)                               \
	{                                              \
		name, key, NULL, OPTION_ALIAS, NULL, 0 \
	}

static const struct argp_option options[] = {
	HEADING("Input:"),
	{ "arg-file", 'a', "FILE", 0, "Read a list of inputs from FILE", 0 },
	{ "null", '0', NULL, 0, "Each input ends with a NUL, not a newline", 0 },
	{ "delimiter", 'd', "BYTE", 0, "Each input ends with BYTE", 0 },
	{ "no-run-if-empty", 'r', NULL, 0, "Leave out empty inputs", 0 },
	{ "colsep", 'C', "REGEX", 0, "Split each input into the columns {1}, {2} and so on", 0 },
	{ "max-args", 'n', "N", 0, "Give each command up to N inputs", 0 },
	{ NULL, 'X', NULL, 0,
	  "Give each command as many inputs as fit, and repeat a word that has {} for each", 0 },
	{ "pipe", OPTION_PIPE, NULL, 0,
	  "Split the input at line ends, and give each command a block as its standard input", 0 },
	{ "block", OPTION_BLOCK, "SIZE", 0, "The size of those blocks (default: 1M)", 0 },
	{ "chan", OPTION_CHAN, "NAME", 0,
	  "Take the inputs from a channel, and give back each whose command fails", 0 },
	{ "follow", OPTION_FOLLOW, NULL, 0,
	  "If the channel's bound producer dies, wait for the next", 0 },

	HEADING("Commands:"),
	{ "jobs", 'j', "N", 0,
	  "Run N at a time (default: one a CPU, or one a rank under mpirun). 50%, +2 and -1 count from that, and 0 is as many as can be",
	  0 },
	ALIAS("max-procs", 'P'),
	{ NULL, 'I', "TEXT", 0, "TEXT stands for the input, in place of {}", 0 },
	{ "shell", OPTION_SHELL, NULL, 0,
	  "Have sh run COMMAND; inputs reach it as text, never as code", 0 },
	{ "retries", OPTION_RETRIES, "N", 0, "Run a command that fails up to N more times", 0 },
	{ "timeout", OPTION_TIMEOUT, "TIME", 0, "End a command, and all it started, after TIME",
	  0 },
	{ "halt", OPTION_HALT, "now", OPTION_ARG_OPTIONAL,
	  "Start nothing after a failure; with =now, end the running commands too", 0 },
	{ "dry-run", OPTION_DRY_RUN, NULL, 0, "Print the commands, and run none", 0 },

	HEADING("Output:"),
	{ "keep-order", 'k', NULL, 0, "Print the outputs in the order of the inputs", 0 },
	{ "tag", OPTION_TAG, NULL, 0, "Start each line of output with its input and a tab", 0 },
	{ "line-buffer", OPTION_LINE_BUFFER, NULL, 0, "Print each line as soon as it is whole", 0 },
	ALIAS("lb", 0),
	{ "results", OPTION_RESULTS, "DIR", 0, "Also save each job's output in files below DIR",
	  0 },
	{ "joblog", OPTION_JOBLOG, "FILE", 0, "Record in FILE each command that has ended", 0 },
	{ "resume", OPTION_RESUME, NULL, 0,
	  "Skip the inputs that the job log shows to have succeeded", 0 },
	{ "no-progress", OPTION_NO_PROGRESS, NULL, 0, "Show no progress bar on a terminal", 0 },
	{},
};

static const char doc[] =
	"Run COMMAND once for each line of standard input, several at a time. No shell is involved, and outputs never interleave. Inputs can also follow :::, or be the lines of the files after ::::. Several such lists give every combination.\v"
	"In COMMAND, {} is the input; {.} is that without its extension; {/} its base name; {//} its folder; {/.} its base name without the extension; {#} the job's number; and {%} its slot, from 1 to N. With lists or --colsep, {2} and {2.} pick one value. With none of these, the input is added as the last argument.\n\n"
	"Exit status: 0 if every command succeeded, 1 if any failed, 2 for wrong usage or input, 130 after Ctrl-C.\n\n"
	"Examples:\n"
	"  sluice map gzip -9 ::: *.log\n"
	"  find . -name '*.log' | sluice map --joblog done.tsv --resume -- gzip -9 {}";

/* The letters that xargs or GNU parallel have and we lack. getopt names a long option itself. */
static const struct lacking_option {
	const char *letters, *advice;
} lacking[] = {
	{ "LlN", ": -n N gives each command N inputs" },
	{ "m", ": -X gives each command as many inputs as fit" },
	{ "i", ": write {} for the input, or use -I" },
	{ "q", ": the command's words are already safe from the shell" },
	{ "u", ": --line-buffer prints each line as it comes" },
	{ "tpv", ": --dry-run prints the commands, and --joblog records them" },
	{ "SM", ": start sluice map with mpirun to use several machines" },
	{ "EeJosx", "" },
};

/* Whether {1} and the like are placeholders. */
static bool has_positions;

static enum halt parse_halt(const char *text, const char *next_word)
{
	static const char *const names[] = { "soon", "now" };
	/* GNU parallel's `--halt now,fail=1` and `--halt 2` would be taken for the command. */
	static const char *const theirs[] = { "never", "0", "soon", "1", "now", "2" };
	static const char *const advice[] = { "leave out --halt", "write --halt=soon, as one word",
					      "write --halt=now, as one word" };

	for (size_t i = 0; !text && next_word && i < ARRAY_SIZE(theirs); i++)
		if (strcspn(next_word, ",") == strlen(theirs[i]) &&
		    !strncmp(next_word, theirs[i], strlen(theirs[i])))
			die(EXIT_USAGE, "%s", advice[i / 2]);
	return HALT_SOON + (text ? option_choice("--halt", text, names) : 0);
}

static char parse_delimiter(const char *text)
{
	static const char escapes[] = "nt0\\", bytes[] = "\n\t\0\\";

	if (text[0] && !text[1])
		return text[0];
	if (text[0] != '\\' || text[2] || !strchr(escapes, text[1]))
		die(EXIT_USAGE, "--delimiter: '%s' is not one byte, \\n, \\t or \\0", text);
	return bytes[strchr(escapes, text[1]) - escapes];
}

/* One byte stands for itself, so that '|' and '.' do what is meant. POSIX lacks Perl's \t. */
static const regex_t *parse_column_separator(const char *text)
{
	struct buffer pattern = {};
	static regex_t regex;
	char why[128];
	int error;

	buffer_add_text(&pattern, *text && !text[1] && strchr("|.*+?^$\\([{", *text) ? "\\" : "");
	for (const char *at = text; *at; at++) {
		size_t length = *at == '\\' && at[1] ? 2 : 1;

		if (length == 2 && isalpha((unsigned char)at[1]) && !strchr("tsSwW", at[1]))
			die(EXIT_USAGE, "--colsep: POSIX's regular expressions have no %.2s", at);
		if (!strncmp(at, "\\t", 2))
			buffer_add_byte(&pattern, '\t');
		else
			buffer_add(&pattern, at, length);
		at += length - 1;
	}
	error = regcomp(&regex, pattern.bytes, REG_EXTENDED);
	buffer_free(&pattern);
	if (error) {
		regerror(error, &regex, why, sizeof(why));
		die(EXIT_USAGE, "--colsep: '%s' is not a regular expression: %s", text, why);
	}
	if (!regexec(&regex, "", 0, NULL, 0))
		die(EXIT_USAGE, "--colsep: '%s' matches where there is nothing", text);
	return &regex;
}

unsigned int map_jobs(unsigned int cpus, unsigned int most)
{
	const char *text = map_options.jobs ?: "+0";
	size_t length = strlen(text);
	int64_t count;

	if (length && text[length - 1] == '%') {
		char *percent = must(strndup(text, length - 1));

		count = (int64_t)(option_real("--jobs", percent, 0, 1e6) * cpus / 100);
		free(percent);
	} else if (*text == '+' || *text == '-') {
		count = cpus + option_integer("--jobs", text, -MAX_JOBS, MAX_JOBS);
	} else {
		return option_integer("--jobs", text, 0, MAX_JOBS) ?: most;
	}
	return MAX(count, 1);
}

static struct list_option *add_list(const char *path)
{
	struct map_options *o = &map_options;

	for (size_t i = 0; path && !strcmp(path, "-") && i < o->nr_lists; i++)
		if (o->lists[i].path && !strcmp(o->lists[i].path, "-"))
			die(EXIT_USAGE, "standard input can be only one of the lists");
	o->lists = must(reallocarray(o->lists, o->nr_lists + 1, sizeof(*o->lists)));
	o->lists[o->nr_lists] = (struct list_option){ .path = path };
	return &o->lists[o->nr_lists++];
}

static size_t count_up_to_list(char *const *words)
{
	size_t count = 0;

	for (; words[count]; count++) {
		if (!strcmp(words[count], ":::+") || !strcmp(words[count], "::::+"))
			die(EXIT_USAGE,
			    "there is no %s here: pair the lists with paste and --colsep",
			    words[count]);
		if (!strcmp(words[count], ":::") || !strcmp(words[count], "::::"))
			break;
	}
	return count;
}

static void parse_command_and_lists(char **words)
{
	size_t count = count_up_to_list(words);
	char **command = must(calloc(count + 1, sizeof(*command)));

	if (!count)
		die(EXIT_USAGE, "no command to run; to run each input as one, give: sh -c {}");
	map_options.command.given = memcpy(command, words, count * sizeof(*command));
	for (words += count; *words; words += count) {
		bool files = !strcmp(*words++, "::::");

		has_positions = true;
		count = count_up_to_list(words);
		if (files && !count)
			die(EXIT_USAGE, "no file follows ::::");
		for (size_t i = 0; files && i < count; i++)
			add_list(words[i]);
		if (!files)
			*add_list(NULL) = (struct list_option){ .words = words, .nr_words = count };
	}
}

static error_t parse_input_option(int key, char *text)
{
	struct map_options *o = &map_options;

	switch (key) {
	case 'a':
		add_list(text);
		return 0;
	case '0':
		o->delimiter = '\0';
		return 0;
	case 'd':
		o->delimiter = parse_delimiter(text);
		return 0;
	case 'r':
		o->skips_empty = true;
		return 0;
	case 'C':
		o->column_separator = parse_column_separator(text);
		return 0;
	case 'n':
		o->max_inputs = option_integer("--max-args", text, 1, INT_MAX);
		return 0;
	case 'X':
		o->command.repeats_words = true;
		return 0;
	case OPTION_PIPE:
		o->pipe = true;
		return 0;
	case OPTION_CHAN:
		o->chan = text;
		return 0;
	case OPTION_FOLLOW:
		o->follow = true;
		return 0;
	case OPTION_BLOCK:
		o->block_size = option_size("--block", text, 1, MAX_BLOCK_SIZE);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_output_option(int key, char *text)
{
	struct map_options *o = &map_options;

	switch (key) {
	case 'k':
		o->keep_order = true;
		return 0;
	case OPTION_TAG:
		o->tag = true;
		return 0;
	case OPTION_LINE_BUFFER:
		o->line_buffer = true;
		return 0;
	case OPTION_RESULTS:
		o->results = text;
		return 0;
	case OPTION_JOBLOG:
		o->joblog = text;
		return 0;
	case OPTION_RESUME:
		o->resume = true;
		return 0;
	case OPTION_NO_PROGRESS:
		o->no_progress = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct map_options *o = &map_options;

	switch (key) {
	case 'j':
	case 'P':
		o->jobs = text;
		map_jobs(1, 1);
		return 0;
	case 'I':
		if (!*text)
			die(EXIT_USAGE, "-I: the text is empty");
		o->command.syntax.whole = text;
		return 0;
	case OPTION_SHELL:
		o->command.shell = true;
		return 0;
	case OPTION_RETRIES:
		o->retries = option_integer("--retries", text, 0, 1000000);
		return 0;
	case OPTION_TIMEOUT:
		o->timeout = option_time("--timeout", text);
		return 0;
	case OPTION_HALT:
		o->halt = parse_halt(text, state->argv[state->next]);
		return 0;
	case OPTION_DRY_RUN:
		o->dry_run = true;
		return 0;
	case ARGP_KEY_ARGS:
		parse_command_and_lists(state->argv + state->next);
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "no command to run");
		return 0;
	default:
		return parse_input_option(key, text) ? parse_output_option(key, text) : 0;
	}
}

static void refuse_together(const char *option, const char *other, bool both)
{
	if (both)
		die(EXIT_USAGE, "%s does not go with %s", option, other);
}

static void check_combination(const struct map_options *o)
{
	if (o->resume && !o->joblog)
		die(EXIT_USAGE, "--resume needs --joblog");
	if (o->block_size && !o->pipe)
		die(EXIT_USAGE, "--block needs --pipe");
	if (o->follow && !o->chan)
		die(EXIT_USAGE, "--follow needs --chan");
	if (o->chan) {
		refuse_together("--chan", "-n", o->max_inputs);
		refuse_together("--chan", "-X", o->command.repeats_words);
		refuse_together("--chan", "a list", o->nr_lists);
		refuse_together("--chan", "--block", o->block_size);
		refuse_together("--chan", "--dry-run", o->dry_run);
		refuse_together("--chan", "--resume, as the channel keeps what is undone",
				o->resume);
	}
	if (!o->pipe)
		return;
	refuse_together("--pipe", "-n", o->max_inputs);
	refuse_together("--pipe", "-X", o->command.repeats_words);
	refuse_together("--pipe", "-r", o->skips_empty);
	refuse_together("--pipe", "--colsep", o->column_separator);
	refuse_together("--pipe", ":::", o->nr_lists && !o->lists->path);
	refuse_together("--pipe", "several lists", o->nr_lists > 1);
}

static int max_position(const struct map_options *o)
{
	if (o->column_separator)
		return INT_MAX;
	if (!has_positions && o->nr_lists < 2)
		return 0;
	return (int)MIN(o->nr_lists * (o->command.repeats_words ? 1 : o->max_inputs), INT_MAX);
}

static bool is_program(const char *name)
{
	char *path = must(strdup(getenv("PATH") ?: "")), *rest = path;
	bool found = false;

	while (rest && !found) {
		char *file = must_format("%s/%s", strsep(&rest, ":"), name);

		found = !access(file, X_OK);
		free(file);
	}
	free(path);
	return found;
}

static void prepare_command(struct map_options *o)
{
	struct command_template *command = &o->command;
	const char *refusal;

	for (char **word = command->given; *word; word++)
		if (strstr(strstr(*word, "{=") ?: "", "=}"))
			die(EXIT_USAGE, "there is no {= perl =} here: use --shell");
	if (!command->shell && is_bash_function(*command->given) && !is_program(*command->given))
		die(EXIT_USAGE, "%s is a bash function: add --shell", *command->given);
	command->syntax.max_position = max_position(o);
	command->appends = !o->pipe && !command->syntax.whole;
	refusal = template_prepare(command);
	if (refusal)
		die(EXIT_USAGE, "nothing was run, as %s", refusal);
	if (o->pipe && template_takes_values(command))
		die(EXIT_USAGE,
		    "with --pipe the input is no argument: use {#} to tell the blocks apart, or -I to make {} text");
}

/* argp reports a letter that it does not know without its dash, and with no advice. */
static const struct argp_option *lacking_options(void)
{
	static struct argp_option hidden[32];
	struct argp_option *next = hidden;

	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++)
		for (const char *letter = lacking[i].letters; *letter; letter++)
			*next++ = (struct argp_option){ .key = *letter, .flags = OPTION_HIDDEN };
	return hidden;
}

static error_t parse_lacking(int key, char *text, struct argp_state *state)
{
	for (size_t i = 0; key > 0 && key <= CHAR_MAX && i < ARRAY_SIZE(lacking); i++)
		if (strchr(lacking[i].letters, key))
			die(EXIT_USAGE, "there is no option -%c here%s", key, lacking[i].advice);
	return ARGP_ERR_UNKNOWN;
}

void map_parse_options(int argc, char **argv)
{
	const struct argp others = { .options = lacking_options(), .parser = parse_lacking };
	const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "-- COMMAND... [::: INPUT...] [:::: FILE...]",
		.doc = doc,
		.children = (const struct argp_child[]){ { .argp = &others }, {} },
	};
	struct map_options *o = &map_options;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, NULL);
	check_combination(o);
	if (!o->nr_lists && !o->chan)
		add_list("-");
	o->max_inputs = o->max_inputs ?: o->command.repeats_words ? SIZE_MAX : 1;
	o->block_size = o->block_size ?: 1 << 20;
	/* As in xargs. Otherwise an empty line would make `rm -r old/%` remove all of old. */
	o->skips_empty |= o->command.syntax.whole && o->delimiter == '\n';
	prepare_command(o);
}
