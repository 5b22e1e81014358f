// SPDX-License-Identifier: MIT
/* `task ls`. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/output.h"
#include "task.h"

#define WATCH_INTERVAL_US 500000
#define STATES_BELOW(state) ((1U << (state)) - 1)

enum {
	OPTION_STATE = 0x100,
	OPTION_LABEL,
	OPTION_WATCH
};

struct listing {
	unsigned int states; /* a bit for each; 0 for all */
	const char *label;
	size_t last; /* 0 for all */
	bool only_ids;
	bool watch;

	struct sluice_queue_state state;
	struct table *table;
	size_t matches;
	size_t skip;
	uint64_t digest; /* of what a watcher would call a change */
};

static const struct argp_option options[] = {
	{ "state", OPTION_STATE, "STATE,...", 0,
	  "only these: waiting, queued, running, done, failed, cancelled, unfinished, finished",
	  0 },
	{ "label", OPTION_LABEL, "TEXT", 0, "only those whose label contains TEXT", 0 },
	{ "last", 'n', "N", 0, "only the latest N", 0 },
	{ "ids", 'q', NULL, 0, "print only their ids", 0 },
	{ "watch", OPTION_WATCH, NULL, 0, "keep the list up to date, until Ctrl-C", 0 },
	{}
};

static unsigned int parse_states(char *text)
{
	unsigned int states = 0;

	for (const char *word; (word = strsep(&text, ","));)
		if (!strcmp(word, "unfinished"))
			states |= STATES_BELOW(SLUICE_TASK_DONE);
		else if (!strcmp(word, "finished"))
			states |= ~STATES_BELOW(SLUICE_TASK_DONE);
		else
			states |= 1U << option_choice("--state", word, state_names);
	return states;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct listing *listing = state->input;

	if (key == OPTION_STATE)
		listing->states |= parse_states(arg);
	else if (key == OPTION_LABEL)
		listing->label = arg;
	else if (key == 'n')
		listing->last = option_integer("--last", arg, 1, INT_MAX);
	else if (key == 'q')
		listing->only_ids = true;
	else if (key == OPTION_WATCH)
		listing->watch = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.doc = "List your tasks, until they are cleared. In JSON, times are in seconds.\vExamples:\n"
	       "  sluice task ls --state unfinished --watch\n"
	       "  sluice task retry $(sluice task ls --state failed --ids)",
	.children = json_option,
};

/* People see the columns with headings, which come first. */
static const struct column columns[] = {
	{ "id", "ID", COLUMN_NUMBER, 0 },	   { "state", "STATE", COLUMN_TEXT, 0 },
	{ "cpu", "CPU", COLUMN_NUMBER, 0 },	   { "priority", "PRI", COLUMN_NUMBER, 0 },
	{ "waited", "WAITED", COLUMN_TIME, 0 },	   { "ran", "RAN", COLUMN_TIME, 0 },
	{ "result", "RESULT", COLUMN_TEXT, 0 },	   { "label", "TASK", COLUMN_TEXT, 0 },
	{ "kind", NULL, COLUMN_TEXT, 0 },	   { "reason", NULL, COLUMN_TEXT, 0 },
	{ "exit", NULL, COLUMN_NUMBER, 0 },	   { "signal", NULL, COLUMN_NUMBER, 0 },
	{ "dependency", NULL, COLUMN_NUMBER, 0 },  { "attempts", NULL, COLUMN_NUMBER, 0 },
	{ "pid", NULL, COLUMN_NUMBER, 0 },	   { "worker", NULL, COLUMN_NUMBER, 0 },
	{ "submitted", NULL, COLUMN_TIME, 0 },	   { "started", NULL, COLUMN_TIME, 0 },
	{ "ended", NULL, COLUMN_TIME, 0 },	   { "cpu_time", NULL, COLUMN_TIME, 0 },
	{ "peak_memory", NULL, COLUMN_NUMBER, 0 },
};

#define SHOWN_COLUMNS 8

static void cell_if(struct table *table, bool known, int64_t value)
{
	if (known)
		table_integer(table, value);
	else
		table_none(table);
}

static void seconds_if(struct table *table, bool known, int64_t nanoseconds)
{
	table_real(table, known ? (double)nanoseconds / 1e9 : NAN);
}

/* Nobody saw the end of a task that was cut off. */
static void add_shown(struct table *table, const struct sluice_task_entry *entry,
		      const struct sluice_queue_state *state)
{
	const struct sluice_task_result *result = &entry->result;
	bool started = result->started && result->state >= SLUICE_TASK_RUNNING;
	bool has_end = result->ended || result->state < SLUICE_TASK_DONE;
	uint64_t end = result->ended ?: (uint64_t)sluice_now();
	uint64_t start = started ? result->started : end;
	struct phrase why = remark(entry, state);

	table_integer(table, (int64_t)result->id);
	table_text(table, state_names[result->state]);
	cell_if(table, result->cpu >= 0, result->cpu);
	table_integer(table, result->priority);
	seconds_if(table, started || has_end, (int64_t)(start - result->submitted));
	seconds_if(table, started && has_end, (int64_t)(end - start));
	table_text(table, *why.text ? why.text : NULL);
	table_text(table, *entry->label ? entry->label : kind_names[result->kind]);
}

