/* SPDX-License-Identifier: MIT */
/* The types and operations of a reduction, as --type and --op name them. */
#ifndef SLUICE_TOOLS_ELEMENT_H
#define SLUICE_TOOLS_ELEMENT_H

#include <sluice.h>

static const char *const type_names[SLUICE_NR_TYPES] = {
	"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"
};

static const char *const op_names[SLUICE_NR_OPS] = {
	"sum", "prod", "min", "max", "and", "or", "xor"
};

#endif
