/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ABI's numbers for element types and operations. sluice.h repeats and describes them. */
#ifndef SLUICE_UAPI_REDUCE_H
#define SLUICE_UAPI_REDUCE_H

enum reduce_type {
	REDUCE_I8,
	REDUCE_U8,
	REDUCE_I16,
	REDUCE_U16,
	REDUCE_I32,
	REDUCE_U32,
	REDUCE_I64,
	REDUCE_U64,
	REDUCE_F16,
	REDUCE_BF16,
	REDUCE_F32,
	REDUCE_F64,
	REDUCE_NR_TYPES
};

enum reduce_op {
	REDUCE_SUM,
	REDUCE_PROD,
	REDUCE_MIN,
	REDUCE_MAX,
	REDUCE_AND,
	REDUCE_OR,
	REDUCE_XOR,
	REDUCE_NR_OPS
};

/* The bytes in one element, or 0 if @type is no type. */
static inline unsigned int reduce_type_size(unsigned int type)
{
	static const unsigned char sizes[REDUCE_NR_TYPES] = { 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8 };

	return type < REDUCE_NR_TYPES ? sizes[type] : 0;
}

/* Whether @op is defined on @type. */
static inline int reduce_op_valid(unsigned int type, unsigned int op)
{
	return type < REDUCE_NR_TYPES && op < (type < REDUCE_F16 ? REDUCE_NR_OPS : REDUCE_AND);
}

#endif
