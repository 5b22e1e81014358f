/* SPDX-License-Identifier: MIT */
/* Finds the sealed memfd behind memory from sluice_alloc(). */
#ifndef SLUICE_OS_ALLOC_H
#define SLUICE_OS_ALLOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct alloc_place {
	int fd; /* borrowed: open until sluice_free() */
	uint64_t inode; /* tells this buffer from a later one under the same descriptor */
	size_t size; /* of the whole buffer, in whole pages */
	size_t offset;
};

/* Whether the @size bytes at @address lie in one buffer from sluice_alloc(), and where. */
bool alloc_find(const void *address, size_t size, struct alloc_place *place);

/* Changes at each sluice_free(), so that whoever caches mappings knows when to drop them. */
uint32_t alloc_generation(void);

#endif
