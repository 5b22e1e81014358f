// SPDX-License-Identifier: MIT
#include "timeline.h"

#include <sys/mman.h>

#include "common/huge_page.h"

/* When the moments run out they are numbered anew, which costs a pass over the table. */
#define MOMENTS_PER_LINE 64
#define BATCH 128
#define MIN_BUCKETS 4096

typedef int64_t lanes __attribute__((vector_size(32)));

/* Moves the lanes back by one, behind the first of @front. */
#define PUSH(old, front) __builtin_shufflevector(old, front, 4, 0, 1, 2)

/* The latest first, so the line that a new one pushes out is older than all that stay. */
struct bucket {
	lanes lines, moments;
};

struct timeline {
	struct bucket *buckets;
	GHashTable
		*overflow; /* the moments of lines that were pushed out of a bucket while cached */
	uint64_t *marks, *dirty; /* a bit for each moment. Those to come are marked beforehand */
	bool dirtied;		 /* a line has been dirty */
	uint32_t nr_buckets;
	uint32_t oldest, now, end; /* moment 0 is before every mark */
	uint32_t empty;		   /* of the marks, those that stand for no line yet */
};

static __always_inline uint64_t bit_of(uint32_t moment)
{
	return 1ULL << moment % 64;
}

/* The cached lines get the first moments. */
static void rewind_marks(struct timeline *t)
{
	memset(t->marks, 0xff, t->end / 8);
	t->marks[0] &= ~bit_of(0);
	t->oldest = 1;
	t->now = 1 + t->end / MOMENTS_PER_LINE;
}

static guint hash_line(gconstpointer line)
{
	return store_hash((uintptr_t)line) >> 32;
}

struct timeline *timeline_new(uint32_t lines)
{
	struct timeline *t = g_new(struct timeline, 1);
	size_t size;

	*t = (struct timeline){ .overflow = g_hash_table_new(hash_line, NULL),
				.nr_buckets = MAX(lines, MIN_BUCKETS),
				.end = lines * MOMENTS_PER_LINE,
				.empty = lines };
	size = t->nr_buckets * sizeof(*t->buckets);
	t->buckets = g_aligned_alloc(1, size, HUGE_PAGE);
	madvise(t->buckets, size, MADV_HUGEPAGE);
	memset(t->buckets, 0, size);
	t->marks = g_new(uint64_t, t->end / 64);
	t->dirty = g_new0(uint64_t, t->end / 64);
	rewind_marks(t);
	return t;
}

void timeline_free(struct timeline *t)
{
	g_aligned_free(t->buckets);
	g_hash_table_unref(t->overflow);
	g_free(t->marks);
	g_free(t->dirty);
	g_free(t);
}

/* @before has, for each 64 moments, how many marks precede them. */
static __always_inline uint32_t renumbered(const struct timeline *t, const uint32_t *before,
					   uint32_t moment)
{
	uint64_t earlier = t->marks[moment / 64] & (bit_of(moment) - 1);

	return (moment >= t->oldest) * (1 + before[moment / 64] + __builtin_popcountll(earlier));
}

static __cloned void renumber_lines(const struct timeline *t)
{
	g_autofree uint32_t *before = g_new0(uint32_t, t->end / 64);
	GHashTableIter iter;
	gpointer moment;

	for (uint32_t i = 1; i < t->end / 64; i++)
		before[i] = before[i - 1] + __builtin_popcountll(t->marks[i - 1]);
	for (struct bucket *bucket = t->buckets; bucket < t->buckets + t->nr_buckets; bucket++)
		for (int i = 0; i < 4; i++)
			bucket->moments[i] = renumbered(t, before, bucket->moments[i]);
	for (g_hash_table_iter_init(&iter, t->overflow);
	     g_hash_table_iter_next(&iter, NULL, &moment);) {
		moment = GUINT_TO_POINTER(renumbered(t, before, GPOINTER_TO_UINT(moment)));
		if (moment)
			g_hash_table_iter_replace(&iter, moment);
		else
			g_hash_table_iter_remove(&iter);
	}
}

static void close_gaps(struct timeline *t)
{
	uint32_t next = 1;

	renumber_lines(t);
	for (uint32_t i = 0; i < t->end / 64; i++) {
		uint64_t dirty = t->dirty[i];

		t->dirty[i] = 0;
		for (uint64_t marks = t->marks[i]; marks; marks &= marks - 1, next++)
			t->dirty[next / 64] |= dirty & marks & -marks ? bit_of(next) : 0;
	}
	rewind_marks(t);
}

