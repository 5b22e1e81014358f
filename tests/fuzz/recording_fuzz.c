// SPDX-License-Identifier: MIT
/* Whatever the bytes of a recording, the parts of each account add up to its whole. */
#include "trace/format.h"
#include "trace/model.h"
#include "trace/reader.h"

static void check(const struct account *account)
{
	uint64_t sum = 0;

	for (enum part part = 0; part < NR_PARTS; part++)
		sum += account->parts[part];
	g_assert(sum == account_total(account));
}

static void read_recording(const uint8_t *bytes, size_t size)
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
}

/* Or nothing that the fuzzer changes would get past a checksum. */
static void mend_checksums(uint8_t *at, const uint8_t *end)
{
	while (end - at > 3 && *at == PACKET_TAG) {
		size_t size = at[1] & 0x80 ? (at[1] & 0x7f) | at[2] << 7 : at[1];
		uint32_t checksum;

		at += at[1] & 0x80 ? 3 : 2;
		if (size < CHECKSUM_SIZE || size > end - at)
			return;
		checksum = GUINT32_TO_LE(packet_checksum(at, size));
		at += size;
		memcpy(at - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_autofree uint8_t *mended = g_memdup2(bytes, size);

	read_recording(bytes, size);
	if (mended) {
		mend_checksums(mended, mended + size);
		read_recording(mended, size);
	}
	return 0;
}
