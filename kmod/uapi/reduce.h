/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Element types and reduction operations. The numbers are part of the module's ABI. */
#ifndef SLUICE_UAPI_REDUCE_H
#define SLUICE_UAPI_REDUCE_H

enum sluice_type {
	SLUICE_I8,
	SLUICE_U8,
	SLUICE_I16,
	SLUICE_U16,
	SLUICE_I32,
	SLUICE_U32,
	SLUICE_I64,
	SLUICE_U64,
	SLUICE_F16,
	SLUICE_BF16,
	SLUICE_F32,
	SLUICE_F64,
	SLUICE_NR_TYPES
};

/*
 * Integer sums and products wrap. Floating-point minimum and maximum are those of IEEE 754-2019:
 * -0 is below +0, and any NaN gives the one positive quiet NaN. The bitwise operations take
 * integers only.
 */
enum sluice_op {
	SLUICE_SUM,
	SLUICE_PROD,
	SLUICE_MIN,
	SLUICE_MAX,
	SLUICE_AND,
	SLUICE_OR,
	SLUICE_XOR,
	SLUICE_NR_OPS
};

/* The bytes in one element, or 0 if @type is no type. */
static inline unsigned int sluice_type_size(unsigned int type)
{
	static const unsigned char sizes[SLUICE_NR_TYPES] = { 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8 };

	return type < SLUICE_NR_TYPES ? sizes[type] : 0;
}

/* Whether @op is defined on @type. */
static inline int sluice_op_valid(unsigned int type, unsigned int op)
{
	return type < SLUICE_NR_TYPES && op < (type < SLUICE_F16 ? SLUICE_NR_OPS : SLUICE_AND);
}

#endif
