// SPDX-License-Identifier: MIT
#include "sharing.h"

void sharing_init(struct sharing *sharing, unsigned int cores, unsigned int line_shift)
{
	sharing->lines = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	sharing->cores = cores;
	sharing->line_shift = line_shift;
}

void sharing_destroy(struct sharing *sharing)
{
	g_hash_table_unref(sharing->lines);
}

/* A bit of a mask stands for 1 << mask_shift bytes. */
static unsigned int mask_shift(const struct sharing *sharing)
{
	return MAX(sharing->line_shift, 6) - 6;
}

static uint64_t bytes_of(const struct sharing *sharing, const struct access *access)
{
	uint64_t end = (1ull << sharing->line_shift) - 1;
	uint64_t first = access->address & end;
	uint64_t last = MIN(first + MAX(access->size, 1) - 1, end);

	return UINT64_MAX << (first >> mask_shift(sharing)) &
	       UINT64_MAX >> (63 - (last >> mask_shift(sharing)));
}

bool sharing_is_stale(const struct sharing *sharing, uint64_t line, unsigned int core)
{
	const struct shared_line *shared = g_hash_table_lookup(sharing->lines, &line);

	return shared && shared->stale >> core & 1;
}

void sharing_invalidated(struct sharing *sharing, uint64_t line, unsigned int core)
{
	struct shared_line *shared = g_hash_table_lookup(sharing->lines, &line);

	if (!shared) {
		shared = g_malloc0(sizeof(*shared) + sharing->cores * sizeof(*shared->cores));
		shared->line = line;
		g_hash_table_add(sharing->lines, shared);
	}
	shared->stale |= 1ull << core;
}

static void note_miss(struct shared_line *shared, unsigned int core)
{
	uint64_t self = 1ull << core;

	if (shared->stale & self) {
		shared->stale &= ~self;
		shared->suspect |= self;
		shared->false_misses++;
	} else {
		/* It would have missed without any sharing, and that miss fetches what others wrote. */
		shared->suspect &= ~self;
		shared->cores[core].unseen = 0;
	}
}

void sharing_access(struct sharing *sharing, const struct access *access, bool write, bool miss)
{
	uint64_t line = access->address >> sharing->line_shift, bytes = bytes_of(sharing, access);
	struct shared_line *shared = g_hash_table_lookup(sharing->lines, &line);
	unsigned int core = access->core;

	if (!shared)
		return;
	if (miss)
		note_miss(shared, core);
	if (shared->suspect >> core & 1 && shared->cores[core].unseen & bytes) {
		shared->suspect &= ~(1ull << core);
		shared->cores[core].unseen = 0;
		shared->false_misses--;
		shared->true_misses++;
	}
	shared->cores[core].used |= bytes;
	for (uint64_t others = write ? shared->stale : 0; others; others &= others - 1)
		shared->cores[__builtin_ctzll(others)].unseen |= bytes;
}

static int worse_first(const void *left, const void *right)
{
	const struct shared_line *a = *(struct shared_line *const *)left;
	const struct shared_line *b = *(struct shared_line *const *)right;

	if (a->false_misses != b->false_misses)
		return a->false_misses > b->false_misses ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

GPtrArray *sharing_false_lines(const struct sharing *sharing)
{
	GPtrArray *false_lines = g_ptr_array_new();
	GHashTableIter iter;
	void *shared;

	g_hash_table_iter_init(&iter, sharing->lines);
	while (g_hash_table_iter_next(&iter, &shared, NULL))
		if (((struct shared_line *)shared)->false_misses)
			g_ptr_array_add(false_lines, shared);
	g_ptr_array_sort(false_lines, worse_first);
	return false_lines;
}

static void describe_bytes(GString *text, uint64_t mask, unsigned int shift)
{
	uint64_t firsts = mask & ~(mask << 1), lasts = mask & ~(mask >> 1);

	for (const char *gap = " "; firsts; firsts &= firsts - 1, lasts &= lasts - 1, gap = ",")
		g_string_append_printf(text, "%s%llu-%llu", gap,
				       (0ull + __builtin_ctzll(firsts)) << shift,
				       ((1ull + __builtin_ctzll(lasts)) << shift) - 1);
}

char *sharing_describe(const struct sharing *sharing, const struct shared_line *shared)
{
	GString *text = g_string_new(NULL);

	for (unsigned int core = 0; core < sharing->cores; core++) {
		if (!shared->cores[core].used)
			continue;
		g_string_append_printf(text, "%score %u:", text->len ? "; " : "", core);
		describe_bytes(text, shared->cores[core].used, mask_shift(sharing));
	}
	return g_string_free(text, false);
}
