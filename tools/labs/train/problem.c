// SPDX-License-Identifier: MIT
/* Joins what each worker found in its shard into one problem. */
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "common/command.h"
#include "common/text.h"
#include "train.h"

/* About how many vectors of weights a worker holds, with the master's for it. */
#define VECTORS_PER_WORKER 22

#define MAX_CLASSES 4096
/* Beyond this many, classes must have several rows each, or the label is likely a quantity. */
#define FEW_CLASSES 20

/* What all the shards hold together. */
struct totals {
	struct shard_summary summary;
	struct moments *moments; /* by index, with room for the bias after the last */
	size_t used;		 /* indices */
};

static _Noreturn void refuse_label(const struct dataset *dataset, const struct value *label,
				   const char *cause)
{
	struct fault fault = { .line = label->line };

	fault_set(&fault, "the label '%.40s' %s%s", label->text, cause,
		  dataset->schema.width && !*dataset->reader.options->label ?
			  ", or name the right column with --label" :
			  "");
	dataset_refuse(dataset, 0, &fault);
}

static void check_classes(const struct dataset *dataset, const struct values *classes,
			  uint64_t rows)
{
	const struct value *word = NULL, *fraction = NULL;
	size_t count = values_count(classes);
	uint64_t words = 0;

	for (size_t i = count; i--;) {
		const struct value *label = values_at(classes, i);

		if (key_is_word(label->key)) {
			word = label;
			words += label->count;
		} else if (label->key != rint(label->key) || fabs(label->key) > INT_MAX) {
			fraction = label;
		}
	}
	if (count < 2)
		refuse_label(dataset, values_at(classes, 0),
			     "is the only one, and two classes are needed: add rows");
	if (count > MAX_CLASSES || (count > FEW_CLASSES && count * 3 > rows && !fraction))
		refuse_label(
			dataset, values_at(classes, count - 1),
			must_format("makes %zu classes, which is over %s: to fit numbers, give "
				    "--loss squared",
				    count,
				    count > MAX_CLASSES ? "the limit of " G_STRINGIFY(MAX_CLASSES) :
							  "one for every three rows"));
	if (words && words < rows && (words == 1 || words * 10 < rows))
		refuse_label(dataset, word, "is not a number, as the others are: mend it");
	if (fraction && !words)
		refuse_label(dataset, fraction, "is no class: to fit numbers, give --loss squared");
}

static void take_classes(struct dataset *dataset, const struct values *seen, uint64_t rows)
{
	const struct value *lone = NULL;

	check_classes(dataset, seen, rows);
	for (size_t i = 0; i < values_count(seen); i++) {
		const struct value *label = values_at(seen, i);

		values_add_text(&dataset->schema.classes, label->text, 0, 0);
		lone = lone ?: label->count == 1 ? label : NULL;
	}
	progress_clear();
	if (lone && values_count(seen) > 2 && rows > FEW_CLASSES)
		complain("%s: line %" PRIu64 ": no other row has the class '%.40s'; is it a typo?",
			 dataset->name, dataset->reader.lines_before + lone->line, lone->text);
	values_sort(&dataset->schema.classes);
}

/* Shards are taken in the file's order, so the fault that is named is the first. */
static bool join_summaries(struct master *master, struct dataset *dataset, struct profile *profile,
			   struct shard_summary *whole)
{
	uint64_t lines = 0;

	*whole = (struct shard_summary){};
	profile_clear(profile);
	profile_init(profile, dataset->schema.width);
	for (unsigned int i = 0; i < master->job.workers; i++) {
		const struct loaded *loaded = master_value(master, i, NULL);

		if (!loaded->ok && dataset_retry(dataset, &loaded->fault))
			return false;
		if (!loaded->ok)
			dataset_refuse(dataset, lines, &loaded->fault);
		profile_merge(profile, loaded->columns + loaded->nr_columns, lines);
		whole->rows += loaded->summary.rows;
		whole->entries += loaded->summary.entries;
		whole->index_limit = MAX(whole->index_limit, loaded->summary.index_limit);
		lines += loaded->fault.line;
	}
	if (!whole->rows || !whole->entries)
		fail(EXIT_USAGE, "%s: has no %s%s", dataset->name,
		     whole->rows ? "features" : "rows", profile->unlabelled ? " with a label" : "");
	return true;
}

