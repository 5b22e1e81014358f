/* SPDX-License-Identifier: MIT */
/* A number, never 0, that changes in a child after fork(): it dates what is not inherited. */
#ifndef SLUICE_OS_EPOCH_H
#define SLUICE_OS_EPOCH_H

#include <stdint.h>

#include "util.h"

extern uint32_t *sluice_epoch_page;
uint32_t sluice_new_epoch(void);

static inline uint32_t sluice_epoch(void)
{
	uint32_t epoch = __atomic_load_n(sluice_epoch_page, __ATOMIC_RELAXED);

	return likely(epoch) ? epoch : sluice_new_epoch();
}

#endif
