// SPDX-License-Identifier: MIT
/* Buffers that other processes can map: one region each. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "alloc.h"
#include "cancel.h"
#include "region.h"

struct buffer {
	char *base;
	size_t size;
	uint64_t inode;
	int fd;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the tree */
static void *tree;					 /* of struct buffer, by address */
static atomic_size_t nr_buffers; /* lets programs that have none skip the lock */
static _Atomic uint32_t generation;

static void lock_tree(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_tree(void)
{
	pthread_mutex_unlock(&lock);
}

static void hold_lock_across_fork(void)
{
	pthread_atfork(lock_tree, unlock_tree, unlock_tree);
}

/* Ranges that overlap compare equal. */
static int compare(const void *left, const void *right)
{
	const struct buffer *a = left, *b = right;

	return (a->base >= b->base + b->size) - (b->base >= a->base + a->size);
}

static struct buffer *lookup(const void *address)
{
	struct buffer key = { .base = (char *)address, .size = 1 };
	struct buffer **node = tfind(&key, &tree, compare);

	return node ? *node : NULL;
}

static int map_and_insert(struct buffer *buffer)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct stat status;
	void *node;

	if (fstat(buffer->fd, &status))
		return -errno;
	buffer->inode = status.st_ino;
	buffer->base = sluice_region_map(buffer->fd, buffer->size);
	if (!buffer->base)
		return -errno;
	pthread_once(&once, hold_lock_across_fork);
	lock_tree();
	node = tsearch(buffer, &tree, compare);
	unlock_tree();
	return node ? 0 : -ENOMEM;
}

static void destroy(struct buffer *buffer)
{
	SLUICE_DEFER_CANCEL();

	if (buffer->base)
		munmap(buffer->base, buffer->size);
	if (buffer->fd >= 0)
		close(buffer->fd);
	free(buffer);
}

int sluice_alloc(size_t size, void **out)
{
	size_t page = getpagesize();
	struct buffer *buffer;
	int error;

	if (size > PTRDIFF_MAX - page)
		return -ENOMEM;
	buffer = calloc(1, sizeof(*buffer));
	if (!buffer)
		return -ENOMEM;
	buffer->size = size ? (size + page - 1) / page * page : page;
	buffer->fd = sluice_region_create("sluice-buffer", buffer->size);
	error = buffer->fd < 0 ? buffer->fd : map_and_insert(buffer);
	if (error) {
		destroy(buffer);
		return error;
	}
	nr_buffers++;
	*out = buffer->base;
	return 0;
}

void sluice_free(void *address)
{
	struct buffer *buffer;

	if (!address)
		return;
	lock_tree();
	buffer = lookup(address);
	if (buffer)
		tdelete(buffer, &tree, compare);
	unlock_tree();
	if (!buffer)
		return;
	nr_buffers--;
	generation++;
	destroy(buffer);
}

bool sluice_alloc_find(const void *address, size_t size, struct alloc_place *place)
{
	struct buffer *buffer;

	if (!nr_buffers)
		return false;
	lock_tree();
	buffer = lookup(address);
	if (buffer)
		*place = (struct alloc_place){ buffer->fd, buffer->inode, buffer->size,
					       (const char *)address - buffer->base };
	unlock_tree();
	return buffer && size <= place->size - place->offset;
}

uint32_t sluice_alloc_generation(void)
{
	return generation;
}
