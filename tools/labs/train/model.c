// SPDX-License-Identifier: MIT
/* Models, in LIBLINEAR's format. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/output.h"
#include "train.h"

static bool is_model(const char *path, FILE *file)
{
	char word[16];

	return fscanf(file, "%15s", word) == 1 && !strcmp(word, "solver_type");
}

const struct output_kind model_kind = { "a model", is_model, .replaced_by_rename = true };

/* The format's labels are integers, so words become 0 and 1. */
static int class_number(const struct classes *classes, unsigned int which)
{
	return classes->labels[which].name[0] ? (int)which : (int)classes->labels[which].value;
}

static GString *model_text(const struct model *model)
{
	const struct problem *problem = &model->preparation->problem;
	const uint32_t *indices = preparation_indices(model->preparation);
	GString *text = g_string_new(NULL);
	uint32_t next = model->first_index;
	char number[32];

	g_string_append_printf(text, "solver_type %s\nnr_class 2\n",
			       losses[problem->loss].liblinear_solver);
	if (problem->loss == LOSS_LOGISTIC)
		g_string_append_printf(text, "label %d %d\n", class_number(&model->classes, 1),
				       class_number(&model->classes, 0));
	g_string_append_printf(text, "nr_feature %u\nbias %d\nw\n", model->features,
			       problem->bias ? 1 : -1);
	for (size_t i = 0; i < problem->size - 1; i++) {
		if (indices[i] < next)
			continue;
		for (; next < indices[i]; next++)
			g_string_append_len(text, "0\n", 2);
		g_string_append_len(text, number,
				    snprintf(number, sizeof(number), "%.17g\n", model->weights[i]));
		next++;
	}
	if (problem->bias)
		g_string_append_printf(text, "%.17g\n", model->weights[problem->size - 1]);
	return text;
}

/* A file is replaced by a rename, so it is whole or as it was. A pipe or a device is written to. */
void model_write(const struct model *model, const char *path)
{
	g_autoptr(GString) text = model_text(model);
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
