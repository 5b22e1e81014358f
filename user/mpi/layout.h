/* SPDX-License-Identifier: MIT */
/* Where the bytes of a derived type lie, so that they can be copied straight to shared memory. */
#ifndef SLUICE_MPI_LAYOUT_H
#define SLUICE_MPI_LAYOUT_H

#include <stddef.h>

#include "abi.h"

/* @count segments of @length bytes, which start every @stride bytes from @offset. */
struct run {
	int64_t offset, stride;
	size_t length, count;
	size_t before; /* the bytes in the runs before this one */
};

/* One item of a type, in the order in which MPI sends it. */
struct layout {
	size_t size;	/* of its data */
	int64_t extent; /* from one item to the next */
	bool opaque;	/* it has no runs, and only MPI can copy it */
	struct run *runs;
	size_t nr_runs, room;
};

/* Cached on @type, and valid until that is freed. NULL if memory is short. */
const struct layout *layout_of(mpi_handle type);
/* For when MPI has forgotten its attribute keys. */
void layout_forget_key(void);

/* Whether @count items are one segment, which then begins at runs[0].offset. */
static inline bool layout_is_contiguous(const struct layout *layout, size_t count)
{
	return layout->nr_runs == 1 && layout->runs->count == 1 &&
	       (count == 1 || layout->extent == (int64_t)layout->size);
}

/* As memcpy(), at a speed that does not depend on the addresses. */
void copy_segment(char *to, const char *from, size_t bytes);

/* Copy @bytes, from @offset in the data of the items at @base. */
void layout_pack(const struct layout *layout, const char *base, size_t offset, char *to,
		 size_t bytes);
void layout_unpack(const struct layout *layout, char *base, size_t offset, const char *from,
		   size_t bytes);

#endif