static void add_details(struct table *table, const struct sluice_task_info *info)
{
	const struct sluice_task_result *result = &info->entry.result;
	int64_t times[] = { info->submitted, info->started, info->ended };
	uint64_t other = result->reason == SLUICE_REASON_SKIPPED ? result->value :
								   info->entry.blocker;
	bool exited = result->state == SLUICE_TASK_DONE || result->reason == SLUICE_REASON_EXIT;
	bool rebooted = result->reason == SLUICE_REASON_WORKER && result->code == ESHUTDOWN;

	table_text(table, kind_names[result->kind]);
	table_text(table, rebooted ? "reboot" : reason_names[result->reason]);
	cell_if(table, exited && result->kind == SLUICE_TASK_COMMAND, result->code);
	cell_if(table, result->reason == SLUICE_REASON_SIGNAL, result->code);
	cell_if(table, other, (int64_t)other);
	table_integer(table, result->attempts);
	cell_if(table, result->pid, result->pid);
	cell_if(table, result->worker, result->worker);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		seconds_if(table, times[i], times[i]);
	seconds_if(table, info->peak_memory, info->cpu_time);
	cell_if(table, info->peak_memory, (int64_t)info->peak_memory);
}

json_object *task_json(const struct sluice_task_info *info, const struct sluice_queue_state *state)
{
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	json_object *rows, *row;

	add_shown(table, &info->entry, state);
	add_details(table, info);
	rows = table_json(table);
	row = json_object_get(json_object_array_get_idx(rows, 0));
	json_object_put(rows);
	table_free(table);
	return row;
}

/* One task at a time, as there may be a million. */
static void print_as_json(const struct sluice_task_info *info, const struct listing *listing)
{
	int style = JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	json_object *row = task_json(info, &listing->state);

	printf("%s\n  %s", listing->matches > listing->skip + 1 ? "," : "",
	       json_object_to_json_string_ext(row, style));
	json_object_put(row);
}

static int count_task(const struct sluice_task_info *info, void *arg)
{
	const struct sluice_task_result *result = &info->entry.result;
	struct listing *listing = arg;

	if ((listing->states && !(listing->states & 1U << result->state)) ||
	    (listing->label && !strstr(info->entry.label, listing->label)))
		return 0;
	listing->matches++;
	listing->digest = listing->digest * 1000003 +
			  (result->id << 16 ^ result->attempts << 3 ^ result->state);
	return 1;
}

static int list_task(const struct sluice_task_info *info, void *arg)
{
	struct listing *listing = arg;

	if (!count_task(info, listing) || listing->matches <= listing->skip)
		return 0;
	if (listing->only_ids)
		printf("%llu\n", info->entry.result.id);
	else if (output_options.json)
		print_as_json(info, listing);
	else
		add_shown(listing->table, &info->entry, &listing->state);
	return 0;
}

/* Counts the tasks from ever earlier ids on, until there are enough. Returns that id. */
static uint64_t find_start(sluice_queue *queue, struct listing *listing, size_t wanted)
{
	uint64_t end = listing->state.next_id, first;

	for (uint64_t span = 2 * wanted + 128;; span *= 16) {
		first = wanted && span < end ? end - span : 0;
		listing->matches = 0;
		listing->digest = listing->state.paused;
		visit_tasks(queue, first, UINT64_MAX, 0, count_task, listing);
		if (!first || listing->matches >= wanted)
			break;
	}
	listing->skip = wanted && listing->matches > wanted ? listing->matches - wanted : 0;
	return first;
}

static void print_list(sluice_queue *queue, struct listing *listing, uint64_t first)
{
	bool json = output_options.json && !listing->only_ids;

	listing->matches = 0;
	listing->table = table_new(columns, SHOWN_COLUMNS);
	if (json)
		printf("{ \"tasks\": [");
	visit_tasks(queue, first, UINT64_MAX, 0, list_task, listing);
	if (json)
		printf("\n] }\n");
	table_finish(listing->table, "tasks", false);
}

/* A terminal is redrawn with as many as fit. Anything else gets the list again when it changes. */
static void watch(sluice_queue *queue, struct listing *listing)
{
	for (uint64_t shown = UINT64_MAX; !ferror(stdout); usleep(WATCH_INTERVAL_US)) {
		struct winsize size;
		bool redraw = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && !output_options.json;
		size_t fit = redraw && size.ws_row > 2 ? size.ws_row - 2 : 0;
		uint64_t first;

		listing->state = queue_state(queue);
		first = find_start(queue, listing, listing->last ?: fit);
		if (redraw)
			fputs("\033[H\033[J", stdout);
		else if (listing->digest == shown)
			continue;
		else if (shown != UINT64_MAX)
			putchar('\n');
		shown = listing->digest;
		print_list(queue, listing, first);
		fflush(stdout);
	}
}

static int run_ls(int argc, char **argv)
{
	struct listing listing = {};
	sluice_queue *queue;

	argp_parse(&argp, argc, argv, 0, NULL, &listing);
	queue = open_queue(EXIT_FAILURE);
	listing.state = queue_state(queue);
	if (listing.watch)
		watch(queue, &listing);
	else
		print_list(queue, &listing,
			   listing.last ? find_start(queue, &listing, listing.last) : 0);
	return EXIT_SUCCESS;
}

const struct command task_ls_command = { "ls", "list the tasks", run_ls };
