// SPDX-License-Identifier: MIT
#include <glib.h>
#include <stdbool.h>

#include "labs/cache/kernels.h"
#include "generate.h"

#define BASE 0x10000000ull
#define STACKS 0x7f0000000000ull
#define STACK_SIZE (8 << 20)
#define WORD 8

struct emitter {
	struct sink sink;
	size_t count;
	struct access batch[1024];
};

enum {
	I,
	J,
	K,
	LOOPS
};

/* c[i][j] += a[i][k] * b[k][j], with the matrices one after another. */
static const struct operand {
	int row, column;
} operands[] = { { I, K }, { K, J }, { I, J } }, *const product = &operands[2];

static void flush(struct emitter *emitter)
{
	emitter->sink.take(emitter->sink.context, emitter->batch, emitter->count);
	emitter->count = 0;
}

static void emit(struct emitter *emitter, unsigned int core, uint8_t kind, uint64_t address)
{
	emitter->batch[emitter->count++] = (struct access){ address, WORD, kind, core };
	if (emitter->count == G_N_ELEMENTS(emitter->batch))
		flush(emitter);
}

/* Touches the operands that move with the loop @inner or, unless @moving, the one that does not. */
static void touch(struct emitter *emitter, uint64_t n, const size_t *at, int inner, bool moving)
{
	for (size_t i = 0; i < G_N_ELEMENTS(operands); i++) {
		const struct operand *operand = &operands[i];

		if (moving == (operand->row == inner || operand->column == inner))
			emit(emitter, 0, operand == product ? ACCESS_MODIFY : ACCESS_READ,
			     BASE + WORD * ((i * n + at[operand->row]) * n + at[operand->column]));
	}
}

/* As in the real loops, what the inner loop does not move stays in a register. */
static void trace_block(struct emitter *emitter, const char *order, size_t n, const size_t *from,
			size_t side)
{
	int outer = order[0] - 'i', middle = order[1] - 'i', inner = order[2] - 'i';
	size_t at[LOOPS], to[LOOPS];

	for (int loop = 0; loop < LOOPS; loop++)
		to[loop] = MIN(from[loop] + side, n);
	for (at[outer] = from[outer]; at[outer] < to[outer]; at[outer]++) {
		for (at[middle] = from[middle]; at[middle] < to[middle]; at[middle]++) {
			if (inner != K)
				touch(emitter, n, at, inner, false);
			for (at[inner] = from[inner]; at[inner] < to[inner]; at[inner]++)
				touch(emitter, n, at, inner, true);
			if (inner == K)
				touch(emitter, n, at, inner, false);
		}
	}
}

static void trace_matmul(struct emitter *emitter, const char *variant,
			 const struct workload *workload)
{
	bool blocked = g_str_equal(variant, "blocked");
	size_t n = workload->size, side = blocked ? MATMUL_BLOCK : n, from[LOOPS];

	for (from[I] = 0; from[I] < n; from[I] += side)
		for (from[K] = 0; from[K] < n; from[K] += side)
			for (from[J] = 0; from[J] < n; from[J] += side)
				trace_block(emitter, blocked ? "ikj" : variant, n, from, side);
}

/* The cores take turns. A private count is on the core's stack, and is published at the end. */
static void trace_counters(struct emitter *emitter, const char *variant,
			   const struct workload *workload)
{
	uint64_t stride = g_str_equal(variant, "padded") ? MAX(workload->line, WORD) : WORD;
	bool private = g_str_equal(variant, "private");

	for (unsigned int i = 0; i < workload->size; i++)
		for (uint64_t core = 0; core < workload->cores; core++)
			emit(emitter, core, ACCESS_MODIFY,
			     private ? STACKS + core * STACK_SIZE : BASE + core * stride);
	for (uint64_t core = 0; private && core < workload->cores; core++)
		emit(emitter, core, ACCESS_WRITE, BASE + core * stride);
}

const struct generator generators[GENERATORS] = {
	{ "matmul",
	  { "ijk", "ikj", "jik", "jki", "kij", "kji", "blocked" },
	  128,
	  2048,
	  1,
	  trace_matmul },
	{ "false-sharing", { "shared", "padded", "private" }, 10000, 100000000, 2, trace_counters },
};

void generate(const struct generator *generator, const char *variant,
	      const struct workload *workload, struct sink sink)
{
	struct emitter emitter = { .sink = sink };

	generator->run(&emitter, variant, workload);
	flush(&emitter);
}
