// SPDX-License-Identifier: MIT
#include <sluice.h>

#include "shared/eventcount.h"
#include "types.h"

#include <sys/param.h>

#include "os/util.h"

enum kind {
	OPAQUE,
	BITS,
	SIGNED,
	UNSIGNED,
	FORTRAN_INTEGER,
	REAL,
	COMPLEX,
	BOOLEAN,
	FORTRAN_LOGICAL,
	REAL_AND_INDEX,
	INTEGER_AND_INDEX
};

#define OP(name) (1U << SLUICE_##name)
#define BITWISE (OP(AND) | OP(OR) | OP(XOR))
#define ARITHMETIC (OP(SUM) | OP(PROD) | OP(MIN) | OP(MAX))
#define LOGICAL (OP(LAND) | OP(LOR) | OP(LXOR))
#define LOCATED (OP(MINLOC) | OP(MAXLOC))
#define NONE SLUICE_NR_TYPES
#define SLOT_BITS 8

/* The operations that sluice can do on a kind, and its type for parts of 1, 2, 4 and 8 bytes. */
static const struct {
	unsigned int ops;
	enum sluice_type by_size[4];
} kinds[] = {
	[OPAQUE] = { 0, { NONE, NONE, NONE, NONE } },
	[BITS] = { BITWISE, { SLUICE_U8, NONE, NONE, NONE } },
	[SIGNED] = { ARITHMETIC | BITWISE | LOGICAL,
		     { SLUICE_I8, SLUICE_I16, SLUICE_I32, SLUICE_I64 } },
	[UNSIGNED] = { ARITHMETIC | BITWISE | LOGICAL,
		       { SLUICE_U8, SLUICE_U16, SLUICE_U32, SLUICE_U64 } },
	[FORTRAN_INTEGER] = { ARITHMETIC | BITWISE,
			      { SLUICE_I8, SLUICE_I16, SLUICE_I32, SLUICE_I64 } },
	[REAL] = { ARITHMETIC, { NONE, SLUICE_F16, SLUICE_F32, SLUICE_F64 } },
	[COMPLEX] = { OP(SUM), { NONE, NONE, SLUICE_F32, SLUICE_F64 } },
	[BOOLEAN] = { LOGICAL, { SLUICE_U8, NONE, NONE, NONE } },
	[FORTRAN_LOGICAL] = { LOGICAL, { SLUICE_U8, SLUICE_U16, SLUICE_U32, SLUICE_U64 } },
	[REAL_AND_INDEX] = { LOCATED, { NONE, NONE, SLUICE_F32, SLUICE_F64 } },
	[INTEGER_AND_INDEX] = { LOCATED, { NONE, SLUICE_I16, SLUICE_I32, SLUICE_I64 } },
};

