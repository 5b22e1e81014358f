// SPDX-License-Identifier: MIT
/* The reduction loops against plain arithmetic. The plan runs this with each $SLUICE_ISA. */
#include <errno.h>
#include <math.h>
#include <sluice.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "kselftest_harness.h"

#define MOST 200
#define GUARD 0x5a

static const struct format {
	int exponent, fraction;
} formats[SLUICE_NR_TYPES] = {
	[SLUICE_F16] = { 5, 10 },
	[SLUICE_BF16] = { 8, 7 },
	[SLUICE_F32] = { 8, 23 },
	[SLUICE_F64] = { 11, 52 },
};

static uint64_t infinity(struct format f)
{
	return ((1ULL << f.exponent) - 1) << f.fraction;
}

static uint64_t sign_bit(struct format f)
{
	return 1ULL << (f.exponent + f.fraction);
}

static int least_exponent(struct format f)
{
	return 2 - (1 << (f.exponent - 1)) - f.fraction;
}

static double decode(struct format f, uint64_t bits)
{
	uint64_t magnitude = bits & (sign_bit(f) - 1), one = 1ULL << f.fraction;
	int exponent = magnitude >> f.fraction;
	double value = ldexp(magnitude % one + (exponent ? one : 0),
			     least_exponent(f) + (exponent ? exponent - 1 : 0));

	if (magnitude >= infinity(f))
		value = magnitude > infinity(f) ? NAN : INFINITY;
	return bits & sign_bit(f) ? -value : value;
}

/* To the nearest value of the format, ties to even. */
static double round_to(struct format f, double value)
{
	int unit;

	if (!isfinite(value) || value == 0)
		return value;
	unit = fmax(ilogb(value) - f.fraction, least_exponent(f));
	value = ldexp(nearbyint(ldexp(value, -unit)), unit);
	return fabs(value) > decode(f, infinity(f) - 1) ? copysign(INFINITY, value) : value;
}

static bool right_float(struct format f, enum sluice_op op, uint64_t a, uint64_t b, uint64_t got)
{
	double x = decode(f, a), y = decode(f, b), z = decode(f, got), exact;
	bool a_less = x < y || (x == y && signbit(x));
	bool picks = op == SLUICE_MIN || op == SLUICE_MAX;

	if (picks && (isnan(x) || isnan(y)))
		return got == (infinity(f) | 1ULL << (f.fraction - 1));
	if (picks)
		return got == (a_less == (op == SLUICE_MIN) ? a : b);
	exact = round_to(f, op == SLUICE_PROD ? x * y : x + y);
	if (op == SLUICE_AVG)
		exact = round_to(f, exact / 2);
	return isnan(exact) ? isnan(z) : z == exact && !signbit(z) == !signbit(exact);
}

static bool right(enum sluice_type type, enum sluice_op op, uint64_t a, uint64_t b, uint64_t got)
{
	unsigned int unused = 64 - 8 * sluice_type_size(type);
	bool is_signed = type % 2 == SLUICE_I8;
	bool a_less = is_signed ? (int64_t)(a << unused) < (int64_t)(b << unused) : a < b;
	uint64_t sum = (a + b) << unused;
	uint64_t half = is_signed ? (uint64_t)(((int64_t)sum >> unused) / 2) : sum >> unused >> 1;
	uint64_t results[] = { a + b, a * b,  a_less ? a : b, a_less ? b : a, a & b, a | b,
			       a ^ b, a && b, a || b,	      !a != !b,	      half };

	if (formats[type].exponent)
		return right_float(formats[type], op, a, b, got);
	return got << unused == results[op] << unused;
}

static uint64_t element(const char *vector, size_t i, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, vector + i * size, size);
	return value;
}

/* Half are zeros, infinities, NaNs and their neighbours, or the extremes of integers. */
static void draw(char *vector, size_t count, enum sluice_type type)
{
	size_t size = sluice_type_size(type);
	uint64_t edges[] = { 0, infinity(formats[type]), 1ULL << formats[type].fraction };

	for (size_t i = 0; i < count; i++) {
		uint64_t value = (uint64_t)mrand48() << 32 ^ mrand48();

		if (lrand48() % 2)
			value = (edges[lrand48() % 3] + lrand48() % 3 - 1) ^
				(uint64_t)(lrand48() % 2) << (8 * size - 1);
		memcpy(vector + i * size, &value, size);
	}
}

static bool loop_is_right(enum sluice_type type, enum sluice_op op, size_t count, size_t skew)
{
	char a[8 * MOST + 8], b[8 * MOST + 8], result[8 * MOST + 16];
	size_t size = sluice_type_size(type);
	bool ok;

	draw(a + skew, count, type);
	draw(b, count, type);
	memset(result, GUARD, sizeof(result));
	ok = !sluice_reduce_local(result + 1, a + skew, b, count, type, op);
	for (size_t i = 0; i < count; i++)
		ok &= right(type, op, element(a + skew, i, size), element(b, i, size),
			    element(result + 1, i, size));
	return ok && result[0] == GUARD && result[1 + count * size] == GUARD;
}

