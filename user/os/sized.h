/* SPDX-License-Identifier: MIT */
/* Structs of the interface that begin with their size, so that a later header can add fields. */
#ifndef SLUICE_OS_SIZED_H
#define SLUICE_OS_SIZED_H

#include <errno.h>
#include <stddef.h>

/* -EINVAL if @sized is NULL or short of the @known bytes, and -E2BIG if a later byte is not 0. */
static inline int sluice_check_sized(const void *sized, size_t known)
{
	size_t size = sized ? *(const size_t *)sized : 0;

	for (size_t at = known; at < size; at++)
		if (((const char *)sized)[at])
			return -E2BIG;
	return size < known ? -EINVAL : 0;
}

#endif
