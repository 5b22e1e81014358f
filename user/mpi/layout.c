// SPDX-License-Identifier: MIT
/* Builds a type's layout from the constructor calls that MPI_Type_get_contents() gives back. */
#include <sluice.h>

#include "layout.h"

#include <pthread.h>
#include <stdlib.h>

#include "os/util.h"

/* Past this, the runs would take more memory than a packed copy of the data is likely to. */
#define MAX_RUNS (1 << 18)

enum combiner {
	NAMED,
	DUP,
	CONTIGUOUS,
	VECTOR,
	HVECTOR,
	INDEXED,
	HINDEXED,
	INDEXED_BLOCK,
	HINDEXED_BLOCK,
	STRUCT,
	SUBARRAY,
	RESIZED,
	F90_REAL,
	F90_COMPLEX,
	F90_INTEGER,
	OTHER
};

static const int combiners[NR_ABIS][OTHER] = {
	[ABI_OPEN_MPI] = { 0, 1, 2, 3, 5, 6, 8, 9, 18, 11, 12, 17, 14, 15, 16 },
	[ABI_MPICH] = { 1, 2, 3, 4, 6, 7, 9, 10, 19, 12, 13, 18, 15, 16, 17 },
	[ABI_STANDARD] = { 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 116, 113, 114,
			   115 },
};

/* The arguments with which a type was made. */
struct contents {
	enum combiner combiner;
	int nr_integers, nr_addresses, nr_types;
	int *integers;
	int64_t *addresses;
	void *types;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_key;
static int key;

/* Joins @run to @last if the two are one segment, or segments at one stride. */
static bool extend(struct run *last, const struct run *run)
{
	int64_t stride = last->count > 1 ? last->stride : run->offset - last->offset;

	if (last->count == 1 && run->count == 1 && stride == (int64_t)last->length) {
		last->length += run->length;
		return true;
	}
	if (last->length != run->length || (run->count > 1 && run->stride != stride) ||
	    run->offset != last->offset + (int64_t)last->count * stride)
		return false;
	last->stride = stride;
	last->count += run->count;
	return true;
}

static void append(struct layout *layout, struct run run)
{
	if (run.stride == (int64_t)run.length)
		run = (struct run){ .offset = run.offset,
				    .length = run.length * run.count,
				    .count = 1 };
	if (layout->nr_runs && extend(&layout->runs[layout->nr_runs - 1], &run))
		return;
	if (layout->nr_runs == layout->room) {
		size_t room = 2 * layout->room ?: 1;
		struct run *runs = room > MAX_RUNS ? NULL :
						     reallocarray(layout->runs, room, sizeof(run));

		if (!runs) {
			layout->opaque = true;
			return;
		}
		layout->runs = runs;
		layout->room = room;
	}
	layout->runs[layout->nr_runs++] = run;
}

/* Appends @count copies of @part, which start every @stride bytes from @offset. */
static void repeat(struct layout *layout, const struct layout *part, int64_t offset, int64_t count,
		   int64_t stride)
{
	const struct run *only = part->nr_runs == 1 ? part->runs : NULL;

	layout->opaque |= part->opaque;
	if (!count || !part->nr_runs)
		return;
	if (only && (only->count == 1 || only->stride * (int64_t)only->count == stride)) {
		append(layout, (struct run){ .offset = offset + only->offset,
					     .stride = only->count == 1 ? stride : only->stride,
					     .length = only->length,
					     .count = only->count * count });
		return;
	}
	for (int64_t i = 0; i < count && !layout->opaque; i++)
		for (size_t j = 0; j < part->nr_runs; j++) {
			struct run run = part->runs[j];

			run.offset += offset + i * stride;
			append(layout, run);
		}
}

/* Makes @part into @count copies of itself. */
static void repeat_in_place(struct layout *part, int64_t offset, int64_t count, int64_t stride)
{
	struct layout copies = {};

	repeat(&copies, part, offset, count, stride);
	free(part->runs);
	*part = copies;
}

static struct contents envelope_of(mpi_handle type)
{
	struct contents contents = {};
	int64_t counts[4] = {};
	int combiner = -1;

	/* The older call is an error on a type that was made with 64-bit counts. */
	if (mpi.Type_get_envelope_c)
		mpi.Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3],
					&combiner);
	if (!counts[2])
		mpi.Type_get_envelope(type, &contents.nr_integers, &contents.nr_addresses,
				      &contents.nr_types, &combiner);
	while (contents.combiner < OTHER &&
	       (counts[2] || combiners[mpi.abi][contents.combiner] != combiner))
		contents.combiner++;
	return contents;
}

static bool is_predefined(enum combiner combiner)
{
	return combiner == NAMED || (combiner >= F90_REAL && combiner <= F90_INTEGER);
}

static struct layout flatten(mpi_handle type);

/* MPI_Type_get_contents() gives new handles for derived types. */
static struct layout flatten_part(const struct contents *contents, int index)
{
	mpi_handle type = abi_handle_at(contents->types, index);
	struct layout part = flatten(type);

	if (!is_predefined(envelope_of(type).combiner))
		mpi.Type_free(&type);
	return part;
}

