// SPDX-License-Identifier: MIT
/* Whatever the bytes of a recording, the parts of each account add up to its whole. */
#include "trace/model.h"
#include "trace/reader.h"

static void check(const struct account *account)
{
	uint64_t sum = 0;

	for (enum part part = 0; part < NR_PARTS; part++)
		sum += account->parts[part];
	g_assert(sum == account_total(account));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	FILE *file = fmemopen((void *)bytes, size, "r");
	const char *problem;
	struct reader *reader = file ? reader_new(file, &problem) : NULL;

	if (reader) {
		struct model *model = model_new(reader_info(reader), (struct model_hooks){});
		const struct round *round;

		while ((round = reader_next(reader)))
			model_add(model, round);
		model_finish(model);
		for (guint i = 0; i < model->threads->len; i++)
			check(&((struct thread *)model->threads->pdata[i])->account);
		for (guint i = 0; i < model->tasks->len; i++)
			check(&((struct task *)model->tasks->pdata[i])->account);
		model_free(model);
		reader_free(reader);
	}
	if (file)
		fclose(file);
	return 0;
}
