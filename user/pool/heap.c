// SPDX-License-Identifier: MIT
/*
 * Each block has a stretch of a sparse file to itself, long enough for any value. So there is no
 * fragmentation, and no free list that a killed process could leave half changed.
 */
#include "heap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_BLOCKS 4096
#define MAX_HOLDS 16384
#define BLOCK_SPAN (1ULL << 31)
#define GRAIN (64 * 1024UL)
/* Fresh pages cost several times a copy, so a free block keeps its own for this long. */
#define KEEP_NS 1000000000

struct block {
	size_t resident;
	int64_t freed_at;
	unsigned int holds;
};

struct hold {
	int holder; /* 0: the hold is free. Written last */
	int lender; /* 0 once accepted */
	int block;
};

/* All under @lock. If its owner dies, the holds are the truth, and the counts are made anew. */
struct ledger {
	pthread_mutex_t lock;
	int nr_blocks, nr_holds; /* those above are free */
	struct block blocks[MAX_BLOCKS];
	struct hold holds[MAX_HOLDS];
};

static void lock_ledger(struct ledger *ledger)
{
	if (pthread_mutex_lock(&ledger->lock) != EOWNERDEAD)
		return;
	for (int i = 0; i < ledger->nr_blocks; i++)
		ledger->blocks[i].holds = 0;
	for (int i = 0; i < ledger->nr_holds; i++)
		if (ledger->holds[i].holder)
			ledger->blocks[ledger->holds[i].block].holds++;
	pthread_mutex_consistent(&ledger->lock);
}

static void unlock_ledger(struct ledger *ledger)
{
	pthread_mutex_unlock(&ledger->lock);
}

void heap_create(struct heap *heap)
{
	pthread_mutexattr_t attributes;
	struct rlimit limit;
	void *ledger;

	*heap = (struct heap){ .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	/* To pass `ulimit -f` is a signal, not an error. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < MAX_BLOCKS * BLOCK_SPAN)
		return;
	heap->fd = sluice_region_create("sluice-values", MAX_BLOCKS * BLOCK_SPAN);
	if (heap->fd < 0)
		return;
	ledger = mmap(NULL, sizeof(struct ledger), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (ledger == MAP_FAILED)
		return;
	heap->ledger = ledger;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&heap->ledger->lock, &attributes);
}

void heap_destroy(struct heap *heap)
{
	if (heap->ledger)
		munmap(heap->ledger, sizeof(struct ledger));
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

static int add_hold(struct ledger *ledger, int block, int holder, int lender)
{
	int i = 0;

	while (i < ledger->nr_holds && ledger->holds[i].holder)
		i++;
	if (i == MAX_HOLDS)
		return -1;
	ledger->nr_holds += i == ledger->nr_holds;
	ledger->holds[i].block = block;
	ledger->holds[i].lender = lender;
	sluice_store(&ledger->holds[i].holder, holder);
	ledger->blocks[block].holds++;
	return i;
}

static void drop_hold(struct ledger *ledger, struct hold *hold)
{
	struct block *block = &ledger->blocks[hold->block];

	hold->holder = 0;
	if (!--block->holds)
		block->freed_at = sluice_now();
}

/* The smallest free block that has the pages and wastes under half, or else the one most nearly. */
static int choose_block(struct ledger *ledger, size_t length)
{
	struct block *fit = NULL, *growing = NULL;

	for (struct block *b = ledger->blocks; b < ledger->blocks + ledger->nr_blocks; b++) {
		if (b->holds || b->resident > 2 * length)
			continue;
		if (b->resident >= length && (!fit || b->resident < fit->resident))
			fit = b;
		if (!growing || b->resident > growing->resident)
			growing = b;
	}
	if (growing)
		return (fit ?: growing) - ledger->blocks;
	return ledger->nr_blocks < MAX_BLOCKS ? ledger->nr_blocks++ : -1;
}

static size_t length_for(size_t size)
{
	return (size + GRAIN - 1) / GRAIN * GRAIN;
}

bool heap_allocate(struct heap *heap, size_t size, struct lease *out)
{
	struct ledger *ledger = heap->ledger;
	size_t length = length_for(size);
	bool grown = false;
	int block;

	if (!ledger)
		return false;
	lock_ledger(ledger);
	block = choose_block(ledger, length);
	out->hold = block < 0 ? -1 : add_hold(ledger, block, heap->self, 0);
	if (out->hold >= 0 && ledger->blocks[block].resident < length) {
		ledger->blocks[block].resident = length;
		grown = true;
	}
	unlock_ledger(ledger);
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
	lock_ledger(heap->ledger);
	drop_hold(heap->ledger, &heap->ledger->holds[lease->hold]);
	unlock_ledger(heap->ledger);
}

int heap_lend(struct heap *heap, const struct lease *lease, int to)
{
	int hold;

	lock_ledger(heap->ledger);
	hold = add_hold(heap->ledger, lease->view.block, to, heap->self);
	unlock_ledger(heap->ledger);
	return hold;
}

bool heap_accept(struct heap *heap, int hold, size_t size, struct lease *out)
{
	struct ledger *ledger = heap->ledger;

	lock_ledger(ledger);
	ledger->holds[hold].lender = 0;
	*out = (struct lease){ hold,
			       { .length = length_for(size), .block = ledger->holds[hold].block } };
	unlock_ledger(ledger);
	if (map_view(heap, &out->view))
		return true;
	heap_release(heap, out);
	return false;
}

void heap_forget(struct heap *heap, bool (*dead)(void *context, int id), void *context)
{
	struct ledger *ledger = heap->ledger;

	if (!ledger)
		return;
	lock_ledger(ledger);
	for (struct hold *hold = ledger->holds; hold < ledger->holds + ledger->nr_holds; hold++) {
		int answerable = hold->holder == heap->self ? hold->lender : hold->holder;

		if (hold->holder && answerable && dead(context, answerable))
			drop_hold(ledger, hold);
	}
	unlock_ledger(ledger);
}

void heap_trim(struct heap *heap)
{
	struct ledger *ledger = heap->ledger;
	int64_t stale = sluice_now() - KEEP_NS;

	if (!ledger)
		return;
	lock_ledger(ledger);
	for (int i = ledger->nr_blocks - 1; i >= 0; i--) {
		struct block *block = &ledger->blocks[i];

		if (block->holds || block->freed_at > stale)
			continue;
		if (block->resident)
			fallocate(heap->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				  i * BLOCK_SPAN, BLOCK_SPAN);
		block->resident = 0;
		ledger->nr_blocks -= i == ledger->nr_blocks - 1;
	}
	while (ledger->nr_holds && !ledger->holds[ledger->nr_holds - 1].holder)
		ledger->nr_holds--;
	unlock_ledger(ledger);
}

uint64_t heap_bytes_in_use(struct heap *heap)
{
	struct ledger *ledger = heap->ledger;
	uint64_t bytes = 0;

	if (!ledger)
		return 0;
	lock_ledger(ledger);
	for (int i = 0; i < ledger->nr_blocks; i++)
		if (ledger->blocks[i].holds)
			bytes += ledger->blocks[i].resident;
	unlock_ledger(ledger);
	return bytes;
}
