/* SPDX-License-Identifier: MIT */
/* Sixteen bytes at a time: what the trace scanner and the tag search need of vectors. */
#ifndef SIM_BYTES_H
#define SIM_BYTES_H

#include <stdint.h>
#include <string.h>

#include "common/clone.h"

/* Bit counts and variable shifts are much cheaper since Haswell. */
#define __cloned CLONED_FOR("arch=x86-64-v3")

typedef uint8_t bytes16 __attribute__((vector_size(16)));

static inline bytes16 bytes_load(const void *from)
{
	bytes16 bytes;

	memcpy(&bytes, from, sizeof(bytes));
	return bytes;
}

/* One bit for each byte of a comparison's result. */
static inline unsigned int bytes_mask(bytes16 truth)
{
#ifdef __SSE2__
	typedef char chars16 __attribute__((vector_size(16)));

	return __builtin_ia32_pmovmskb128((chars16)truth);
#else
	unsigned int mask = 0;

	for (int i = 0; i < 16; i++)
		mask |= (truth[i] & 1) << i;
	return mask;
#endif
}

static inline unsigned int bytes_equal(const void *from, uint8_t byte)
{
	return bytes_mask((bytes16)(bytes_load(from) == byte));
}

#endif
