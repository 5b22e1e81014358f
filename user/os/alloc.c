// SPDX-License-Identifier: MIT
/* Buffers that other processes and the module can map: one sealed memfd each. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/alloc.h"
#include "sluice.h"

struct buffer {
	char *base;
	size_t size;
	uint64_t inode;
	int fd;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the tree */
static void *tree; /* of struct buffer, by address */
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

static int map(struct buffer *buffer)
{
	struct stat st;

	buffer->fd = memfd_create("sluice-buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (buffer->fd < 0)
		return -errno;
	if (ftruncate(buffer->fd, buffer->size) || fstat(buffer->fd, &st) ||
	    fcntl(buffer->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return -errno;
	buffer->inode = st.st_ino;
	buffer->base = mmap(NULL, buffer->size, PROT_READ | PROT_WRITE, MAP_SHARED, buffer->fd, 0);
	return buffer->base == MAP_FAILED ? -errno : 0;
}

int sluice_alloc(size_t size, void **out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t page = getpagesize();
	struct buffer *buffer;
	int err;

	if (size > PTRDIFF_MAX - page)
		return -ENOMEM;
	buffer = calloc(1, sizeof(*buffer));
	if (!buffer)
		return -ENOMEM;
	buffer->size = size ? (size + page - 1) / page * page : page;
	err = map(buffer);
	if (!err) {
		pthread_once(&once, hold_lock_across_fork);
		lock_tree();
		err = tsearch(buffer, &tree, compare) ? 0 : -ENOMEM;
		unlock_tree();
	}
	if (err) {
		close(buffer->fd);
		free(buffer);
		return err;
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
	munmap(buffer->base, buffer->size);
	close(buffer->fd);
	free(buffer);
}

bool alloc_find(const void *address, size_t size, struct alloc_place *place)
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

uint32_t alloc_generation(void)
{
	return generation;
}
