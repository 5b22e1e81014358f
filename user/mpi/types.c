// SPDX-License-Identifier: MIT
#include "types.h"

#include "os/os.h"

enum kind {
	OPAQUE,
	BITS,
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX
};

#define OP(name) (1U << SLUICE_##name)
#define BITWISE (OP(AND) | OP(OR) | OP(XOR))
#define ARITHMETIC (OP(SUM) | OP(PROD) | OP(MIN) | OP(MAX))
#define NONE SLUICE_NR_TYPES

/* The operations that sluice can do on a kind, and its type for parts of 1, 2, 4 and 8 bytes. */
static const struct {
	unsigned int ops;
	enum sluice_type by_size[4];
} kinds[] = {
	[OPAQUE] = { 0, { NONE, NONE, NONE, NONE } },
	[BITS] = { BITWISE, { SLUICE_U8, NONE, NONE, NONE } },
	[SIGNED] = { ARITHMETIC | BITWISE, { SLUICE_I8, SLUICE_I16, SLUICE_I32, SLUICE_I64 } },
	[UNSIGNED] = { ARITHMETIC | BITWISE, { SLUICE_U8, SLUICE_U16, SLUICE_U32, SLUICE_U64 } },
	[REAL] = { ARITHMETIC, { NONE, SLUICE_F16, SLUICE_F32, SLUICE_F64 } },
	[COMPLEX] = { OP(SUM), { NONE, NONE, SLUICE_F32, SLUICE_F64 } },
};

/* The commonest come first. */
static const struct predefined {
	MPI_Datatype datatype;
	enum kind kind;
} predefined[] = {
	{ MPI_DOUBLE, REAL },
	{ MPI_FLOAT, REAL },
	{ MPI_INT, SIGNED },
	{ MPI_BYTE, BITS },
	{ MPI_LONG, SIGNED },
	{ MPI_LONG_LONG, SIGNED },
	{ MPI_DOUBLE_PRECISION, REAL },
	{ MPI_INTEGER, SIGNED },
	{ MPI_REAL, REAL },
	{ MPI_CHAR, OPAQUE },
	{ MPI_UNSIGNED, UNSIGNED },
	{ MPI_UNSIGNED_LONG, UNSIGNED },
	{ MPI_UNSIGNED_LONG_LONG, UNSIGNED },
	{ MPI_SHORT, SIGNED },
	{ MPI_UNSIGNED_SHORT, UNSIGNED },
	{ MPI_SIGNED_CHAR, SIGNED },
	{ MPI_UNSIGNED_CHAR, UNSIGNED },
	{ MPI_INT8_T, SIGNED },
	{ MPI_INT16_T, SIGNED },
	{ MPI_INT32_T, SIGNED },
	{ MPI_INT64_T, SIGNED },
	{ MPI_UINT8_T, UNSIGNED },
	{ MPI_UINT16_T, UNSIGNED },
	{ MPI_UINT32_T, UNSIGNED },
	{ MPI_UINT64_T, UNSIGNED },
	{ MPI_AINT, SIGNED },
	{ MPI_OFFSET, SIGNED },
	{ MPI_COUNT, SIGNED },
	{ MPI_C_FLOAT_COMPLEX, COMPLEX },
	{ MPI_C_DOUBLE_COMPLEX, COMPLEX },
	{ MPI_CXX_FLOAT_COMPLEX, COMPLEX },
	{ MPI_CXX_DOUBLE_COMPLEX, COMPLEX },
	{ MPI_COMPLEX, COMPLEX },
	{ MPI_DOUBLE_COMPLEX, COMPLEX },
#ifdef MPI_REAL8 /* the sized Fortran types are optional */
	{ MPI_REAL4, REAL },
	{ MPI_REAL8, REAL },
	{ MPI_INTEGER1, SIGNED },
	{ MPI_INTEGER2, SIGNED },
	{ MPI_INTEGER4, SIGNED },
	{ MPI_INTEGER8, SIGNED },
	{ MPI_COMPLEX8, COMPLEX },
	{ MPI_COMPLEX16, COMPLEX },
#endif
#ifdef MPIX_C_FLOAT16
	{ MPIX_C_FLOAT16, REAL },
#endif
	{ MPI_C_BOOL, OPAQUE },
	{ MPI_LOGICAL, OPAQUE },
	{ MPI_CHARACTER, OPAQUE },
	{ MPI_PACKED, OPAQUE },
};

/* Fortran's sizes are those of the compiler that built MPI, so each is asked for at first use. */
static int sizes[ARRAY_SIZE(predefined)];

const MPI_Op types_ops[SLUICE_NR_OPS] = {
	[SLUICE_SUM] = MPI_SUM,	 [SLUICE_PROD] = MPI_PROD, [SLUICE_MIN] = MPI_MIN,
	[SLUICE_MAX] = MPI_MAX,	 [SLUICE_AND] = MPI_BAND,  [SLUICE_OR] = MPI_BOR,
	[SLUICE_XOR] = MPI_BXOR,
};

/* The size of @datatype, or 0 if it is not in the table. */
static inline int look_up(MPI_Datatype datatype, enum kind *kind)
{
	size_t i = 0;
	int size;

	while (i < ARRAY_SIZE(predefined) && predefined[i].datatype != datatype)
		i++;
	if (i == ARRAY_SIZE(predefined) || datatype == MPI_DATATYPE_NULL)
		return 0;
	*kind = predefined[i].kind;
	size = sluice_load(&sizes[i]);
	if (unlikely(!size) && !PMPI_Type_size(datatype, &size))
		sluice_store(&sizes[i], size);
	return size;
}

enum verdict types_arithmetic(MPI_Datatype datatype, MPI_Op op, struct arithmetic *out)
{
	enum kind kind = OPAQUE;
	unsigned int width;

	out->size = look_up(datatype, &kind);
	out->parts = kind == COMPLEX ? 2 : 1;
	width = out->size >> (out->parts - 1);
	if (!width || width > 8 || width & (width - 1))
		return PASS_TYPE;
	out->type = kinds[kind].by_size[__builtin_ctz(width)];
	if (out->type == NONE)
		return PASS_TYPE;
	for (out->op = 0; out->op < SLUICE_NR_OPS && types_ops[out->op] != op; out->op++)
		;
	return kinds[kind].ops & 1U << out->op ? TAKEN : PASS_OPERATION;
}

size_t types_size(MPI_Datatype datatype, bool *plain)
{
	enum kind kind;
	MPI_Count size = look_up(datatype, &kind);

	*plain = size;
	if (!size && datatype != MPI_DATATYPE_NULL)
		PMPI_Type_size_x(datatype, &size);
	return size;
}
