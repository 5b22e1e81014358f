// SPDX-License-Identifier: MIT
/* Joins what each worker found in its shard into one problem. */
#include <math.h>
#include <unistd.h>

#include "common/command.h"
#include "common/text.h"
#include "train.h"

/* About how many vectors of weights a worker holds, with the master's for it. */
#define VECTORS_PER_WORKER 22

static _Noreturn void refuse_label(const struct settings *settings, const struct classes *classes,
				   unsigned int which, const char *cause)
{
	struct fault fault = { .line = classes->lines[which] };
	char room[LABEL_NAME_SIZE];

	fault_set(&fault, "the label '%s' %s", label_text(&classes->labels[which], room), cause);
	dataset_refuse(&settings->training, 0, &fault);
}

static void check_two_classes(const struct settings *settings, const struct classes *classes)
{
	const struct label *labels = classes->labels;
	char rooms[2][LABEL_NAME_SIZE];

	if (classes->count > 2)
		refuse_label(settings, classes, 2,
			     must_format("is a third class, after '%s' and '%s'; to fit numbers, "
					 "give --loss squared%s",
					 label_text(&labels[0], rooms[0]),
					 label_text(&labels[1], rooms[1]),
					 settings->training.reader.csv.label_guessed ?
						 ", or name the right column with --label" :
						 ""));
	if (classes->count < 2)
		refuse_label(settings, classes, 0, "is the only one, and two classes are needed");
	for (unsigned int i = 0; i < 2; i++) {
		if (labels[i].name[0] && !labels[!i].name[0])
			refuse_label(settings, classes, i,
				     "is not a number, as the other class is");
		if (!labels[i].name[0] &&
		    (labels[i].value != rint(labels[i].value) || fabs(labels[i].value) > INT_MAX))
			refuse_label(settings, classes, i,
				     "is no class: to fit numbers, give --loss squared");
	}
}

/* The higher number is the positive class, or the later word: "yes", "spam". */
static void order_classes(struct classes *classes)
{
	struct label first = classes->labels[0], second = classes->labels[1];

	if (first.name[0] ? g_ascii_strcasecmp(first.name, second.name) > 0 :
			    first.value > second.value) {
		classes->labels[0] = second;
		classes->labels[1] = first;
	}
}

/* Shards are taken in the file's order, so the fault that is named is the first. */
static struct shard_summary join_summaries(struct master *master, const struct settings *settings)
{
	struct shard_summary whole = {};
	uint64_t lines = 0;

	for (unsigned int i = 0; i < master->job.workers; i++) {
		const struct loaded *loaded = master_value(master, i, NULL);
		const struct shard_summary *part = &loaded->summary;

		if (!loaded->ok)
			dataset_refuse(&settings->training, lines, &loaded->fault);
		for (unsigned int j = 0; j < part->classes.count; j++)
			classes_note(&whole.classes, &part->classes.labels[j],
				     lines + part->classes.lines[j]);
		whole.rows += part->rows;
		whole.entries += part->entries;
		whole.index_limit = MAX(whole.index_limit, part->index_limit);
		lines += loaded->fault.line;
	}
	if (!whole.rows || !whole.entries)
		fail(EXIT_USAGE, "%s: has no %s", settings->training.name,
		     whole.rows ? "features" : "rows");
	return whole;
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

/* The array has room for the bias at its end. */
static struct moments *join_columns(struct master *master, size_t index_limit, size_t *used)
{
	struct moments *moments = g_new0(struct moments, index_limit + 1);

	*used = 0;
	for (unsigned int i = 0; i < master->job.workers; i++) {
		size_t size;
		const struct loaded *loaded = master_value(master, i, &size);
		size_t count = (size - sizeof(*loaded)) / sizeof(loaded->columns[0]);

		for (size_t j = 0; j < count; j++) {
			struct moments *total = &moments[loaded->columns[j].index];

			*used += !total->squares;
			total->sum += loaded->columns[j].moments.sum;
			total->squares += loaded->columns[j].moments.squares;
		}
	}
	return moments;
}

static void check_size(const struct master *master, const struct settings *settings,
		       size_t features)
{
	double memory = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	double needed = (double)features * sizeof(double) * VECTORS_PER_WORKER *
			master->job.workers / master->job.machines;

	if (features > MAX_FEATURES)
		fail(EXIT_USAGE, "%s: has over %u features in use, which is the limit",
		     settings->training.name, MAX_FEATURES);
	if (needed > memory)
		fail(EXIT_FAILURE, "%zu features need about %s on each machine: use fewer workers",
		     features, format_size(needed).text);
}

static void choose_features(struct master *master, const struct settings *settings,
			    struct problem problem, size_t index_limit, struct model *model)
{
	size_t used, count = 0;
	g_autofree struct moments *moments = join_columns(master, index_limit, &used);
	/* Renumbering costs a pass, which a few unused weights do not repay. */
	bool keep_unused = used > index_limit / 4 * 3;
	struct preparation *preparation;

	problem.size = (keep_unused ? index_limit : used) + 1;
	check_size(master, settings, problem.size - 1);
	preparation = g_malloc0(preparation_size(problem.size));
	preparation->problem = problem;
	preparation_relocate(preparation);
	model->preparation = preparation;
	model->first_index = !moments[0].squares;
	model->features = index_limit - model->first_index;

	for (size_t i = 0; i < index_limit; i++)
		if (moments[i].squares || keep_unused) {
			preparation_indices(preparation)[count] = i;
			moments[count++] = moments[i];
		}
	moments[count] = (struct moments){ problem.bias * problem.rows,
					   problem.bias * problem.rows };
	basis_choose(&preparation->problem.basis, problem.size, moments, problem.rows,
		     losses[problem.loss].curvature, problem.l2);
}

void problem_define(struct master *master, const struct settings *settings, struct model *model)
{
	struct shard_summary whole = join_summaries(master, settings);

	if (settings->loss == LOSS_LOGISTIC) {
		check_two_classes(settings, &whole.classes);
		order_classes(&whole.classes);
	}
	model->classes = whole.classes;
	find_machines(master);
	choose_features(master, settings,
			(struct problem){
				.loss = settings->loss,
				.l2 = settings->l2 < 0 ? 1.0 / whole.rows : settings->l2,
				.bias = settings->bias,
				.positive = whole.classes.labels[1].value,
				.rows = whole.rows,
				.entries = whole.entries,
			},
			whole.index_limit, model);
}
