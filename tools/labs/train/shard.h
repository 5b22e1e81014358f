/* SPDX-License-Identifier: MIT */
/* The rows that one worker holds, packed for passes from first to last. */
#ifndef TRAIN_SHARD_H
#define TRAIN_SHARD_H

#include "reader.h"

/* A row whose @first is an index is a run: it has the values of the features from there on. */
#define ROW_SPARSE UINT32_MAX	  /* values, then their indices */
#define ROW_ONES (UINT32_MAX - 1) /* indices alone */

struct packed_row {
	double label;
	uint32_t count, first;
	double values[];
};

static inline uint32_t *row_indices(const struct packed_row *row)
{
	return (uint32_t *)(row->values + (row->first == ROW_ONES ? 0 : row->count));
}

static inline struct packed_row *row_next(const struct packed_row *row)
{
	size_t words = row->first < ROW_ONES ? 0 : (row->count + 1) / 2;

	return (struct packed_row *)((double *)row_indices(row) + words);
}

/* The same for a pass. Among scattered reads of weights, the CPU falls behind in fetching rows. */
static inline struct packed_row *row_advance(const struct packed_row *row)
{
	struct packed_row *next = row_next(row);

	if (row->first >= ROW_ONES)
		for (const char *at = (const char *)row; at < (const char *)next; at += 64)
			__builtin_prefetch(at + 2048);
	return next;
}

struct shard_summary {
	uint64_t rows, entries;
	uint32_t index_limit; /* one more than the highest index */
};

struct shard {
	struct packed_row *rows, *end;
	size_t room; /* bytes mapped at @rows */
	struct shard_summary summary;
};

#define shard_for_each(row, shard) \
	for ((row) = (shard)->rows; (row) < (shard)->end; (row) = row_advance(row))

/* Adds @part of @parts of the file to @shard, which starts as zeros. */
bool shard_load(struct shard *shard, const struct reader *reader, unsigned int part,
		unsigned int parts, struct profile *profile, struct fault *fault);
void shard_free(struct shard *shard);

/* Of a feature's values. @squares is 0 only if no row holds the feature. */
struct moments {
	double sum, squares;
};

struct column_total {
	uint64_t index;
	struct moments moments;
};

/* An array of the column_total of each feature that the shard holds, by index. */
GArray *shard_columns(const struct shard *shard);
/* Renumbers the features by their places among @indices, which are sorted and include them all. */
void shard_renumber(struct shard *shard, const uint32_t *indices, size_t count);

#endif
