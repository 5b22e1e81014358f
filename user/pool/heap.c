// SPDX-License-Identifier: MIT
/*
 * Each block has a stretch of a sparse file to itself, long enough for any value. So there is no
 * fragmentation, and no free list that a killed process could leave half changed.
 */
#include "heap.h"
#include "os/region.h"
#include "shared/eventcount.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MAX_BLOCKS 4096
#define MAX_HOLDS 16384
#define BLOCK_SPAN (1ULL << 31)
#define GRAIN (64 * 1024UL)
/* Fresh pages cost several times a copy, so a free block keeps its own for this long. */
#define KEEP_NS 1000000000

/* Longer than a holder of the lock is usually preempted for. */
#define LOCK_TIMEOUT_NS 20000000

struct block {
	size_t resident;
	int64_t released_at; /* written without the lock */
};

struct hold {
	int holder; /* 0: the hold is free. Written last */
	int lender; /* 0 once accepted */
	int block;
};

/*
 * @lock is needed to add a hold or to change a block. A hold is dropped without it, so a block that
 * is seen unused under the lock stays so. The table is valid after each single store, so the death
 * of the lock's owner leaves nothing to repair.
 */
struct heap_table {
	pthread_mutex_t lock;
	int nr_blocks, nr_holds; /* those above are free */
	struct block blocks[MAX_BLOCKS];
	struct hold holds[MAX_HOLDS];
};

/* Fails if the owner seems to be stopped, and then fails at once until the lock is seen free. */
static bool lock_table(struct heap *heap)
{
	pthread_mutex_t *lock = &heap->table->lock;
	int error = pthread_mutex_trylock(lock);

	if (error == EBUSY && !sluice_load(&heap->stalled)) {
		struct timespec end;

		clock_gettime(CLOCK_REALTIME, &end);
		end.tv_nsec += LOCK_TIMEOUT_NS;
		end.tv_sec += end.tv_nsec / 1000000000;
		end.tv_nsec %= 1000000000;
		error = pthread_mutex_timedlock(lock, &end);
	}
	if (error == EOWNERDEAD)
		error = pthread_mutex_consistent(lock);
	sluice_store(&heap->stalled, !!error);
	return !error;
}

static void unlock_table(struct heap_table *table)
{
	pthread_mutex_unlock(&table->lock);
}

/* Sets the entry of @used, which starts as zeros, for each block that has a hold. */
static void find_used(struct heap_table *table, bool *used)
{
	for (int i = sluice_load(&table->nr_holds) - 1; i >= 0; i--)
		if (sluice_load(&table->holds[i].holder))
			used[table->holds[i].block] = true;
}

