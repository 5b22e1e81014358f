// SPDX-License-Identifier: MIT
/* Whatever the bytes, a model that loads can predict, and loads again once it has been saved. */
#include "labs/train/model.h"

static GString *load_and_save(const void *bytes, size_t size)
{
	FILE *file = fmemopen((void *)bytes, size, "r");
	struct schema schema = {};
	struct model model = {};
	GString *text = NULL;
	struct fault fault;

	if (model_read(&model, &schema, file, &fault)) {
		g_autofree double *margins = g_new(double, model.vectors);
		struct entry entries[] = { { 0, 1 }, { model.features, 1 }, { MAX_INDEX, 1 } };

		model_margins(&model, &(struct row){ .entries = entries, .count = 3 }, margins);
		g_assert(model_choose(margins, model.vectors) < MAX(model.classes, 2));
		text = model_format(&model, &schema);
	}
	model_clear(&model);
	schema_clear(&schema);
	fclose(file);
	return text;
}

static void check(const void *bytes, size_t size)
{
	g_autoptr(GString) saved = load_and_save(bytes, size);
	g_autoptr(GString) again = saved ? load_and_save(saved->str, saved->len) : NULL;

	g_assert(!saved || again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* From nothing, a fuzzer would take long to get as far as the schema. */
	static const char *const starts[] = {
		"",
		"solver_type L2R_LR nr_class 2 ",
		("solver_type L2R_L2LOSS_SVR nr_feature 1 w 1 #sluice "
		 "{\"version\":1,\"classes\":[],\"columns\":[{\"name\":\"\",\"kind\":\"text\",\"values\":"),
	};

	for (size_t i = 0; size && i < G_N_ELEMENTS(starts); i++) {
		g_autoptr(GString) text = g_string_new(starts[i]);

		g_string_append_len(text, (const char *)bytes, size);
		check(text->str, text->len);
	}
	return 0;
}