static void add_subarray(struct layout *layout, struct layout *part, const int *integers)
{
	int dimensions = integers[0];
	const int *sizes = integers + 1, *subsizes = sizes + dimensions,
		  *starts = subsizes + dimensions;
	int64_t stride = part->extent;

	for (int i = 0; i < dimensions; i++) {
		int d = starts[dimensions] == mpi.order_c ? dimensions - 1 - i : i;

		repeat_in_place(part, starts[d] * stride, subsizes[d], stride);
		stride *= sizes[d];
	}
	repeat(layout, part, 0, 1, 0);
}

static void add_indexed(struct layout *layout, const struct layout *part,
			const struct contents *contents)
{
	bool one_length = contents->combiner == INDEXED_BLOCK ||
			  contents->combiner == HINDEXED_BLOCK;
	int count = contents->integers[0];
	const int *lengths = contents->integers + 1, *indices = lengths + (one_length ? 1 : count);

	for (int i = 0; i < count; i++)
		repeat(layout, part,
		       contents->nr_addresses ? contents->addresses[i] : indices[i] * part->extent,
		       lengths[one_length ? 0 : i], part->extent);
}

static void add_part(struct layout *layout, const struct contents *contents, int index)
{
	struct layout part = flatten_part(contents, index);
	const int *integers = contents->integers;
	int64_t extent = part.extent;

	switch (contents->combiner) {
	case DUP:
	case RESIZED:
		repeat(layout, &part, 0, 1, 0);
		break;
	case CONTIGUOUS:
		repeat(layout, &part, 0, integers[0], extent);
		break;
	case VECTOR:
	case HVECTOR:
		repeat_in_place(&part, 0, integers[1], extent);
		repeat(layout, &part, 0, integers[0],
		       contents->nr_addresses ? contents->addresses[0] : integers[2] * extent);
		break;
	case STRUCT:
		repeat(layout, &part, contents->addresses[index], integers[1 + index], extent);
		break;
	case SUBARRAY:
		add_subarray(layout, &part, integers);
		break;
	default:
		add_indexed(layout, &part, contents);
	}
	free(part.runs);
}

static void add_contents(struct layout *layout, mpi_handle type, struct contents *contents)
{
	contents->integers = calloc(contents->nr_integers + 1, sizeof(int));
	contents->addresses = calloc(contents->nr_addresses + 1, sizeof(int64_t));
	contents->types = calloc(contents->nr_types + 1, sizeof(mpi_handle));
	if (!contents->integers || !contents->addresses || !contents->types ||
	    mpi.Type_get_contents(type, contents->nr_integers, contents->nr_addresses,
				  contents->nr_types, contents->integers, contents->addresses,
				  contents->types))
		layout->opaque = true;
	else
		for (int i = 0; i < contents->nr_types; i++)
			add_part(layout, contents, i);
	free(contents->integers);
	free(contents->addresses);
	free(contents->types);
}

static struct layout flatten(mpi_handle type)
{
	struct contents contents = envelope_of(type);
	int64_t size = 0, start = 0, span = 0;
	struct layout layout = {};

	mpi.Type_size_x(type, &size);
	mpi.Type_get_extent_x(type, &start, &layout.extent);
	mpi.Type_get_true_extent_x(type, &start, &span);
	layout.size = size;
	if (!size)
		return layout;
	if (is_predefined(contents.combiner) && span == size)
		append(&layout, (struct run){ .offset = start, .length = size, .count = 1 });
	else if (is_predefined(contents.combiner) || contents.combiner == OTHER)
		layout.opaque = true;
	else
		add_contents(&layout, type, &contents);
	return layout;
}

static int forget(mpi_handle type, int unused_key, void *attribute, void *unused)
{
	struct layout *layout = attribute;

	free(layout->runs);
	free(layout);
	return MPI_SUCCESS;
}

static struct layout *attach(mpi_handle type)
{
	struct layout *layout = malloc(sizeof(*layout));
	size_t bytes = 0;

	if (!layout)
		return NULL;
	*layout = flatten(type);
	for (size_t i = 0; i < layout->nr_runs; i++) {
		layout->runs[i].before = bytes;
		bytes += layout->runs[i].length * layout->runs[i].count;
	}
	if (layout->opaque || bytes != layout->size) {
		free(layout->runs);
		*layout = (struct layout){ layout->size, layout->extent, .opaque = true };
	}
	mpi.Type_set_attr(type, key, layout);
	return layout;
}

const struct layout *layout_of(mpi_handle type)
{
	struct layout *layout = NULL;
	int found = 0;

	pthread_mutex_lock(&lock);
	if (!has_key)
		has_key = !mpi.Type_create_keyval(abi_copy_nothing, forget, &key, NULL);
	if (!mpi.Type_get_attr(type, key, &layout, &found) && !found)
		layout = attach(type);
	pthread_mutex_unlock(&lock);
	return layout;
}

void layout_forget_key(void)
{
	pthread_mutex_lock(&lock);
	has_key = false;
	pthread_mutex_unlock(&lock);
}