void heap_create(struct heap *heap)
{
	pthread_mutexattr_t attributes;
	struct rlimit limit;
	void *table;

	*heap = (struct heap){ .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	/* To pass `ulimit -f` is a signal, not an error. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < MAX_BLOCKS * BLOCK_SPAN)
		return;
	heap->fd = sluice_region_create("sluice-values", MAX_BLOCKS * BLOCK_SPAN);
	if (heap->fd < 0)
		return;
	table = mmap(NULL, sizeof(struct heap_table), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (table == MAP_FAILED)
		return;
	heap->table = table;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&heap->table->lock, &attributes);
}

void heap_destroy(struct heap *heap)
{
	if (heap->table)
		munmap(heap->table, sizeof(struct heap_table));
	if (heap->fd >= 0)
		close(heap->fd);
}

static void unmap(struct view *view)
{
	if (view->address)
		munmap(view->address, view->length);
	view->address = NULL;
}

void heap_drop_views(struct heap *heap)
{
	pthread_mutex_lock(&heap->lock);
	for (int i = 0; i < HEAP_SPARE_VIEWS; i++)
		unmap(&heap->spare[i]);
	pthread_mutex_unlock(&heap->lock);
}

static bool reuse_view(struct heap *heap, struct view *view)
{
	pthread_mutex_lock(&heap->lock);
	for (int i = 0; i < HEAP_SPARE_VIEWS && !view->address; i++) {
		struct view *spare = &heap->spare[i];

		if (spare->address && spare->block == view->block &&
		    spare->writable == view->writable && spare->length >= view->length) {
			*view = *spare;
			spare->address = NULL;
		}
	}
	pthread_mutex_unlock(&heap->lock);
	return view->address;
}

static void spare_view(struct heap *heap, const struct view *view)
{
	struct view evicted;
	int i = 0;

	pthread_mutex_lock(&heap->lock);
	while (i < HEAP_SPARE_VIEWS && heap->spare[i].address)
		i++;
	if (i == HEAP_SPARE_VIEWS)
		i = heap->oldest++ % HEAP_SPARE_VIEWS;
	evicted = heap->spare[i];
	heap->spare[i] = *view;
	pthread_mutex_unlock(&heap->lock);
	unmap(&evicted);
}

static bool map_view(struct heap *heap, struct view *view)
{
	void *address;

	if (reuse_view(heap, view))
		return true;
	address = mmap(NULL, view->length, PROT_READ | (view->writable ? PROT_WRITE : 0),
		       MAP_SHARED | MAP_POPULATE, heap->fd, view->block * BLOCK_SPAN);
	if (address == MAP_FAILED)
		return false;
	view->address = address;
	return true;
}

static int add_hold(struct heap_table *table, int block, int holder, int lender)
{
	int i = 0;

	while (i < table->nr_holds && sluice_load(&table->holds[i].holder))
		i++;
	if (i == MAX_HOLDS)
		return -1;
	if (i == table->nr_holds)
		sluice_store(&table->nr_holds, i + 1);
	table->holds[i].block = block;
	table->holds[i].lender = lender;
	sluice_store(&table->holds[i].holder, holder);
	return i;
}

/* Several processes may drop a dead one's hold at once. */
static void drop_hold(struct heap_table *table, struct hold *hold, int holder)
{
	sluice_store(&table->blocks[hold->block].released_at, sluice_now());
	sluice_cas(&hold->holder, holder, 0);
}

/* The smallest free block that has the pages and wastes under half, or else the one most nearly. */
static int choose_block(struct heap_table *table, size_t length)
{
	struct block *fit = NULL, *growing = NULL;
	bool used[MAX_BLOCKS] = {};

	find_used(table, used);
	for (struct block *b = table->blocks; b < table->blocks + table->nr_blocks; b++) {
		if (used[b - table->blocks] || b->resident > 2 * length)
			continue;
		if (b->resident >= length && (!fit || b->resident < fit->resident))
			fit = b;
		if (!growing || b->resident > growing->resident)
			growing = b;
	}
	if (growing)
		return (fit ?: growing) - table->blocks;
	return table->nr_blocks < MAX_BLOCKS ? table->nr_blocks++ : -1;
}

static size_t length_for(size_t size)
{
	return (size + GRAIN - 1) / GRAIN * GRAIN;
}

bool heap_allocate(struct heap *heap, size_t size, struct lease *out)
{
	struct heap_table *table = heap->table;
	size_t length = length_for(size);
	bool grown = false;
	int block;

	if (!table || !lock_table(heap))
		return false;
	block = choose_block(table, length);
	out->hold = block < 0 ? -1 : add_hold(table, block, heap->self, 0);
	if (out->hold >= 0 && table->blocks[block].resident < length) {
		table->blocks[block].resident = length;
		grown = true;
	}
	unlock_table(table);
	if (out->hold < 0)
		return false;

	out->view = (struct view){ .length = length, .block = block, .writable = true };
	/* Without its pages in hand, a shortage of memory would be SIGBUS. */
	if ((!grown || !fallocate(heap->fd, 0, block * BLOCK_SPAN, length)) &&
	    map_view(heap, &out->view))
		return true;
	heap_release(heap, out);
	return false;
}

void heap_release(struct heap *heap, const struct lease *lease)
{
	if (lease->view.address)
		spare_view(heap, &lease->view);
	drop_hold(heap->table, &heap->table->holds[lease->hold], heap->self);
}

int heap_lend(struct heap *heap, const struct lease *lease, int to)
{
	int hold;

	if (!lock_table(heap))
		return -1;
	hold = add_hold(heap->table, lease->view.block, to, heap->self);
	unlock_table(heap->table);
	return hold;
}

bool heap_accept(struct heap *heap, int hold, size_t size, struct lease *out)
{
	struct heap_table *table = heap->table;

	table->holds[hold].lender = 0;
	*out = (struct lease){ hold,
			       { .length = length_for(size), .block = table->holds[hold].block } };
	if (map_view(heap, &out->view))
		return true;
	heap_release(heap, out);
	return false;
}

void heap_forget(struct heap *heap, bool (*dead)(void *context, int id), void *context)
{
	struct heap_table *table = heap->table;

	for (int i = table ? sluice_load(&table->nr_holds) - 1 : -1; i >= 0; i--) {
		struct hold *hold = &table->holds[i];
		int holder = sluice_load(&hold->holder);
		int responsible = holder == heap->self ? hold->lender : holder;

		if (holder && responsible && dead(context, responsible))
			drop_hold(table, hold, holder);
	}
}

void heap_trim(struct heap *heap)
{
	struct heap_table *table = heap->table;
	int64_t stale = sluice_now() - KEEP_NS;
	bool used[MAX_BLOCKS] = {};

	if (!table || !lock_table(heap))
		return;
	find_used(table, used);
	for (int i = table->nr_blocks - 1; i >= 0; i--) {
		struct block *block = &table->blocks[i];

		if (used[i] || sluice_load(&block->released_at) > stale)
			continue;
		if (block->resident)
			fallocate(heap->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				  i * BLOCK_SPAN, BLOCK_SPAN);
		block->resident = 0;
		table->nr_blocks -= i == table->nr_blocks - 1;
	}
	while (table->nr_holds && !sluice_load(&table->holds[table->nr_holds - 1].holder))
		sluice_store(&table->nr_holds, table->nr_holds - 1);
	unlock_table(table);
}

uint64_t heap_bytes_in_use(struct heap *heap)
{
	bool used[MAX_BLOCKS] = {};
	uint64_t bytes = 0;

	if (!heap->table)
		return 0;
	find_used(heap->table, used);
	for (int i = 0; i < MAX_BLOCKS; i++)
		if (used[i])
			bytes += heap->table->blocks[i].resident;
	return bytes;
}
