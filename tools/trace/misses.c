// SPDX-License-Identifier: MIT
/* Ranks functions and source lines by their samples of an event. */
#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "common/output.h"
#include "common/plot.h"
#include "common/table.h"
#include "common/text.h"
#include "sampler.h"
#include "session.h"

#define DEFAULT_ROWS 15
#define BUFFER_PAGES 1024

enum {
	OPTION_EVENT = 0x100,
	OPTION_PERIOD,
	OPTION_TOP
};

struct misses {
	struct session session;
	struct counter counter;
	uint64_t period, top;
};

/* A function, or one of its lines. */
struct rank {
	struct rank_key {
		const char *path, *function, *source;
		intptr_t line;
	} key;
	uint64_t samples;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct misses *misses = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &misses->session;
		misses->counter = counter_parse("cache-misses");
		return 0;
	case OPTION_EVENT:
		misses->counter = counter_parse(arg);
		return 0;
	case OPTION_PERIOD:
		misses->period = option_integer("--period", arg, 1, INT64_MAX);
		return 0;
	case OPTION_TOP:
		misses->top = option_integer("--top", arg, 1, INT32_MAX);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp misses_argp = {
	.options =
		(const struct argp_option[]){
			{ "event", OPTION_EVENT, "EVENT", 0,
			  "What to sample (cache-misses); page-faults and cpu-clock need no PMU",
			  0 },
			{ "period", OPTION_PERIOD, "N", 0, "Take one sample in N events", 0 },
			{ "top", OPTION_TOP, "N", 0,
			  "Show N functions and N lines (15; in JSON, all)", 0 },
			{},
		},
	.parser = parse_option,
	.args_doc = SESSION_ARGUMENTS,
	.doc = "Sample cache misses, or another event, and rank the functions and source lines that "
	       "cause them. Lines need a program built with -g.\v"
	       "Example:\n"
	       "  sudo sluice trace misses -- sluice cache matmul",
	.children =
		(const struct argp_child[]){
			{ .argp = &session_argp },
			{ .argp = &json_argp },
			{ .argp = &plot_argp },
			{},
		},
};

static guint hash_rank(gconstpointer data)
{
	const struct rank_key *key = data;

	return (g_direct_hash(key->path) * 31 + g_direct_hash(key->function)) * 31 + key->line;
}

static gboolean same_rank(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct rank_key));
}

static gint higher_rank(gconstpointer a, gconstpointer b)
{
	const struct rank *left = a, *right = b;

	if (left->samples != right->samples)
		return left->samples < right->samples ? 1 : -1;
	if (left->key.function != right->key.function)
		return g_strcmp0(left->key.function, right->key.function);
	return left->key.line - right->key.line;
}

static void add_samples(GHashTable *ranks, struct rank_key key, uint64_t samples)
{
	struct rank *rank = g_hash_table_lookup(ranks, &key);

	if (!rank) {
		rank = g_new0(struct rank, 1);
		rank->key = key;
		g_hash_table_add(ranks, rank);
	}
	rank->samples += samples;
}

static void rank_hits(struct misses *misses, struct sampler *sampler, GHashTable *functions,
		      GHashTable *lines)
{
	GHashTableIter each;
	struct hit *hit;

	g_hash_table_iter_init(&each, sampler->hits);
	while (g_hash_table_iter_next(&each, (gpointer *)&hit, NULL)) {
		struct rank_key key = { .path = hit->place.object ? hit->place.object->path :
								    NULL };
		struct symbol symbol = {};

		if (hit->place.object == sampler->kernel)
			symbol.function = g_intern_string(
				capture_kernel_symbol(misses->session.capture, hit->place.offset));
		else
			symbol = symbols_resolve(sampler->symbols, hit->place, ALL_LINES);
		key.function = symbol.function;
		add_samples(functions, key, hit->samples);
		key.source = symbol.source;
		key.line = symbol.line;
		if (key.source)
			add_samples(lines, key, hit->samples);
	}
}

static struct table *rank_table(GHashTable *ranks, bool by_line, uint64_t limit, uint64_t samples)
{
	static const struct column columns[] = {
		{ "share", "SHARE", COLUMN_PERCENT, 1 },
		{ "samples", "SAMPLES", COLUMN_NUMBER, 0 },
		{ "function", "FUNCTION", COLUMN_TEXT, 0 },
		{ "object", "OBJECT", COLUMN_TEXT, 0 },
	};
	static const struct column line_columns[] = {
		{ "share", "SHARE", COLUMN_PERCENT, 1 },
		{ "samples", "SAMPLES", COLUMN_NUMBER, 0 },
		{ "function", "FUNCTION", COLUMN_TEXT, 0 },
		{ "line", "LINE", COLUMN_NUMBER, 0 },
		{ "file", "FILE", COLUMN_TEXT, 0 },
	};
	struct table *table = by_line ? table_new(line_columns, ARRAY_SIZE(line_columns)) :
					table_new(columns, ARRAY_SIZE(columns));
	g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(ranks), higher_rank);

	for (GList *link = sorted; link && limit--; link = link->next) {
		const struct rank *rank = link->data;

		table_real(table, (double)rank->samples / samples);
		table_integer(table, rank->samples);
		table_text(table, rank->key.function);
		if (by_line)
			table_integer(table, rank->key.line);
		table_text(table, by_line ? rank->key.source : rank->key.path);
	}
	return table;
}