/* Workers that can share memory are one machine, or several if they are too many for a group. */
static void find_machines(struct master *master)
{
	struct job *job = &master->job;
	unsigned int sizes[MAX_WORKERS] = {}, m;
	uint64_t ids[MAX_WORKERS];

	job->machines = 0;
	for (unsigned int i = 0; i < job->workers; i++) {
		ids[job->machines] =
			((const struct loaded *)master_value(master, i, NULL))->machine;
		for (m = 0; ids[m] != ids[job->machines] || sizes[m] == SLUICE_MAX_RANKS; m++)
			;
		job->machine_of[i] = m;
		job->machines += !sizes[m]++;
	}
}

static void join_columns(struct master *master, struct totals *totals)
{
	g_free(totals->moments);
	totals->moments = g_new0(struct moments, totals->summary.index_limit + 1);
	totals->used = 0;
	for (unsigned int i = 0; i < master->job.workers; i++) {
		const struct loaded *loaded = master_value(master, i, NULL);

		for (size_t j = 0; j < loaded->nr_columns; j++) {
			struct moments *total = &totals->moments[loaded->columns[j].index];

			totals->used += !total->squares;
			total->sum += loaded->columns[j].moments.sum;
			total->squares += loaded->columns[j].moments.squares;
		}
	}
}

/* A table of numbers alone is read once. Text and missing values take another pass, or two. */
static void load(struct master *master, struct settings *settings, struct profile *profile,
		 struct totals *totals)
{
	struct dataset *dataset = &settings->training;

	for (;;) {
		master_load(master, &(struct input){ .file = dataset->file, .csv = settings->csv },
			    &dataset->schema);
		master_wait(master);
		meter_enter(READING);
		if (!join_summaries(master, dataset, profile, &totals->summary))
			continue;
		join_columns(master, totals);
		if (settings->csv.classes && !values_count(&dataset->schema.classes))
			take_classes(dataset, &profile->classes, totals->summary.rows);
		if (dataset->schema.complete ||
		    !columns_decide(dataset, profile, totals->moments, totals->summary.rows))
			break;
	}
	dataset->schema.zero_based = totals->moments[0].squares;
}

static void check_size(const struct master *master, const struct dataset *dataset, size_t features)
{
	size_t vectors = weight_vectors(&dataset->schema.classes);
	double memory = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	double needed = (double)features * sizeof(double) * (VECTORS_PER_WORKER + vectors - 1) *
			master->job.workers / master->job.machines;

	if (features * vectors > MAX_FEATURES)
		fail(EXIT_USAGE,
		     "%s: needs %zu weights for its features in use, and the limit is %u",
		     dataset->name, features * vectors, MAX_FEATURES);
	if (needed > memory)
		fail(EXIT_FAILURE, "%zu features need about %s on each machine: use fewer workers",
		     features, format_size(needed).text);
}

static struct preparation *prepare(const struct master *master, const struct settings *settings,
				   struct totals *totals)
{
	size_t index_limit = totals->summary.index_limit, count = 0;
	struct moments *moments = totals->moments;
	/* Renumbering costs a pass, which a few unused weights do not repay. */
	bool keep_unused = totals->used > index_limit / 4 * 3;
	struct problem problem = {
		.loss = settings->loss,
		.l2 = settings->l2 < 0 ? 1.0 / totals->summary.rows : settings->l2,
		.bias = settings->bias,
		.rows = totals->summary.rows,
		.entries = totals->summary.entries,
		.size = (keep_unused ? index_limit : totals->used) + 1,
	};
	struct preparation *preparation;

	check_size(master, &settings->training, problem.size - 1);
	preparation = g_malloc0(preparation_size(problem.size));
	preparation->problem = problem;
	preparation_relocate(preparation);
	for (size_t i = 0; i < index_limit; i++)
		if (moments[i].squares || keep_unused) {
			preparation_indices(preparation)[count] = i;
			moments[count++] = moments[i];
		}
	moments[count] = (struct moments){ problem.bias * problem.rows,
					   problem.bias * problem.rows };
	basis_choose(&preparation->problem.basis, problem.size, moments, problem.rows,
		     losses[problem.loss].curvature, problem.l2);
	return preparation;
}

void problem_define(struct master *master, struct settings *settings, struct run *run)
{
	struct totals totals = {};

	load(master, settings, &run->profile, &totals);
	find_machines(master);
	run->schema = &settings->training.schema;
	run->features = totals.summary.index_limit - !run->schema->zero_based;
	run->preparation = prepare(master, settings, &totals);
	g_free(totals.moments);
}
