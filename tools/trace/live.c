// SPDX-License-Identifier: MIT
/* Context switches as they happen, then a summary. */
#include <inttypes.h>

#include "common/output.h"
#include "common/table.h"
#include "common/text.h"
#include "session.h"
#include "summary.h"

#define NAME_WIDTH 23

struct live {
	struct session session;
	bool quiet;
	uint64_t start;
	GHashTable *printable; /* names, as they are shown */
};

static const char *const reasons[NR_STATES] = {
	[STATE_RUNNABLE] = "preempted", [STATE_PREEMPTED] = "preempted",
	[STATE_SLEEPING] = "sleep",	[STATE_UNINTERRUPTIBLE] = "uninterruptible",
	[STATE_STOPPED] = "stopped",	[STATE_TRACED] = "debugged",
	[STATE_DEAD] = "exit",		[STATE_ZOMBIE] = "exit",
	[STATE_PARKED] = "parked",	[STATE_IDLE] = "sleep",
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct live *live = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->child_inputs[1] = &live->session;
	else if (key == 'q')
		live->quiet = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp live_argp = {
	.options =
		(const struct argp_option[]){
			{ "quiet", 'q', NULL, 0, "Print only the summary", 0 },
			{},
		},
	.parser = parse_option,
	.args_doc = SESSION_ARGUMENTS,
	.doc = "Print context switches as they happen, and a summary at the end or at Ctrl-C. It "
	       "follows a command with its descendants and tasks, a process, or else the whole "
	       "system.\n\n"
	       "Commands:\n"
	       "  record         write a trace to a file\n"
	       "  report         say where a recording's time went\n"
	       "  misses         rank functions and lines by cache misses\v"
	       "Example:\n"
	       "  sudo sluice trace -- sh -c 'seq 100000 | sort -r | tail -n 1'",
	.children =
		(const struct argp_child[]){
			{ .argp = &session_argp },
			{ .argp = &session_buffer_argp },
			{ .argp = &json_argp },
			{},
		},
};

static const char *why_it_left(const struct context_switch *change)
{
	if (change->from->state == PART_THROTTLED)
		return "throttled";
	return change->from->tid ? reasons[change->state] : "idle";
}

static const char *printable(struct live *live, const char *bytes)
{
	char *text = g_hash_table_lookup(live->printable, bytes);

	if (!text) {
		text = text_printable(bytes);
		g_hash_table_insert(live->printable, g_strdup(bytes), text);
	}
	return text;
}

static void print_thread(struct live *live, const struct thread *thread, int width)
{
	const char *name = printable(live, thread->comm);
	int length = thread->tid ? printf("%s/%u", name, thread->tid) : printf("%s", name);

	if (width)
		printf("%*s", MAX(width - length, 0) + 1, "");
}

static void print_switch(void *context, const struct context_switch *change)
{
	struct live *live = context;
	uint64_t microseconds = (change->time - live->start) / 1000;

	printf("%4" PRIu64 ".%06" PRIu64 " %3u  ", microseconds / 1000000, microseconds % 1000000,
	       change->cpu);
	print_thread(live, change->from, NAME_WIDTH);
	print_thread(live, change->to, NAME_WIDTH);
	printf("%8s  ", change->waited < 0 ? "-" : format_time(change->waited / 1e9).text);
	if (change->waker)
		print_thread(live, change->waker, NAME_WIDTH);
	else
		printf("%-*s ", NAME_WIDTH, "-");
	fputs(why_it_left(change), stdout);
	if (change->site) {
		g_autofree char *site = site_describe(change->site);

		printf(" %s", printable(live, site));
	}
	putchar('\n');
}

static void print_switch_json(void *context, const struct context_switch *change)
{
	json_object *row = must(json_object_new_object());
	struct live *live = context;

	json_object_object_add(row, "time", json_real((change->time - live->start) / 1e9));
	json_object_object_add(row, "cpu", json_object_new_int(change->cpu));
	json_object_object_add(row, "from", thread_json(change->from));
	json_object_object_add(row, "to", thread_json(change->to));
	json_object_object_add(row, "reason", json_text(why_it_left(change)));
	site_add_json(row, change->site);
	json_object_object_add(row, "waited",
			       change->waited < 0 ? NULL : json_real(change->waited / 1e9));
	json_object_object_add(row, "waker", thread_json(change->waker));
	puts(json_object_to_json_string_ext(row, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(row);
}

static int run(int argc, char **argv)
{
	struct live live = { .printable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								free) };
	struct model_hooks hooks = { .context = &live };
	struct session *session = &live.session;
	const struct round *round;
	struct model *model;

	argp_parse(&live_argp, argc, argv, ARGP_IN_ORDER, NULL, &live);
	session_open(session);
	setvbuf(stdout, NULL, _IOFBF, 0);
	if (!live.quiet)
		hooks.switched = output_options.json ? print_switch_json : print_switch;
	if (hooks.switched == print_switch)
		printf("%11s %3s  %-*s %-*s %8s  %-*s %s\n", "TIME", "CPU", NAME_WIDTH, "FROM",
		       NAME_WIDTH, "TO", "WAITED", NAME_WIDTH, "WOKEN BY", "WHY IT LEFT");
	session_start(session);
	live.start = capture_info(session->capture)->start;
	model = model_new(capture_info(session->capture), hooks);
	while ((round = session_next(session))) {
		model_add(model, round);
		fflush(stdout);
	}
	model_finish(model);

	if (hooks.switched == print_switch)
		putchar('\n');
	summary_print(model, &(struct summary_options){});
	model_free(model);
	g_hash_table_unref(live.printable);
	return session_close(session);
}

const struct command live_command = { .run = run };
