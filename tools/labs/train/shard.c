// SPDX-License-Identifier: MIT
#include <float.h>
#include <sys/mman.h>

#include "common/huge_page.h"
#include "shard.h"

/* The kernel moves page tables to grow a mapping, so rows are never copied or held twice. */
static bool make_room(struct shard *shard, size_t more)
{
	size_t used = (char *)shard->end - (char *)shard->rows, room;
	void *rows;

	if (used + more <= shard->room)
		return true;
	room = (used + used / 2 + more + HUGE_PAGE) & -HUGE_PAGE;
	if (shard->rows)
		rows = mremap(shard->rows, shard->room, room, MREMAP_MAYMOVE);
	else
		rows = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (rows == MAP_FAILED)
		return false;
	if (shard->rows)
		madvise(rows, room, MADV_HUGEPAGE);
	shard->rows = rows;
	shard->end = (struct packed_row *)((char *)rows + used);
	shard->room = room;
	return true;
}

static bool all_ones(const struct row *row)
{
	for (size_t i = 0; i < row->count; i++)
		if (row->entries[i].value != 1)
			return false;
	return true;
}

/* Takes the smallest form. The room is fresh from the kernel, so a run's gaps are already zero. */
static void pack(struct packed_row *packed, const struct row *row)
{
	const struct entry *entries = row->entries;
	size_t count = row->count, span;
	uint32_t *indices;

	*packed = (struct packed_row){ row->label.key, count, ROW_ONES };
	if (!all_ones(row)) {
		span = entries[count - 1].index - entries[0].index + 1;
		if (2 * span <= 3 * count) {
			packed->first = entries[0].index;
			packed->count = span;
			for (size_t i = 0; i < count; i++)
				packed->values[entries[i].index - packed->first] = entries[i].value;
			return;
		}
		packed->first = ROW_SPARSE;
		for (size_t i = 0; i < count; i++)
			packed->values[i] = entries[i].value;
	}
	indices = row_indices(packed);
	for (size_t i = 0; i < count; i++)
		indices[i] = entries[i].index;
}

static bool add_row(void *context, const struct row *row, struct fault *fault)
{
	struct shard *shard = context;
	struct shard_summary *summary = &shard->summary;

	if (!make_room(shard, 2 * sizeof(struct packed_row) + 12 * row->count))
		return fault_set(fault, "the rows do not fit in memory");
	pack(shard->end, row);
	shard->end = row_next(shard->end);
	summary->rows++;
	summary->entries += row->count;
	if (row->count)
		summary->index_limit = MAX(summary->index_limit,
					   row->entries[row->count - 1].index + 1);
	return true;
}

bool shard_load(struct shard *shard, const struct reader *reader, unsigned int part,
		unsigned int parts, struct profile *profile, struct fault *fault)
{
	return reader_scan(reader, &(struct scan){ part, parts, add_row, shard, profile }, fault);
}

void shard_free(struct shard *shard)
{
	if (shard->rows)
		munmap(shard->rows, shard->room);
	*shard = (struct shard){};
}

static void add_value(struct moments *moments, double value)
{
	moments->sum += value;
	moments->squares += value * value + DBL_MIN;
}

static void add_values(struct moments *restrict moments, const struct packed_row *row)
{
	const uint32_t *indices = row_indices(row);

	if (row->first == ROW_ONES)
		for (size_t i = 0; i < row->count; i++)
			add_value(&moments[indices[i]], 1);
	else if (row->first == ROW_SPARSE)
		for (size_t i = 0; i < row->count; i++)
			add_value(&moments[indices[i]], row->values[i]);
	else
		for (size_t i = 0; i < row->count; i++)
			add_value(&moments[row->first + i], row->values[i]);
}

GArray *shard_columns(const struct shard *shard)
{
	GArray *columns = g_array_new(false, false, sizeof(struct column_total));
	g_autofree struct moments *moments = g_new0(struct moments, shard->summary.index_limit);
	const struct packed_row *row;

	shard_for_each(row, shard)
		add_values(moments, row);
	for (size_t i = 0; i < shard->summary.index_limit; i++)
		if (moments[i].squares)
			g_array_append_vals(columns, &(struct column_total){ i, moments[i] }, 1);
	return columns;
}

void shard_renumber(struct shard *shard, const uint32_t *indices, size_t count)
{
	g_autofree uint32_t *places = g_new0(uint32_t, indices[count - 1] + 1);
	struct packed_row *row;

	for (size_t i = 0; i < count; i++)
		places[indices[i]] = i;
	shard_for_each(row, shard) {
		uint32_t *own = row_indices(row);

		if (row->first < ROW_ONES)
			row->first = places[row->first];
		else
			for (size_t i = 0; i < row->count; i++)
				own[i] = places[own[i]];
	}
}
