/* SPDX-License-Identifier: MIT */
/* Output that waits for its turn: a few megabytes in memory, and the rest in one unnamed file. */
#ifndef SLUICE_TOOLS_MAP_SPOOL_H
#define SLUICE_TOOLS_MAP_SPOOL_H

#include <stdbool.h>
#include <stdio.h>

/* Starts as zeros. */
struct spool {
	struct piece *first, *last;
	size_t size;
};

/* An unnamed file in $TMPDIR. Like all here, it ends the program if it fails. */
int scratch_file(void);
_Noreturn void scratch_failed(void);

void spool_add(struct spool *spool, const void *bytes, size_t size);
void spool_clear(struct spool *spool);
/* Clears it too. Each line starts with @tag and a tab, unless that is NULL. Returns the last byte. */
char spool_print(struct spool *spool, FILE *to, const char *tag);

/* Ends the program if anything written to @to was lost. */
void flush_or_die(FILE *to);

#endif
