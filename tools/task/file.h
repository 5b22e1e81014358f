/* SPDX-License-Identifier: MIT */
/* The file of `task submit --file`: JSON Lines, or a shell command on each line. */
#ifndef SLUICE_TOOLS_TASK_FILE_H
#define SLUICE_TOOLS_TASK_FILE_H

#include <obstack.h>
#include <stdio.h>

#include <sluice.h>

/* What a shell takes as it stands in an argument. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%="

struct task_file {
	struct sluice_task *tasks; /* each comes after those that it depends on */
	size_t *index_of;	   /* for each command in the file's order: where it is in @tasks */
	size_t count;
	struct obstack memory;
};

/*
 * @defaults is a command with options, and no words. Returns NULL, or a malloc'd sentence that names
 * the line at fault. The file needs task_file_free() in either case.
 */
char *task_file_read(FILE *input, const struct sluice_task *defaults, struct task_file *file);
void task_file_free(struct task_file *file);

#endif
