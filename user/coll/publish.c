// SPDX-License-Identifier: MIT
/*
 * Between cores that share a cache, data is best left there. Between cores that do not, as on two
 * chiplets, a write past the caches and a read from memory can be three times as fast. Ranks move,
 * and a virtual machine does not know where its cores are, so the writer keeps timing both ways.
 * Readers need not know which it took.
 */
#include "publish.h"

#include <sys/param.h>

#include <sluice.h>

#include "shared/eventcount.h"

#define SAMPLE_BYTES 4096
#define FIRST_SAMPLES 16
#define WRITES_PER_SAMPLE 8

static void time_sample(uint32_t *average, copy_fn *copy, char *to, const char *from)
{
	int64_t start = sluice_now(), took;

	copy(to, from, SAMPLE_BYTES);
	coll_stream_end();
	sluice_fence(); /* pairs with nothing: it waits for the stores */
	took = sluice_now() - start;
	/* An interrupt or a page fault only ever adds time, so a rise is believed slowly. */
	*average = !*average || took < *average ? MIN(took, UINT16_MAX) :
						  (3 * *average + MIN(took, 2 * *average)) / 4;
}

void coll_publish_large(struct publisher *publisher, const struct loops *loops, char *to,
			const char *from, size_t bytes)
{
	bool fits_sample = bytes >= SAMPLE_BYTES;
	unsigned int number = publisher->writes;
	uint32_t *ns = publisher->ns;
	size_t done = 0;

	publisher->writes += fits_sample;
	if (fits_sample && (number < FIRST_SAMPLES || number % WRITES_PER_SAMPLE == 0)) {
		bool past = (number < FIRST_SAMPLES ? number : number / WRITES_PER_SAMPLE) % 2;

		time_sample(&ns[past], past ? loops->stream : loops->copy, to, from);
		done = SAMPLE_BYTES;
	}
	/* In doubt, spare the memory's bandwidth. */
	if (!ns[true] || ns[true] + ns[true] / 8 >= ns[false]) {
		loops->copy(to + done, from + done, bytes - done);
		return;
	}
	loops->stream(to + done, from + done, bytes - done);
	coll_stream_end();
}
