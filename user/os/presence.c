// SPDX-License-Identifier: MIT
/*
 * A presence is a write lock on a range of a file. The lock belongs to a file description of its
 * own, and only a mapping that children do not inherit keeps that open. So the kernel lets go of it
 * just when the address space ends, whatever has become of the process's descriptors or its pid.
 *
 * A repairer holds a classic read lock within the range, which needs no new description. That
 * belongs to the whole process, so each thread locks a byte of its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cancel.h"
#include "compat.h"
#include "presence.h"

#define RANGE_BYTES ((off_t)1 << 22) /* one for each thread id */

/*
 * Held to read by repairers. Held to write over a close(), which drops all of the process's classic
 * locks, and while a private description has a descriptor, which a fork() would copy.
 */
static pthread_rwlock_t descriptors_lock = PTHREAD_RWLOCK_INITIALIZER;

static void lock_descriptors(void)
{
	pthread_rwlock_wrlock(&descriptors_lock);
}

static void unlock_descriptors(void)
{
	pthread_rwlock_unlock(&descriptors_lock);
}

/*
 * To unlock is not enough: glibc knows a writer by its thread id, and counts waiters that the child
 * lacks. But only the unlock tells a program's ThreadSanitizer that the lock is free.
 */
static void enter_child(void)
{
	unlock_descriptors();
	pthread_rwlock_init(&descriptors_lock, NULL);
}

__attribute__((constructor(101))) static void watch_for_forks(void)
{
	pthread_atfork(lock_descriptors, unlock_descriptors, enter_child);
}

int sluice_file_init(struct sluice_file *file, int fd)
{
	struct stat status;

	*file = (struct sluice_file){ .fd = fd };
	if (fstat(fd, &status))
		return -errno;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	return 0;
}

static bool same_file(const struct sluice_file *file, int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == file->device && status.st_ino == file->inode;
}

bool sluice_file_intact(const struct sluice_file *file)
{
	return same_file(file, file->fd);
}

void sluice_file_close(struct sluice_file *file)
{
	SLUICE_DEFER_CANCEL();

	if (file->fd >= 0 && sluice_file_intact(file)) {
		lock_descriptors();
		close(file->fd);
		unlock_descriptors();
	}
	file->fd = -1;
}

static struct flock range_of(unsigned int number, short type)
{
	return (struct flock){ .l_type = type,
			       .l_start = number * RANGE_BYTES,
			       .l_len = RANGE_BYTES };
}

static int lock_and_map(int fd, unsigned int number, void **token)
{
	struct flock lock = range_of(number, F_WRLCK);

	if (fcntl(fd, F_OFD_SETLK, &lock))
		return errno == EAGAIN ? -EBUSY : -errno;
	*token = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	if (*token == MAP_FAILED)
		return -errno;
	madvise(*token, 1, MADV_DONTFORK);
	return 0;
}

static int open_again(const struct sluice_file *file)
{
	char path[48];
	int fd;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", file->fd);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? -ENOMEDIUM : -errno;
	if (same_file(file, fd))
		return fd;
	close(fd);
	return -ENOMEDIUM; /* the descriptor has become another file's */
}

int sluice_presence_claim(const struct sluice_file *file, unsigned int number, void **token)
{
	SLUICE_DEFER_CANCEL();
	int fd, error;

	if (!sluice_file_intact(file))
		return -EBADF;
	lock_descriptors();
	fd = open_again(file);
	error = fd < 0 ? fd : lock_and_map(fd, number, token);
	if (fd >= 0)
		close(fd);
	unlock_descriptors();
	return error;
}

void sluice_presence_drop(void *token)
{
	munmap(token, 1);
}

int sluice_presence_held(const struct sluice_file *file, unsigned int number)
{
	struct flock lock = range_of(number, F_RDLCK);
	bool failed = fcntl(file->fd, F_OFD_GETLK, &lock);

	if (!failed && lock.l_type != F_UNLCK)
		return 1;
	/* On some other file, everyone would seem dead. */
	return sluice_file_intact(file) ? failed : -EBADF;
}

int sluice_presence_if_dead(const struct sluice_file *file, unsigned int number,
			    void (*repair)(void *context, unsigned int number), void *context)
{
	SLUICE_DEFER_CANCEL();
	struct flock lock = range_of(number, F_RDLCK);
	int held = sluice_presence_held(file, number);

	if (held)
		return held;
	lock.l_start += gettid();
	lock.l_len = 1;
	pthread_rwlock_rdlock(&descriptors_lock);
	held = fcntl(file->fd, F_SETLK, &lock) != 0;
	if (!held) {
		repair(context, number);
		lock.l_type = F_UNLCK;
		fcntl(file->fd, F_SETLK, &lock);
	}
	unlock_descriptors();
	return held;
}
