// SPDX-License-Identifier: MIT
/* Types and operations: their names, their sizes, and the loops that vectors do not suit. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "ops.h"

#define SAME(name) ((int)SLUICE_##name == (int)REDUCE_##name)
_Static_assert(SAME(I8) && SAME(U8) && SAME(I16) && SAME(U16) && SAME(I32) && SAME(U32) &&
		       SAME(I64) && SAME(U64) && SAME(F16) && SAME(BF16) && SAME(F32) &&
		       SAME(F64) && SAME(SUM) && SAME(PROD) && SAME(MIN) && SAME(MAX) &&
		       SAME(AND) && SAME(OR) && SAME(XOR) && SAME(NR_TYPES),
	       "sluice.h must number types and operations as the module does");

/* Gives a float that orders as the 16-bit float with these @bits does. */
static inline float half_order(uint16_t bits, uint16_t infinity)
{
	float magnitude = bits & 0x7fff;

	if (magnitude > infinity)
		return NAN;
	return bits & 0x8000 ? -magnitude : magnitude;
}

#define AS_IS(value) (value)
#define F16_ORDER(value) half_order(value, 0x7c00)
#define BF16_ORDER(value) half_order(value, 0x7f80)
#define IS_NAN(value) isnan((double)(value))

/* Whole elements are copied, so that every rank gets the same padding too. */
#define LOCATED_LOOP(name, type, order, beats)                                                     \
	static void name(void *dst, const void *a, const void *b, unsigned long bytes)             \
	{                                                                                          \
		struct {                                                                           \
			type value;                                                                \
			int32_t index;                                                             \
		} left, right;                                                                     \
                                                                                                   \
		for (size_t at = 0; at < bytes; at += sizeof(left)) {                              \
			bool left_wins, right_wins;                                                \
                                                                                                   \
			memcpy(&left, a + at, sizeof(left));                                       \
			memcpy(&right, b + at, sizeof(right));                                     \
			left_wins = IS_NAN(order(left.value)) || order(left.value)                 \
									 beats order(right.value); \
			right_wins = IS_NAN(order(right.value)) ||                                 \
				     order(right.value) beats order(left.value);                   \
			if (left_wins == right_wins)                                               \
				right_wins = right.index < left.index;                             \
			memmove(dst + at, (right_wins ? b : a) + at, sizeof(left));                \
		}                                                                                  \
	}

#define LOCATED_LOOPS(name, type, order)            \
	LOCATED_LOOP(minloc_##name, type, order, <) \
	LOCATED_LOOP(maxloc_##name, type, order, >)

#define INTEGER_LOOPS(name, type, widest)                                           \
	LOCATED_LOOPS(name, type, AS_IS)                                            \
	static void divide_##name(void *values, size_t bytes, unsigned int divisor) \
	{                                                                           \
		type value;                                                         \
                                                                                    \
		for (size_t at = 0; at < bytes; at += sizeof(value)) {              \
			memcpy(&value, values + at, sizeof(value));                 \
			value = (type)(value / (widest)divisor);                    \
			memcpy(values + at, &value, sizeof(value));                 \
		}                                                                   \
	}

#define ROW(name, divide)                                   \
	{                                                   \
#name, minloc_##name, maxloc_##name, divide \
	}

/* clang-format off */
INTEGER_LOOPS(i8, int8_t, int32_t)
INTEGER_LOOPS(u8, uint8_t, uint32_t)
INTEGER_LOOPS(i16, int16_t, int32_t)
INTEGER_LOOPS(u16, uint16_t, uint32_t)
INTEGER_LOOPS(i32, int32_t, int32_t)
INTEGER_LOOPS(u32, uint32_t, uint32_t)
INTEGER_LOOPS(i64, int64_t, int64_t)
INTEGER_LOOPS(u64, uint64_t, uint64_t)
LOCATED_LOOPS(f16, uint16_t, F16_ORDER)
LOCATED_LOOPS(bf16, uint16_t, BF16_ORDER)
LOCATED_LOOPS(f32, float, AS_IS)
LOCATED_LOOPS(f64, double, AS_IS)

static const struct {
	const char *name;
	sluice_reduce_fn *minloc, *maxloc;
	divide_fn *divide; /* NULL where there is a vector loop */
} types[SLUICE_NR_TYPES] = {
	ROW(i8, divide_i8),   ROW(u8, divide_u8),
	ROW(i16, divide_i16), ROW(u16, divide_u16),
	ROW(i32, divide_i32), ROW(u32, divide_u32),
	ROW(i64, divide_i64), ROW(u64, divide_u64),
	ROW(f16, NULL),       ROW(bf16, NULL),
	ROW(f32, NULL),       ROW(f64, NULL),
};

static const char *const op_names[SLUICE_NR_OPS] = {
	"sum", "prod", "min", "max", "and", "or", "xor", "land", "lor", "lxor", "avg",
	"minloc", "maxloc",
};
/* clang-format on */

unsigned int sluice_type_size(enum sluice_type type)
{
	return reduce_type_size(type);
}

unsigned int sluice_element_size(enum sluice_type type, enum sluice_op op)
{
	unsigned int size = reduce_type_size(type);

	if (!size || (unsigned int)op >= SLUICE_NR_OPS)
		return 0;
	if (op >= SLUICE_MINLOC)
		return 2 * MAX(size, sizeof(int32_t));
	return op >= SLUICE_AND && op <= SLUICE_LXOR && type >= SLUICE_F16 ? 0 : size;
}

const char *sluice_type_name(enum sluice_type type)
{
	return (unsigned int)type < SLUICE_NR_TYPES ? types[type].name : NULL;
}

const char *sluice_op_name(enum sluice_op op)
{
	return (unsigned int)op < SLUICE_NR_OPS ? op_names[op] : NULL;
}

sluice_reduce_fn *coll_combiner(const struct loops *loops, enum sluice_type type, enum sluice_op op)
{
	if (!sluice_element_size(type, op))
		return NULL;
	switch (op) {
	case SLUICE_LAND ... SLUICE_LXOR:
		return loops->group
			->logical[__builtin_ctz(reduce_type_size(type))][op - SLUICE_LAND];
	case SLUICE_AVG:
		return loops->reduce->loop[type][SLUICE_SUM];
	case SLUICE_MINLOC:
		return types[type].minloc;
	case SLUICE_MAXLOC:
		return types[type].maxloc;
	default:
		return loops->reduce->loop[type][op];
	}
}

void coll_divide(enum sluice_type type, void *values, size_t bytes, unsigned int divisor)
{
	(types[type].divide ?: coll_loops()->group->divide[type])(values, bytes, divisor);
}

int sluice_reduce_local(void *dst, const void *a, const void *b, size_t count,
			enum sluice_type type, enum sluice_op op)
{
	sluice_reduce_fn *combine = coll_combiner(coll_loops(), type, op);
	size_t bytes = count * sluice_element_size(type, op);

	if (!combine)
		return -EINVAL;
	combine(dst, a, b, bytes);
	if (op == SLUICE_AVG)
		coll_divide(type, dst, bytes, 2);
	return 0;
}
