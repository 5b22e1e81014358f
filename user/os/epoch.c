// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sys/mman.h>

#include "epoch.h"
#include "shared/eventcount.h"

static uint32_t no_epoch;
uint32_t *sluice_epoch_page = &no_epoch;

static void enter_child(void)
{
	*sluice_epoch_page = 0;
}

/* The kernel wipes the page after a raw clone(), which runs no fork handlers. */
__attribute__((constructor(101))) static void watch_for_forks(void)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page != MAP_FAILED) {
		madvise(page, 1, MADV_WIPEONFORK);
		sluice_epoch_page = page;
	}
	pthread_atfork(NULL, NULL, enter_child);
}

uint32_t sluice_new_epoch(void)
{
	static uint32_t latest;

	sluice_cas(sluice_epoch_page, 0, __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED));
	return sluice_load(sluice_epoch_page);
}