static struct plot *chart_of(const struct misses *misses, GHashTable *functions)
{
	g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(functions), higher_rank);
	struct plot *chart = plot_bars(
		misses->counter.name, (struct plot_axis){ .label = "samples", .unit = PLOT_COUNT });
	uint64_t limit = misses->top ?: DEFAULT_ROWS;

	for (GList *link = sorted; link && limit--; link = link->next) {
		const struct rank *rank = link->data;
		const char *name = rank->key.function ?: rank->key.path;

		plot_bar(chart, "", name ?: "unknown", rank->samples);
	}
	return chart;
}

static void print_ranks(const struct misses *misses, const struct sampler *sampler,
			GHashTable *functions, GHashTable *lines)
{
	uint64_t limit = misses->top ?: output_options.json ? UINT64_MAX : DEFAULT_ROWS;
	struct table *by_function = rank_table(functions, false, limit, sampler->samples);
	struct table *by_line = rank_table(lines, true, limit, sampler->samples);

	if (output_options.json) {
		json_object *document = must(json_object_new_object());

		json_object_object_add(document, "event", json_text(misses->counter.name));
		json_object_object_add(document, "period",
				       json_object_new_uint64(misses->counter.period));
		json_object_object_add(document, "samples",
				       json_object_new_uint64(sampler->samples));
		json_object_object_add(document, "lost", json_object_new_uint64(sampler->lost));
		json_object_object_add(document, "functions", table_json(by_function));
		json_object_object_add(document, "lines", table_json(by_line));
		json_print(document);
	} else if (sampler->samples) {
		printf("%" PRIu64 " samples of %s, one for every %" PRIu64 "\n", sampler->samples,
		       misses->counter.name, misses->counter.period);
		if (counter_meaning(&misses->counter))
			puts(counter_meaning(&misses->counter));
		putchar('\n');
		table_print(by_function);
		if (g_hash_table_size(lines))
			putchar('\n');
		table_print(by_line);
	}
	table_free(by_function);
	table_free(by_line);
}

static void complain_of_gaps(const struct misses *misses, const struct sampler *sampler)
{
	if (!sampler->samples)
		complain("no sample of %s was taken; try a longer run, or a smaller --period",
			 misses->counter.name);
	if (sampler->lost)
		complain("%" PRIu64 " samples were lost; try a larger --period", sampler->lost);
	if (sampler->interrupted)
		complain("the kernel held sampling back for a time, so the shares may be skewed; "
			 "try a larger --period, with no other profiler running");
}

static struct sampler *start_sampling(const struct misses *misses)
{
	const struct capture *capture = misses->session.capture;
	g_autofree int *fds = capture_open_counter(capture, &misses->counter,
						   sampler_attr(&misses->counter));
	struct sampler *sampler = sampler_new();

	for (unsigned int cpu = 0; cpu < capture_info(capture)->nr_cpus; cpu++) {
		int error;

		if (fds[cpu] < 0)
			continue;
		error = ioctl(fds[cpu], PERF_EVENT_IOC_SET_BPF, capture_sample_filter(capture)) ?
				errno :
				sampler_add(sampler, fds[cpu], BUFFER_PAGES);
		if (error)
			die_errno(misses->session.options.failure_status, error,
				  "cannot sample %s on CPU %u", misses->counter.name, cpu);
	}
	return sampler;
}

static void collect(struct sampler *sampler, const struct round *round)
{
	for (guint i = 0; i < round->notes->len; i++) {
		const struct note *note = &g_array_index(round->notes, struct note, i);

		if (note_finds_process(note))
			symbols_expect(sampler->symbols, note->other);
	}
	sampler_drain(sampler);
	sampler_advance(sampler, round->end);
}

static int run(int argc, char **argv)
{
	g_autoptr(GHashTable) functions = g_hash_table_new_full(hash_rank, same_rank, g_free, NULL);
	g_autoptr(GHashTable) lines = g_hash_table_new_full(hash_rank, same_rank, g_free, NULL);
	struct misses misses = { .session.options.sampling = true };
	struct session *session = &misses.session;
	g_autoptr(plot_chart) chart = NULL;
	const struct round *round;
	struct sampler *sampler;
	int status;

	argp_parse(&misses_argp, argc, argv, ARGP_IN_ORDER, NULL, &misses);
	misses.counter.period = misses.period ?: misses.counter.period;
	session_open(session);
	sampler = start_sampling(&misses);
	session_start(session);
	while ((round = session_next(session)))
		collect(sampler, round);

	rank_hits(&misses, sampler, functions, lines);
	print_ranks(&misses, sampler, functions, lines);
	complain_of_gaps(&misses, sampler);
	chart = chart_of(&misses, functions);
	sampler_free(sampler);
	status = session_close(session);
	plot_finish(chart, session->options.failure_status);
	return status;
}

const struct command misses_command = { "misses", "rank functions and lines by cache misses", run };
