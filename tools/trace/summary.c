// SPDX-License-Identifier: MIT
#include "summary.h"

#include <inttypes.h>
#include <math.h>

#include "call_sites.h"
#include "common/command.h"
#include "common/output.h"
#include "common/table.h"
#include "common/text.h"
#include "groups.h"

/* In tables, each account shows this many of its causes, if they have this share of its time. */
#define CAUSES_SHOWN 3
#define LEAST_SHARE 0.02
#define UNSEEN_SHARE 0.005 /* would read as 0% */
#define LABELS_SHOWN 20
#define BAR_WIDTH 40

#define MAX_COLUMNS (6 + NR_PARTS + 3 + TRACE_MAX_COUNTERS)

struct summary {
	const struct model *model;
	const struct summary_options *options;
	struct selection selection;
	json_object *document; /* NULL if it prints tables */
};

static const struct column task_columns[] = {
	{ "id", "TASK", COLUMN_NUMBER, 0 },	{ "label", "LABEL", COLUMN_TEXT, 0 },
	{ "state", "STATE", COLUMN_TEXT, 0 },	{ "queue", NULL, COLUMN_NUMBER, 0 },
	{ "attempts", NULL, COLUMN_NUMBER, 0 }, { "submitted", NULL, COLUMN_TIME, 0 },
};

static const struct column thread_columns[] = {
	{ "tid", "TID", COLUMN_NUMBER, 0 },	  { "comm", "THREAD", COLUMN_TEXT, 0 },
	{ "pid", NULL, COLUMN_NUMBER, 0 },	  { "task", NULL, COLUMN_NUMBER, 0 },
	{ "longest_wait", NULL, COLUMN_TIME, 0 },
};

static const char *const part_headings[NR_PARTS] = {
	"RUNNING", "DEPENDENCIES", "QUEUED", "PREEMPTED", "THROTTLED", "BLOCKED", "UNKNOWN",
};

void complain_of_losses(const struct totals *totals, const struct trace_info *info)
{
	if (totals->lost)
		complain("%" PRIu64 " of %" PRIu64 " events were lost, and the time around them "
			 "counts as unknown; trace again with a larger --buffer",
			 totals->lost, totals->produced);
	if (totals->lost_stacks)
		complain("%" PRIu64 " stacks were lost; trace again with a larger --min-stall",
			 totals->lost_stacks);
	for (unsigned int i = 0; i < info->nr_counters; i++)
		if (totals->failed_counters >> i & 1)
			complain("%s has no count: a CPU came online, the PMU was full (try fewer "
				 "--counters), or a hypervisor only pretends to count it",
				 info->counters[i]);
}

static bool has_column(const struct model *model, enum part part, bool is_task)
{
	if (part == PART_UNKNOWN)
		return model->cpus_losing || model->loss_end;
	if (part != PART_THROTTLED)
		return is_task || part != PART_DEPENDENCIES;
	for (guint i = 0; i < model->threads->len; i++)
		if (((struct thread *)model->threads->pdata[i])->account.parts[part])
			return true;
	return false;
}

/* Fills @columns with the @count leading ones, then those of an account. */
static struct table *account_table(const struct summary *summary, struct column *columns,
				   const struct column *leading, size_t count)
{
	const struct model *model = summary->model;
	bool is_task = leading == task_columns;

	memcpy(columns, leading, count * sizeof(*columns));
	columns[count++] = (struct column){ "total", "TOTAL", COLUMN_TIME, 0 };
	for (enum part part = 0; part < NR_PARTS; part++) {
		bool shown = has_column(model, part, is_task);

		columns[count++] = (struct column){ part_names[part],
						    shown ? part_headings[part] : NULL, COLUMN_TIME,
						    0 };
	}
	columns[count++] = (struct column){ "voluntary", is_task ? NULL : "VOL", COLUMN_NUMBER, 0 };
	columns[count++] = (struct column){ "involuntary", is_task ? NULL : "INVOL", COLUMN_NUMBER,
					    0 };
	for (unsigned int i = 0; i < model->info->nr_counters; i++) {
		g_autofree char *heading = text_printable(model->info->counters[i]);

		columns[count++] = (struct column){ model->info->counters[i],
						    g_intern_string(heading), COLUMN_NUMBER, 0 };
	}
	return table_new(columns, count);
}

static void add_account(const struct model *model, struct table *table,
			const struct account *account)
{
	table_real(table, account_total(account) / 1e9);
	for (enum part part = 0; part < NR_PARTS; part++)
		table_real(table, account->parts[part] / 1e9);
	table_integer(table, account->voluntary);
	table_integer(table, account->involuntary);
	for (unsigned int i = 0; i < model->info->nr_counters; i++) {
		if (model->totals.failed_counters >> i & 1)
			table_none(table);
		else
			table_integer(table, account->counts[i]);
	}
}

static const struct site *cgroup_of(const struct thread *thread)
{
	return thread && thread->program ? thread->program->cgroup : NULL;
}

