// SPDX-License-Identifier: MIT
/* From the weights that were fitted to a model's file. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/output.h"
#include "train.h"

static bool is_model(const char *path, FILE *file)
{
	char word[16];

	return fscanf(file, "%15s", word) == 1 && !strcmp(word, "solver_type");
}

const struct output_kind model_kind = { "a model", is_model, .replaced_by_rename = true };

/* The format's labels are integers, so words become their places in the alphabet, from 0. */
static int class_number(const struct values *classes, size_t index)
{
	bool words = key_is_word(values_at(classes, values_count(classes) - 1)->key);

	return words ? (int)index : (int)values_at(classes, index)->key;
}

void model_expand(struct model *model, const struct preparation *preparation,
		  const struct schema *schema, const double *weights)
{
	const struct problem *problem = &preparation->problem;
	const uint32_t *indices = preparation_indices(preparation);
	size_t size = problem->size, vectors = weight_vectors(&schema->classes);

	*model = (struct model){
		.classes = values_count(&schema->classes),
		.vectors = vectors,
		.first_index = !schema->zero_based,
		.features = indices[size - 2] + schema->zero_based,
		.bias = problem->bias ? 1 : -1,
	};
	g_strlcpy(model->solver, losses[problem->loss].liblinear_solver, sizeof(model->solver));
	model->labels = g_new(int, model->classes);
	for (size_t i = 0; i < model->classes; i++)
		model->labels[i] = class_number(&schema->classes,
						class_in_other_order(i, model->classes));
	model->weights = g_new0(double, (model->features + 1UL) * vectors);
	for (size_t i = 0; i < size; i++) {
		uint32_t feature = i == size - 1 ? model->features :
						   indices[i] - model->first_index;

		for (size_t j = 0; feature <= model->features && j < vectors; j++)
			model->weights[feature * vectors + j] = weights[j * size + i];
	}
}

static GString *model_text(const struct run *run)
{
	struct model model;
	GString *text;

	model_expand(&model, run->preparation, run->schema, run->weights);
	text = model_format(&model, run->schema);
	model_clear(&model);
	return text;
}

/* A file is replaced by a rename, so it is whole or as it was. A pipe or a device is written to. */
void model_save(const struct run *run, const char *path)
{
	g_autoptr(GString) text = model_text(run);
	g_autofree char *target = realpath(path, NULL);
	g_autoptr(GError) error = NULL;
	struct stat status;
	bool exists = !stat(path, &status);

	if (exists && !S_ISREG(status.st_mode)) {
		FILE *out = fopen(path, "we");

		if (!out || fputs(text->str, out) < 0 || fclose(out))
			fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
	} else if (!g_file_set_contents_full(target ?: path, text->str, text->len,
					     G_FILE_SET_CONTENTS_CONSISTENT,
					     exists ? status.st_mode & 0777 : 0666, &error)) {
		fail(EXIT_FAILURE, "cannot write %s: %s", path, error->message);
	}
}
