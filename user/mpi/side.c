// SPDX-License-Identifier: MIT
#include "side.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "os/util.h"
#include "types.h"

static mpi_handle type_at(const struct mpi_call *call, const struct buffer *buffer, int index)
{
	if (!buffer->types)
		return buffer->type;
	if (call->form >= FORM_FORTRAN)
		return mpi.Type_f2c(((const int *)buffer->types)[index]);
	return abi_handle_at(buffer->types, index);
}

int side_describe(struct side *side, const struct mpi_call *call, const struct buffer *buffer)
{
	const struct layout *layout = NULL;
	int64_t size = 0, extent = 0;
	mpi_handle type = 0;

	for (int i = 0; i < side->count; i++) {
		int64_t count = buffer->counts ? call_integer(call, buffer->counts, i) :
						 buffer->count;
		int64_t place = buffer->displacements ?
					call_integer(call, buffer->displacements, i) :
					i * count;
		char *base;

		if (count > 0 && (!type || buffer->types)) {
			type = type_at(call, buffer, i);
			if (!type || type == mpi.type_null)
				return -EINVAL;
			size = extent = types_plain_size(type);
			layout = size ? NULL : layout_of(type);
			if (!size && !layout)
				return -ENOMEM;
			size = layout ? (int64_t)layout->size : size;
			extent = layout ? layout->extent : extent;
		}
		if (count < 0)
			return -EINVAL;
		base = buffer->base + place * (buffer->types ? 1 : extent);
		side->blocks[i] = (struct iovec){ base, count * size };
		side->scattered[i].layout = NULL;
		side->bytes += count * size;
		if (likely(!layout) || !count || !size)
			continue;
		if (layout_is_contiguous(layout, count)) {
			side->blocks[i].iov_base = base + layout->runs->offset;
			continue;
		}
		side->scattered[i] = (struct scattered){ layout, base, type };
		side->has_opaque |= layout->opaque;
		side->has_layouts |= !layout->opaque;
	}
	return 0;
}

static void convert_part(const struct scattered *block, int64_t offset, int count, char *packed,
			 bool packing, mpi_handle comm)
{
	int bytes = count * block->layout->size, position = 0;
	char *items = block->items + offset;
	mpi_handle type = block->type;

	/* MPICH 4.0 refuses MPI_BOTTOM here, so absolute addresses are made relative to another. */
	if (!items) {
		items = (char *)block;
		type = 0;
		mpi.Type_create_hindexed_block(1, count, &(int64_t){ -(intptr_t)items },
					       block->type, &type);
		mpi.Type_commit(&type);
		count = 1;
	}
	if (packing)
		mpi.Pack(items, count, type, packed, bytes, &position, comm);
	else
		mpi.Unpack(packed, bytes, &position, items, count, type, comm);
	if (type != block->type)
		mpi.Type_free(&type);
}

/* MPI_Pack() counts in int. */
static void convert(const struct scattered *block, struct iovec copy, bool packing, mpi_handle comm)
{
	const struct layout *layout = block->layout;
	size_t items = copy.iov_len / layout->size, most = INT_MAX / layout->size;

	for (size_t done = 0; done < items; done += most) {
		int count = MIN(items - done, most);

		convert_part(block, (int64_t)done * layout->extent, count,
			     (char *)copy.iov_base + done * layout->size, packing, comm);
	}
}

static bool is_opaque(const struct side *side, int i)
{
	return side->scattered[i].layout && side->scattered[i].layout->opaque;
}

/* A block to receive is packed too: it may be sent in place, or get fewer bytes than it names. */
int side_make_copies(struct side *side, mpi_handle comm)
{
	int error = 0;

	for (int i = 0; i < side->count; i++) {
		if (!is_opaque(side, i))
			continue;
		if (side->scattered[i].layout->size > INT_MAX)
			error = -EOVERFLOW;
		side->blocks[i].iov_base = error ? NULL : malloc(side->blocks[i].iov_len);
		if (side->blocks[i].iov_base)
			convert(&side->scattered[i], side->blocks[i], true, comm);
		else
			error = error ?: -ENOMEM;
	}
	return error;
}

void side_end_copies(const struct side *side, bool received, mpi_handle comm)
{
	for (int i = 0; i < side->count; i++)
		if (is_opaque(side, i)) {
			if (received)
				convert(&side->scattered[i], side->blocks[i], false, comm);
			free(side->blocks[i].iov_base);
		}
}

void side_borrow_blocks(struct side *side, const struct side *other, int rank)
{
	int first = side->count == other->count ? 0 : rank;

	side->blocks = other->blocks + first;
	side->scattered = other->scattered + first;
	side->has_layouts = other->has_layouts;
}

void side_pack(const struct side *side, unsigned int rank, size_t offset, void *to, size_t bytes)
{
	const struct layout *layout = side->scattered[side_index(side, rank)].layout;
	const char *base = side->blocks[side_index(side, rank)].iov_base;

	if (layout && !layout->opaque)
		layout_pack(layout, base, offset, to, bytes);
	else
		copy_segment(to, base + offset, bytes);
}

void side_unpack(const struct side *side, unsigned int rank, size_t offset, const void *from,
		 size_t bytes)
{
	const struct layout *layout = side->scattered[side_index(side, rank)].layout;
	char *base = side->blocks[side_index(side, rank)].iov_base;

	if (layout && !layout->opaque)
		layout_unpack(layout, base, offset, from, bytes);
	else
		copy_segment(base + offset, from, bytes);
}

void side_copy(const struct side *to, const struct side *from)
{
	size_t size = from->blocks->iov_len;
	char piece[8192];

	for (size_t at = 0; at < size; at += sizeof(piece)) {
		size_t bytes = MIN(size - at, sizeof(piece));

		if (!to->has_layouts) {
			side_pack(from, 0, at, (char *)to->blocks->iov_base + at, bytes);
		} else if (!from->has_layouts) {
			side_unpack(to, 0, at, (char *)from->blocks->iov_base + at, bytes);
		} else {
			side_pack(from, 0, at, piece, bytes);
			side_unpack(to, 0, at, piece, bytes);
		}
	}
}
