/* SPDX-License-Identifier: MIT */
/* Output that waits for its turn: a few megabytes in memory, and the rest in one unnamed file. */
#ifndef SLUICE_TOOLS_MAP_SPOOL_H
#define SLUICE_TOOLS_MAP_SPOOL_H

#include <stddef.h>

/* Starts as zeros. */
struct spool {
	struct piece *first, *last;
	size_t size;
	char last_byte;
};

/* An unnamed file in $TMPDIR. Like all here, it ends the program if it fails. */
int scratch_file(void);
_Noreturn void scratch_failed(void);

void spool_add(struct spool *spool, const void *bytes, size_t size);
void spool_clear(struct spool *spool);

/* Gives its bytes to @take, a piece at a time. */
typedef void spool_reader(void *arg, const char *bytes, size_t size);
void spool_read(const struct spool *spool, spool_reader *take, void *arg);

#endif