/* The first are at the index of sluice's own type. */
static const struct {
	struct predefined name;
	enum kind kind;
} types[] = {
	[SLUICE_I8] = { { "int8_t", 0x4c000137, 0x240 }, SIGNED },
	[SLUICE_U8] = { { "uint8_t", 0x4c00013b, 0x241 }, UNSIGNED },
	[SLUICE_I16] = { { "int16_t", 0x4c000238, 0x248 }, SIGNED },
	[SLUICE_U16] = { { "uint16_t", 0x4c00023c, 0x249 }, UNSIGNED },
	[SLUICE_I32] = { { "int32_t", 0x4c000439, 0x250 }, SIGNED },
	[SLUICE_U32] = { { "uint32_t", 0x4c00043d, 0x251 }, UNSIGNED },
	[SLUICE_I64] = { { "int64_t", 0x4c00083a, 0x258 }, SIGNED },
	[SLUICE_U64] = { { "uint64_t", 0x4c00083e, 0x259 }, UNSIGNED },
	[SLUICE_F32] = { { "float", 0x4c00040a, 0x210 }, REAL },
	[SLUICE_F64] = { { "double", 0x4c00080b, 0x214 }, REAL },
	{ { "dblprec", 0x4c00081f, 0x21c }, REAL },
	{ { "real", 0x4c00041c, 0x21a }, REAL },
	{ { "real4", 0x4c000427, 0x2d2 }, REAL },
	{ { "real8", 0x4c000829, 0x2da }, REAL },
	{ { "signed_char", 0x4c000118, 0x244 }, SIGNED },
	{ { "short", 0x4c000203, 0x208 }, SIGNED },
	{ { "int", 0x4c000405, 0x209 }, SIGNED },
	{ { "long", 0x4c000807, 0x20a }, SIGNED },
	{ { "long_long_int", 0x4c000809, 0x20b }, SIGNED },
	{ { "unsigned_char", 0x4c000102, 0x245 }, UNSIGNED },
	{ { "unsigned_short", 0x4c000204, 0x20c }, UNSIGNED },
	{ { "unsigned", 0x4c000406, 0x20d }, UNSIGNED },
	{ { "unsigned_long", 0x4c000808, 0x20e }, UNSIGNED },
	{ { "unsigned_long_long", 0x4c000819, 0x20f }, UNSIGNED },
	{ { "integer", 0x4c00041b, 0x219 }, FORTRAN_INTEGER },
	{ { "integer1", 0x4c00012d, 0x2c1 }, FORTRAN_INTEGER },
	{ { "integer2", 0x4c00022f, 0x2c9 }, FORTRAN_INTEGER },
	{ { "integer4", 0x4c000430, 0x2d1 }, FORTRAN_INTEGER },
	{ { "integer8", 0x4c000831, 0x2d9 }, FORTRAN_INTEGER },
	{ { "aint", 0x4c000843, 0x201 }, FORTRAN_INTEGER },
	{ { "offset", 0x4c000844, 0x203 }, FORTRAN_INTEGER },
	{ { "count", 0x4c000845, 0x202 }, FORTRAN_INTEGER },
	{ { "c_float_complex", 0x4c000840, 0x212 }, COMPLEX },
	{ { "c_double_complex", 0x4c001041, 0x216 }, COMPLEX },
	{ { "cxx_cplex", 0x4c000834, 0x213 }, COMPLEX },
	{ { "cxx_dblcplex", 0x4c001035, 0x217 }, COMPLEX },
	{ { "cplex", 0x4c00081e, 0x21b }, COMPLEX },
	{ { "dblcplex", 0x4c001022, 0x21d }, COMPLEX },
	{ { "complex8", 0x4c000828, 0x2db }, COMPLEX },
	{ { "complex16", 0x4c00102a, 0x2e3 }, COMPLEX },
	{ { "byte", 0x4c00010d, 0x247 }, BITS },
	{ { "c_bool", 0x4c00013f, 0x238 }, BOOLEAN },
	{ { "cxx_bool", 0x4c000133, 0x239 }, BOOLEAN },
	{ { "logical", 0x4c00041d, 0x218 }, FORTRAN_LOGICAL },
	{ { "char", 0x4c000101, 0x243 }, OPAQUE },
	{ { "character", 0x4c00011a, 0x21e }, OPAQUE },
	{ { "packed", 0x4c00010f, 0x207 }, OPAQUE },
	{ { "float_int", 0x8c000000, 0x228 }, REAL_AND_INDEX },
	{ { "double_int", 0x8c000001, 0x229 }, REAL_AND_INDEX },
	{ { "long_int", 0x8c000002, 0x22a }, INTEGER_AND_INDEX },
	{ { "2int", 0x4c000816, 0x22b }, INTEGER_AND_INDEX },
	{ { "short_int", 0x8c000003, 0x22c }, INTEGER_AND_INDEX },
	{ { "2integer", 0x4c000820, 0x232 }, INTEGER_AND_INDEX },
	{ { "short_float", 0x4c000246, 0x2ca }, REAL },
};

