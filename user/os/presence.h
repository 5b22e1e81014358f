/* SPDX-License-Identifier: MIT */
/*
 * Who is alive. A process claims a number on a file, and holds it until it lets go or its address
 * space ends. A child does not inherit it, and a stopped process keeps it. No process id is used,
 * so this works across all namespaces.
 */
#ifndef SLUICE_OS_PRESENCE_H
#define SLUICE_OS_PRESENCE_H

#include <stdbool.h>
#include <sys/types.h>

/* A descriptor that the program may close behind our back, as closefrom() does. */
struct sluice_file {
	int fd;
	dev_t device;
	ino_t inode;
};

int sluice_file_init(struct sluice_file *file, int fd);
/* Whether the descriptor still stands for the same file. */
bool sluice_file_intact(const struct sluice_file *file);
/* Closes it if it is intact. A plain close() would unlock another thread's repair. */
void sluice_file_close(struct sluice_file *file);

/* -EBUSY if @number is held, -EBADF if @file is not intact, and -ENOMEDIUM if /proc is needed. */
int sluice_presence_claim(const struct sluice_file *file, unsigned int number, void **token);
void sluice_presence_drop(void *token); /* only in the process that claimed it */

/* The next two open nothing, so they work at the descriptor limit and after chroot(). */

/* 1 if a living process holds @number, 0 if none does, or -EBADF. */
int sluice_presence_held(const struct sluice_file *file, unsigned int number);
/*
 * The same, but if none does, calls @repair while nobody can claim @number. Others may be repairing
 * it too, so that one who is stopped delays nobody. @repair must not claim, close or fork.
 */
int sluice_presence_if_dead(const struct sluice_file *file, unsigned int number,
			    void (*repair)(void *context, unsigned int number), void *context);

#endif