TEST(every_type_operation_and_length)
{
	const char *wanted = getenv("SLUICE_ISA");

	if (wanted && strcmp(wanted, sluice_vector_isa()) != 0)
		SKIP(return, "this CPU has no %s", wanted);
	for (unsigned int type = 0; type < SLUICE_NR_TYPES; type++)
		for (unsigned int op = 0; op <= SLUICE_AVG; op++)
			for (size_t count = 0; count < MOST * !!sluice_element_size(type, op);
			     count++) {
				ASSERT_TRUE(loop_is_right(type, op, count, count % 8))
				TH_LOG("type %u, operation %u, count %zu", type, op, count);
			}
}

TEST(every_half_precision_value)
{
	static uint16_t a[1 << 16], b[1 << 16], result[1 << 16];

	for (size_t i = 0; i < ARRAY_SIZE(a); i++)
		a[i] = i;
	for (unsigned int type = SLUICE_F16; type <= SLUICE_BF16; type++) {
		for (unsigned int op = 0; op <= SLUICE_MAX; op++) {
			/* Operands of like size round in every way. */
			for (size_t i = 0; i < ARRAY_SIZE(b); i++)
				b[i] = (op == SLUICE_SUM ? i : 0x3800) + lrand48() % 0x1000;
			ASSERT_EQ(0, sluice_reduce_local(result, a, b, ARRAY_SIZE(a), type, op));
			for (size_t i = 0; i < ARRAY_SIZE(a); i++) {
				ASSERT_TRUE(right(type, op, a[i], b[i], result[i]))
				TH_LOG("type %u, operation %u: %x, %x", type, op, a[i], b[i]);
			}
		}
	}
}

static bool right_wins(enum sluice_type type, enum sluice_op op, uint64_t a, uint64_t b,
		       bool earlier)
{
	struct format f = formats[type];
	double x, y;

	if (!f.exponent)
		return a == b ? earlier :
				right(type, op == SLUICE_MINLOC ? SLUICE_MIN : SLUICE_MAX, a, b, b);
	x = decode(f, a);
	y = decode(f, b);
	if (x == y || (isnan(x) && isnan(y)))
		return earlier;
	return isnan(y) || (op == SLUICE_MINLOC ? y < x : y > x);
}

static bool located_is_right(enum sluice_type type, enum sluice_op op)
{
	size_t size = sluice_type_size(type), whole = sluice_element_size(type, op);
	int32_t indices[] = { (int32_t)mrand48() % 3, (int32_t)mrand48() % 3 };
	char a[16] = {}, b[16] = {}, result[16];
	bool second;

	draw(a, 1, type);
	draw(b, 1, type);
	memcpy(a + whole / 2, &indices[0], sizeof(*indices));
	memcpy(b + whole / 2, &indices[1], sizeof(*indices));
	second = right_wins(type, op, element(a, 0, size), element(b, 0, size),
			    indices[1] < indices[0]);
	return whole == (size == 8 ? 16 : 8) && !sluice_reduce_local(result, a, b, 1, type, op) &&
	       !memcmp(result, second ? b : a, whole);
}

TEST(extremes_with_their_location)
{
	for (unsigned int type = 0; type < SLUICE_NR_TYPES; type++)
		for (unsigned int i = 0; i < 5000; i++) {
			ASSERT_TRUE(located_is_right(type, SLUICE_MINLOC + i % 2))
			TH_LOG("type %u, trial %u", type, i);
		}
}

/* An emulator is stricter about this than most CPUs, so the plan has it in the VM too. */
TEST(nothing_is_touched_beyond_the_end)
{
	size_t page = getpagesize();
	char *end = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0) +
		    page;

	ASSERT_EQ(0, mprotect(end, page, PROT_NONE));
	for (unsigned int i = 0; i < SLUICE_NR_TYPES * SLUICE_NR_OPS; i++) {
		size_t size = sluice_element_size(i % SLUICE_NR_TYPES, i / SLUICE_NR_TYPES);

		for (size_t count = 0; size && count < 70; count++) {
			char *at = end - count * size;

			ASSERT_EQ(0, sluice_reduce_local(at, at, at, count, i % SLUICE_NR_TYPES,
							 i / SLUICE_NR_TYPES));
		}
	}
}

TEST(names)
{
	EXPECT_STREQ("bf16", sluice_type_name(SLUICE_BF16));
	EXPECT_STREQ("maxloc", sluice_op_name(SLUICE_MAXLOC));
	EXPECT_FALSE(sluice_type_name(SLUICE_NR_TYPES) || sluice_op_name(SLUICE_NR_OPS));
}

TEST(bitwise_operations_refuse_floats)
{
	float value = 1;

	EXPECT_EQ(-EINVAL, sluice_reduce_local(&value, &value, &value, 1, SLUICE_F32, SLUICE_XOR));
}

TEST_HARNESS_MAIN