/* Returns the last use of @line, and keeps that of the one that it will push out of @bucket. */
static __attribute__((noinline)) uint32_t swap_with_overflow(GHashTable *overflow,
							     const struct bucket *bucket,
							     uint64_t line)
{
	gpointer last = NULL;

	g_hash_table_steal_extended(overflow, GSIZE_TO_POINTER(line), NULL, &last);
	g_hash_table_insert(overflow, GSIZE_TO_POINTER(bucket->lines[3]),
			    GUINT_TO_POINTER(bucket->moments[3]));
	return GPOINTER_TO_UINT(last);
}

static __always_inline struct bucket *bucket_of(const struct timeline *t, uint64_t line)
{
	return &t->buckets[(store_hash(line) >> 32) * t->nr_buckets >> 32];
}

/* Notes that @line is used @now, and returns when it last was. */
static __always_inline uint32_t use_line(const struct timeline *t, struct bucket *bucket,
					 int64_t line, int64_t now)
{
	const struct bucket old = *bucket;
	const lanes none = {}, found = old.lines == line, lasts = old.moments & found;
	uint32_t last = lasts[0] | lasts[1] | lasts[2] | lasts[3];
	lanes stay = PUSH(found, none); /* those behind it */

	stay |= PUSH(stay, none);
	stay |= PUSH(stay, none);
	if (G_UNLIKELY(old.moments[3] * !last >= t->oldest))
		last = swap_with_overflow(t->overflow, bucket, line);
	bucket->lines = (old.lines & stay) | (PUSH(old.lines, none + line) & ~stay);
	bucket->moments = (old.moments & stay) | (PUSH(old.moments, none + now) & ~stay);
	return last;
}

/* The oldest marks stay in a register, as each access waits on what the last one did to them. */
static __always_inline void move_marks(struct timeline *t, const struct access *accesses,
				       const uint32_t *lasts, size_t count, bool dirtied,
				       struct counts *counts)
{
	uint64_t *marks = t->marks, *dirty = t->dirty, misses = 0, writebacks = 0;
	uint32_t oldest = t->oldest, now = t->now, word = oldest / 64;
	uint64_t waiting = marks[word];

	for (size_t i = 0; i < count; i++, now++) {
		uint32_t last = lasts[i];
		uint64_t miss = last < oldest;
		uint32_t ended = MAX(last, oldest);

		misses += miss;
		if (dirtied) {
			uint64_t was = dirty[ended / 64] >> ended % 64 & 1;
			uint64_t write = !!(accesses[i].kind & ACCESS_WRITE);

			writebacks += was & miss;
			dirty[now / 64] |= (write | (was & ~miss)) << now % 64;
		}
		marks[last / 64] &= ~bit_of(last);
		waiting &= ~((uint64_t)(ended / 64 == word) << ended % 64);
		while (G_UNLIKELY(!waiting)) {
			marks[word++] = 0;
			waiting = marks[word];
		}
		oldest = 64 * word + __builtin_ctzll(waiting);
	}
	marks[word] = waiting;
	t->oldest = oldest;
	t->now = now;
	counts->misses += misses;
	counts->evictions += misses - MIN(misses, t->empty);
	counts->writebacks += writebacks;
	t->empty -= MIN(misses, t->empty);
}

static __always_inline void run_batch(struct timeline *t, const struct geometry *geometry,
				      const struct access *accesses, size_t count,
				      struct counts *counts)
{
	const unsigned int shift = geometry->line_shift;
	const struct timeline before = *t;
	struct bucket *buckets[BATCH];
	uint32_t lasts[BATCH];
	uint8_t kinds = 0;

	for (size_t i = 0; i < count; i++) {
		buckets[i] = bucket_of(&before, accesses[i].address >> shift);
		__builtin_prefetch(buckets[i]);
		kinds |= accesses[i].kind;
	}
	for (size_t i = 0; i < count; i++)
		lasts[i] = use_line(&before, buckets[i], accesses[i].address >> shift,
				    before.now + i);
	t->dirtied |= kinds & ACCESS_WRITE && !geometry->write_through;
	if (t->dirtied)
		move_marks(t, accesses, lasts, count, true, counts);
	else
		move_marks(t, accesses, lasts, count, false, counts);
}

__cloned void timeline_run(struct timeline *t, const struct geometry *geometry,
			   const struct access *accesses, size_t count, struct counts *counts)
{
	for (size_t done = 0; done < count; done += BATCH) {
		if (t->now + BATCH > t->end)
			close_gaps(t);
		run_batch(t, geometry, accesses + done, MIN(count - done, BATCH), counts);
	}
}