static const struct predefined op_names[] = {
	[SLUICE_SUM] = { "op_sum", 0x58000003, 0x21 },
	[SLUICE_PROD] = { "op_prod", 0x58000004, 0x24 },
	[SLUICE_MIN] = { "op_min", 0x58000002, 0x22 },
	[SLUICE_MAX] = { "op_max", 0x58000001, 0x23 },
	[SLUICE_AND] = { "op_band", 0x58000006, 0x28 },
	[SLUICE_OR] = { "op_bor", 0x58000008, 0x29 },
	[SLUICE_XOR] = { "op_bxor", 0x5800000a, 0x2a },
	[SLUICE_LAND] = { "op_land", 0x58000005, 0x30 },
	[SLUICE_LOR] = { "op_lor", 0x58000007, 0x31 },
	[SLUICE_LXOR] = { "op_lxor", 0x58000009, 0x32 },
	[SLUICE_MINLOC] = { "op_minloc", 0x5800000b, 0x38 },
	[SLUICE_MAXLOC] = { "op_maxloc", 0x5800000c, 0x39 },
};

/* A hash table of the types, by handle. */
static struct slot {
	mpi_handle type;
	enum kind kind;
	unsigned int size; /* asked for at first use: Fortran's are those of MPI's compiler */
} slots[1 << SLOT_BITS];
static mpi_handle own_types[SLUICE_NR_TYPES], ops[ARRAY_SIZE(op_names)];

static inline struct slot *slot_of(mpi_handle type)
{
	size_t i = type * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);

	while (unlikely(slots[i].type != type) && slots[i].type)
		i = (i + 1) % ARRAY_SIZE(slots);
	return &slots[i];
}

void types_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		mpi_handle type = abi_handle(&types[i].name);

		if (i < SLUICE_NR_TYPES)
			own_types[i] = type;
		if (type)
			*slot_of(type) = (struct slot){ type, types[i].kind, 0 };
	}
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = abi_handle(&op_names[i]);
}

static inline unsigned int size_in(struct slot *slot)
{
	int64_t size;

	if (unlikely(!sluice_load(&slot->size)) && slot->type &&
	    !mpi.Type_size_x(slot->type, &size))
		sluice_store(&slot->size, size);
	return sluice_load(&slot->size);
}

enum verdict types_arithmetic(mpi_handle type, mpi_handle op, struct arithmetic *out)
{
	struct slot *slot = slot_of(type);
	unsigned int width = size_in(slot);

	*out = (struct arithmetic){ .size = width, .parts = 1 };
	if (unlikely(slot->kind == COMPLEX)) {
		out->parts = 2;
		width /= 2;
	} else if (unlikely(slot->kind >= REAL_AND_INDEX)) {
		width -= sizeof(int);
		out->size = 2 * MAX(width, sizeof(int));
		out->padded = width != sizeof(int);
	}
	if (!width || width > 8 || width & (width - 1))
		return PASS_TYPE;
	out->type = kinds[slot->kind].by_size[__builtin_ctz(width)];
	if (out->type == NONE)
		return PASS_TYPE;
	while (out->op < ARRAY_SIZE(ops) && ops[out->op] != op)
		out->op++;
	if (!(kinds[slot->kind].ops & 1U << out->op))
		return PASS_OPERATION;
	/* One compiler's .TRUE. is 1 and another's -1. The bitwise operations keep either. */
	if (unlikely(slot->kind == FORTRAN_LOGICAL))
		out->op += SLUICE_AND - SLUICE_LAND;
	return TAKEN;
}

unsigned int types_plain_size(mpi_handle type)
{
	struct slot *slot = slot_of(type);

	return slot->kind >= REAL_AND_INDEX ? 0 : size_in(slot);
}

mpi_handle types_mpi_type(enum sluice_type type)
{
	return type < SLUICE_NR_TYPES ? own_types[type] : 0;
}

mpi_handle types_mpi_op(enum sluice_op op)
{
	return op < ARRAY_SIZE(ops) ? ops[op] : 0;
}
