/* SPDX-License-Identifier: MIT */
/* What `sluice task`, `run` and `worker` share. Where a call takes a @status, it dies with that. */
#ifndef SLUICE_TOOLS_TASK_H
#define SLUICE_TOOLS_TASK_H

#include <sluice.h>

#include "commands.h"
#include "common/text.h"

#define MILLISECOND 1000000LL

extern const struct command task_submit_command, task_wait_command, task_fetch_command,
	task_cancel_command, task_ls_command, task_queues_command, task_clear_command;

struct id_list {
	uint64_t *ids;
	size_t count;
};

/* task.c */

sluice_queue *open_queue(int status);
/* This program, as a worker should be started. */
const char *own_program(void);
void need_worker(sluice_queue *queue, int status);
_Noreturn void die_without_worker(int status, int error);
void id_list_add(struct id_list *list, uint64_t id);
/* Adds the ids in @text, which commas or white space separate. */
void id_list_parse(struct id_list *list, const char *name, const char *text);
void need_tasks(sluice_queue *queue, const struct id_list *list, int status);
/* Calls @visit for each task, in the order of their ids. */
void for_all_tasks(sluice_queue *queue,
		   void (*visit)(const struct sluice_task_entry *entry, void *arg), void *arg);

/* options.c: how and when a task runs. The input of this parser is a struct task_options. */

struct task_options {
	struct sluice_task task;
	struct id_list after;
};

extern const struct argp task_options_argp;
_Noreturn void die_refused(sluice_queue *queue, const struct task_options *options, int error,
			   bool passes_status);

/* kernel.c: --kernel and its options. The input of this parser is a struct kernel_options. */

struct kernel_options {
	const char *kind;
	const char *amount;
	unsigned int given; /* a bit for each option */
	uint64_t stride;
	uint64_t steps;
	enum sluice_type type;
	enum sluice_op op;
};

extern const struct argp kernel_options_argp;
/* Checks the options, which needs no module; then gives the task the scratch memory it needs. */
void kernel_task_describe(const struct kernel_options *options, struct sluice_task *task);
int kernel_task_equip(sluice_queue *queue, struct sluice_task *task);

/* result.c */

extern const char *const kind_names[SLUICE_NR_TASK_KINDS];
extern const char *const state_names[SLUICE_NR_TASK_STATES];
extern const char *const reason_names[SLUICE_NR_REASONS];

struct phrase {
	char text[128];
};

/* Why a task is not done, such as "exit 3"; for one that is, what it measured, or "". */
struct phrase explain(const struct sluice_task_result *result);
void complain_of(const struct sluice_task_result *result);
/* The exit status that stands for a finished task. Says why, unless it is the command's own. */
int pass_on_status(const struct sluice_task_result *result);

#endif
