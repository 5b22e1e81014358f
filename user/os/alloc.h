/* SPDX-License-Identifier: MIT */
/* Finds the region behind memory from sluice_alloc(). */
#ifndef SLUICE_OS_ALLOC_H
#define SLUICE_OS_ALLOC_H

#include <sluice.h>

struct alloc_place {
	int64_t fd;	/* borrowed: open until sluice_free() */
	uint64_t inode; /* tells this buffer from a later one under the same descriptor */
	uint64_t size;	/* of the whole buffer, in whole pages */
	uint64_t offset;
};

/* Whether the @size bytes at @address lie in one buffer from sluice_alloc(), and where. */
bool sluice_alloc_find(const void *address, size_t size, struct alloc_place *place);

/* Changes at each sluice_free(), so that whoever caches mappings knows when to drop them. */
uint32_t sluice_alloc_generation(void);

#endif
