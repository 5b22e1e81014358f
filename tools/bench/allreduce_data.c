// SPDX-License-Identifier: MIT
/* Inputs and their expected results. They are small whole numbers, worked out without sluice. */
#include <string.h>
#include <sys/param.h>

#include "allreduce.h"

/* The pattern repeats after a prime number of elements, so a misplaced piece shows. */
#define PERIOD 1021
/* The narrowest type, bf16, holds every whole number up to this. */
#define EXACT 256

static uint32_t mix(uint32_t x)
{
	x = (x ^ x >> 15) * 0x9e3779b1;
	return x ^ x >> 13;
}

static uint64_t input(unsigned int ranks, enum sluice_op op, unsigned int rank, uint32_t position)
{
	uint32_t noise = mix(position);

	/* Two ranks give a factor above 1, and the others must not change it. */
	if (op == SLUICE_PROD)
		return (rank == noise % ranks ? 3 : 1) * (rank == (noise >> 16) % ranks ? 2 : 1);
	return mix(noise + rank) % (op == SLUICE_SUM ? MAX(EXACT / ranks, 2) : EXACT / 2);
}

static uint64_t result(unsigned int ranks, enum sluice_op op, uint32_t position)
{
	uint64_t a = input(ranks, op, 0, position);

	for (unsigned int rank = 1; rank < ranks; rank++) {
		uint64_t b = input(ranks, op, rank, position);
		uint64_t by_op[] = { a + b, a * b, MIN(a, b), MAX(a, b), a & b, a | b, a ^ b };

		a = by_op[op];
	}
	return a;
}

/* The bits of @value in @type. */
static uint64_t encode(enum sluice_type type, uint64_t value)
{
	static const struct {
		unsigned int bias, fraction;
	} floats[SLUICE_NR_TYPES] = {
		[SLUICE_F16] = { 15, 10 },
		[SLUICE_BF16] = { 127, 7 },
		[SLUICE_F32] = { 127, 23 },
		[SLUICE_F64] = { 1023, 52 },
	};
	unsigned int fraction = floats[type].fraction;
	uint64_t exponent;

	if (!fraction || !value)
		return value;
	exponent = 63 - __builtin_clzll(value);
	return ((floats[type].bias + exponent - 1) << fraction) + (value << fraction >> exponent);
}

void job_fill(const struct world *world, const struct job *job, unsigned int salt)
{
	size_t size = sluice_type_size(job->type);
	char *send = job->send;

	for (size_t i = 0; i < MIN(job->count, PERIOD); i++) {
		uint64_t bits = encode(
			job->type, input(world->ranks, job->op, world->rank, salt * PERIOD + i));

		memcpy(send + i * size, &bits, size);
	}
	for (size_t i = PERIOD; i < job->count; i += PERIOD)
		memcpy(send + i * size, send, MIN(job->count - i, PERIOD) * size);
}

size_t job_count_wrong(const struct world *world, const struct job *job, unsigned int salt)
{
	size_t size = sluice_type_size(job->type), wrong = 0;
	char expected[PERIOD * sizeof(uint64_t)];

	for (size_t i = 0; i < MIN(job->count, PERIOD); i++) {
		uint64_t bits = encode(job->type, result(world->ranks, job->op, salt * PERIOD + i));

		memcpy(expected + i * size, &bits, size);
	}
	for (size_t i = 0; i < job->count; i += PERIOD) {
		const char *got = (char *)job->recv + i * size;
		size_t bytes = MIN(job->count - i, PERIOD) * size;

		if (!memcmp(got, expected, bytes))
			continue;
		for (size_t at = 0; at < bytes; at += size)
			wrong += memcmp(got + at, expected + at, size) != 0;
	}
	return wrong;
}
