/* SPDX-License-Identifier: MIT */
/* What `sluice task`, `run` and `worker` share. Where a call takes a @status, it dies with that. */
#ifndef SLUICE_TOOLS_TASK_H
#define SLUICE_TOOLS_TASK_H

#include <sluice.h>
#include <sluice/worker.h>

#include "commands.h"
#include "common/table.h"
#include "common/text.h"
#include "cpus.h"

#define MILLISECOND 1000000LL

extern const struct command task_submit_command, task_wait_command, task_fetch_command,
	task_log_command, task_ls_command, task_show_command, task_cancel_command,
	task_retry_command, task_priority_command, task_pause_command, task_resume_command,
	task_queues_command, task_clear_command;

struct id_list {
	uint64_t *ids;
	size_t count;
};

/* task.c */

sluice_queue *open_queue(int status);
struct sluice_queue_state queue_state(sluice_queue *queue);
void id_list_add(struct id_list *list, uint64_t id);
/* Adds the ids in @text, which commas or white space separate. */
void id_list_parse(struct id_list *list, const char *name, const char *text);
void need_tasks(sluice_queue *queue, const uint64_t *ids, size_t count, int status);
/* sluice_queue_visit(), which says what goes wrong. */
void visit_tasks(sluice_queue *queue, uint64_t first, uint64_t last, unsigned int flags,
		 int (*visit)(const struct sluice_task_info *info, void *arg), void *arg);

/* options.c: how and when a task runs. The input of this parser is a struct task_options. */

struct task_options {
	struct sluice_task task;
	struct sluice_command_options command;
	struct id_list after;
	const char *on;
	struct cpu_list cpus;
};

extern const struct argp task_options_argp;
/* Gives the task the options that only a command has. */
void task_options_for_command(struct task_options *options);
/* sluice_worker_submit(). With SLUICE_WORKER_STREAMS, every failure has the status 125. */
sluice_worker *submit_or_die(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			     unsigned int flags, uint64_t *ids);
_Noreturn void die_refused(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			   int error, bool passes_status);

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
/* The same, with what an unfinished task waits for. */
struct phrase remark(const struct sluice_task_entry *entry, const struct sluice_queue_state *state);
/* The words as one would type them to a shell; malloc'd. */
char *shell_words(char *const *argv);
void complain_of(const struct sluice_task_result *result);
/* The exit status that stands for a finished task. Says why, unless it is the command's own. */
int pass_on_status(const struct sluice_task_result *result);

/* list.c */

/* A new reference to what `ls --json` has for a task. */
json_object *task_json(const struct sluice_task_info *info, const struct sluice_queue_state *state);

#endif