/* @owner is the account's thread, or one of them. */
static void add_causes_json(struct table *table, size_t row, const struct account *account,
			    const struct thread *owner)
{
	g_autoptr(GArray) groups = cause_groups(account, cgroup_of(owner));
	g_autoptr(GPtrArray) causes = causes_sorted(account);
	json_object *list = must(json_object_new_array_ext(causes->len ?: 1));
	json_object *sums = must(json_object_new_array_ext(groups->len ?: 1));
	json_object *rows = table_json(table);

	for (guint i = 0; i < causes->len; i++)
		json_object_array_add(list, cause_json(causes->pdata[i]));
	for (guint i = 0; i < groups->len; i++)
		json_object_array_add(sums,
				      group_json(&g_array_index(groups, struct cause_group, i)));
	json_object_object_add(json_object_array_get_idx(rows, row), "causes", list);
	json_object_object_add(json_object_array_get_idx(rows, row), "groups", sums);
	json_object_put(rows);
}

static void print_share(const struct account *account, uint64_t time)
{
	printf("  %3.0f%% %9s  ", 100.0 * time / account_total(account),
	       format_time(time / 1e9).text);
}

static void print_causes(const char *title, const struct account *account,
			 const struct thread *owner, bool all)
{
	g_autoptr(GArray) groups = cause_groups(account, cgroup_of(owner));
	g_autofree char *heading = text_printable(title);
	uint64_t least = all ? 0 : LEAST_SHARE * account_total(account), rest = 0;
	unsigned int hidden = 0;

	if (!groups->len || account_total(account) - account->parts[PART_RUNNING] < least)
		return;
	printf("\n%s\n", heading);
	for (guint i = 0; i < groups->len; i++) {
		const struct cause_group *group = &g_array_index(groups, struct cause_group, i);
		g_autofree char *raw = NULL, *words = NULL;

		if (!all && (i >= CAUSES_SHOWN || group->sum.time < least)) {
			rest += group->sum.time;
			hidden++;
			continue;
		}
		raw = group_describe(group);
		words = text_printable(raw);
		print_share(account, group->sum.time);
		fputs(words, stdout);
		printf(group->sum.count > 1 ? " (%" PRIu64 " times)\n" : "\n", group->sum.count);
	}
	if (rest > UNSEEN_SHARE * account_total(account)) {
		print_share(account, rest);
		printf("%u smaller cause%s\n", hidden, hidden > 1 ? "s" : "");
	}
}

/* Adds @table to the JSON, or prints it; then frees it. */
static void finish_table(const struct summary *summary, struct table *table, const char *key,
			 size_t shown, size_t all)
{
	if (summary->document) {
		json_object_object_add(summary->document, key, table_json(table));
	} else if (shown) {
		putchar('\n');
		table_print(table);
		if (shown < all)
			printf("and %zu more %s\n", all - shown, key);
	}
	table_free(table);
}

static const char *task_state(const struct task *task)
{
	static const enum sluice_task_state unfinished[] = {
		[PHASE_WAITING] = SLUICE_TASK_WAITING,
		[PHASE_QUEUED] = SLUICE_TASK_QUEUED,
		[PHASE_STARTED] = SLUICE_TASK_RUNNING,
	};

	return task_state_name(task->phase == PHASE_ENDED ? task->final_state :
							    unfinished[task->phase]);
}

static void show_tasks(const struct summary *summary)
{
	GPtrArray *tasks = summary->selection.tasks;
	struct column columns[MAX_COLUMNS];
	struct table *table = account_table(summary, columns, task_columns,
					    ARRAY_SIZE(task_columns));

	for (guint i = 0; i < tasks->len; i++) {
		const struct task *task = tasks->pdata[i];

		table_integer(table, task->key.id);
		table_text(table, task->label);
		table_text(table, task_state(task));
		table_integer(table, task->key.queue);
		table_integer(table, task->attempts);
		table_real(table, (task->account.start - summary->model->info->start) / 1e9);
		add_account(summary->model, table, &task->account);
		if (summary->document)
			add_causes_json(table, i, &task->account, task->starter);
	}
	finish_table(summary, table, "tasks", tasks->len, summary->selection.all_tasks);
	for (guint i = 0; !summary->document && i < tasks->len; i++) {
		const struct task *task = tasks->pdata[i];
		g_autofree char *title = task_describe(task);

		print_causes(title, &task->account, task->starter, summary->options->one_task);
	}
}

static void show_threads(const struct summary *summary)
{
	GPtrArray *threads = summary->selection.threads;
	struct column columns[MAX_COLUMNS];
	struct table *table = account_table(summary, columns, thread_columns,
					    ARRAY_SIZE(thread_columns));

	for (guint i = 0; i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];

		table_integer(table, thread->tid);
		table_text(table, thread->comm);
		table_integer(table, thread->pid);
		if (thread->command)
			table_integer(table, thread->command->key.id);
		else
			table_none(table);
		table_real(table, thread->longest_wait / 1e9);
		add_account(summary->model, table, &thread->account);
		if (summary->document)
			add_causes_json(table, i, &thread->account, thread);
	}
	finish_table(summary, table, "threads", threads->len, summary->selection.all_threads);
	for (guint i = 0; !summary->document && i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];
		g_autofree char *title = thread_describe(thread);

		print_causes(title, &thread->account, thread, false);
	}
}

