// SPDX-License-Identifier: MIT
/*
 * A presence is a lock on one byte of a region. The lock belongs to a file description of its own,
 * and only a mapping that children do not inherit keeps that open. So the kernel lets go of it just
 * when the address space ends, whatever has become of the process's descriptors or its pid.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os.h"

/* Held while a private description has a descriptor, which a fork() would copy. */
static pthread_mutex_t claim_lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t no_epoch;
uint32_t *sluice_epoch_page = &no_epoch;

static void lock_claims(void)
{
	pthread_mutex_lock(&claim_lock);
}

static void unlock_claims(void)
{
	pthread_mutex_unlock(&claim_lock);
}

static void enter_child(void)
{
	*sluice_epoch_page = 0;
	unlock_claims();
}

/* The kernel wipes the page after a raw clone(), which runs no fork handlers. */
__attribute__((constructor(101))) static void watch_for_forks(void)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page != MAP_FAILED) {
		madvise(page, 1, MADV_WIPEONFORK);
		sluice_epoch_page = page;
	}
	pthread_atfork(lock_claims, unlock_claims, enter_child);
}

uint32_t sluice_new_epoch(void)
{
	static uint32_t latest;

	sluice_cas(sluice_epoch_page, 0, __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED));
	return sluice_load(sluice_epoch_page);
}

static struct flock byte_lock(unsigned int number)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = number, .l_len = 1 };
}

static int lock_and_map(int fd, unsigned int number, void **token)
{
	struct flock lock = byte_lock(number);

	if (fcntl(fd, F_OFD_SETLK, &lock))
		return errno == EAGAIN ? -EBUSY : -errno;
	*token = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	if (*token == MAP_FAILED)
		return -errno;
	madvise(*token, 1, MADV_DONTFORK);
	return 0;
}

int sluice_presence_claim(int region, unsigned int number, void **token)
{
	char path[48];
	int fd, error;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", region);
	lock_claims();
	fd = open(path, O_RDWR | O_CLOEXEC);
	error = fd < 0 ? -errno : lock_and_map(fd, number, token);
	if (fd >= 0)
		close(fd);
	unlock_claims();
	return error;
}

bool sluice_presence_held(int region, unsigned int number)
{
	struct flock lock = byte_lock(number);

	return fcntl(region, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

void sluice_presence_drop(void *token)
{
	munmap(token, 1);
}
