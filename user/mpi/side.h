/* SPDX-License-Identifier: MIT */
/* The blocks that one rank sends, or those that it receives, in a collective that moves data. */
#ifndef SLUICE_MPI_SIDE_H
#define SLUICE_MPI_SIDE_H

#include <sys/uio.h>

#include "calls.h"
#include "layout.h"

/* What a block needs beyond its address and size, if it is not contiguous. */
struct scattered {
	const struct layout *layout; /* NULL if it is */
	/* If the layout is opaque, the block is a packed copy of the items here. */
	char *items;
	mpi_handle type;
};

/* No block, one, or one for each rank. */
struct side {
	int count;
	struct iovec *blocks;
	struct scattered *scattered;
	size_t bytes;
	bool has_layouts, has_opaque;
};

static inline int side_index(const struct side *side, unsigned int rank)
{
	return side->count > 1 ? rank : 0;
}

/* Fills in the side's @count blocks. -EINVAL if a count or a type is wrong; -ENOMEM. */
int side_describe(struct side *side, const struct mpi_call *call, const struct buffer *buffer);
/* For MPI_IN_PLACE: makes @side all of @other's blocks, or this rank's own among them. */
void side_borrow_blocks(struct side *side, const struct side *other, int rank);

/* Replaces each opaque block by a packed copy. Even after an error, the copies must be ended. */
int side_make_copies(struct side *side, mpi_handle comm);
void side_end_copies(const struct side *side, bool received, mpi_handle comm);

/* Copy @bytes, from @offset in the block for @rank. */
void side_pack(const struct side *side, unsigned int rank, size_t offset, void *to, size_t bytes);
void side_unpack(const struct side *side, unsigned int rank, size_t offset, const void *from,
		 size_t bytes);
/* From one side's only block to another's. */
void side_copy(const struct side *to, const struct side *from);

#endif