/* The ended tasks that share a label. */
struct label {
	const char *name;
	GArray *times;
	uint64_t sum;
};

static void free_label(gpointer data)
{
	struct label *label = data;

	g_array_unref(label->times);
	g_free(label);
}

static gint costlier_label(gconstpointer a, gconstpointer b)
{
	uint64_t left = (*(struct label **)a)->sum, right = (*(struct label **)b)->sum;

	return (left < right) - (left > right);
}

static gint shorter_time(gconstpointer a, gconstpointer b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static GPtrArray *group_by_label(const struct model *model)
{
	GPtrArray *labels = g_ptr_array_new_with_free_func(free_label);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < model->tasks->len; i++) {
		const struct task *task = model->tasks->pdata[i];
		uint64_t time = task->whole_time;
		struct label *label = g_hash_table_lookup(by_name, task->label);

		if (task->phase != PHASE_ENDED || !task->seen)
			continue;
		if (!label) {
			label = g_new(struct label, 1);
			*label = (struct label){ task->label,
						 g_array_new(false, false, sizeof(time)), 0 };
			g_hash_table_insert(by_name, (gpointer)task->label, label);
			g_ptr_array_add(labels, label);
		}
		g_array_append_val(label->times, time);
		label->sum += time;
	}
	g_ptr_array_sort(labels, costlier_label);
	return labels;
}

static void show_labels(const struct summary *summary)
{
	static const struct column columns[] = {
		{ "label", "LABEL", COLUMN_TEXT, 0 }, { "tasks", "TASKS", COLUMN_NUMBER, 0 },
		{ "p50", "P50", COLUMN_TIME, 0 },     { "p90", "P90", COLUMN_TIME, 0 },
		{ "p99", "P99", COLUMN_TIME, 0 },     { "max", "MAX", COLUMN_TIME, 0 },
	};
	static const uint64_t percentiles[] = { 50, 90, 99, 100 };
	GPtrArray *labels = group_by_label(summary->model);
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	size_t shown = summary->document ? labels->len : MIN(labels->len, LABELS_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		const struct label *label = labels->pdata[i];

		g_array_sort(label->times, shorter_time);
		table_text(table, label->name);
		table_integer(table, label->times->len);
		for (size_t p = 0; p < ARRAY_SIZE(percentiles); p++) {
			size_t nearest_rank = (percentiles[p] * label->times->len + 99) / 100;

			table_real(table,
				   g_array_index(label->times, uint64_t, nearest_rank - 1) / 1e9);
		}
	}
	finish_table(summary, table, "labels", shown, labels->len);
	g_ptr_array_unref(labels);
}

static void show_latencies(const struct summary *summary)
{
	const struct column columns[] = {
		{ "below", "RUN-QUEUE WAIT UNDER", COLUMN_TIME, 0 },
		{ "count", "COUNT", COLUMN_NUMBER, 0 },
		{ "bar", "", COLUMN_TEXT, 0 },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns) - (summary->document != NULL));
	const uint64_t *counts = summary->model->latencies;
	size_t first = 0, end = 0;
	uint64_t most = 0;

	for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
		first = most ? first : i;
		end = counts[i] ? i + 1 : end;
		most = MAX(most, counts[i]);
	}
	for (size_t i = first; i < end; i++) {
		g_autofree char *bar = g_strnfill(ceil((double)BAR_WIDTH * counts[i] / most), '#');

		table_real(table, ldexp(1e-6, i));
		table_integer(table, counts[i]);
		if (!summary->document)
			table_text(table, bar);
	}
	finish_table(summary, table, "run_queue_latency", end, end);
}

static void show_totals(const struct summary *summary)
{
	const struct model *model = summary->model;
	double duration = within_window(model, model->info->start, model->now) / 1e9;
	json_object *document = summary->document;

	if (!document) {
		printf("%" PRIu64 " context switches in %s; %" PRIu64 " events lost\n",
		       model->switches, format_time(duration).text, model->totals.lost);
		return;
	}
	json_object_object_add(document, "duration", json_real(duration));
	json_object_object_add(document, "switches", json_object_new_uint64(model->switches));
	json_object_object_add(document, "produced",
			       json_object_new_uint64(model->totals.produced));
	json_object_object_add(document, "received", json_object_new_uint64(model->received));
	json_object_object_add(document, "lost", json_object_new_uint64(model->totals.lost));
	json_object_object_add(document, "complete",
			       json_object_new_boolean(!summary->options->incomplete));
}

void summary_print(const struct model *model, const struct summary_options *options)
{
	struct summary summary = {
		.model = model,
		.options = options,
		.selection = selection_new(model, options),
		.document = output_options.json ? must(json_object_new_object()) : NULL,
	};

	show_totals(&summary);
	stalls_show(model, options, summary.document);
	show_tasks(&summary);
	if (!options->one_task)
		show_labels(&summary);
	show_threads(&summary);
	if (!options->one_task)
		show_latencies(&summary);
	if (summary.document)
		json_print(summary.document);
	complain_of_losses(&model->totals, model->info);
	selection_free(&summary.selection);
}
