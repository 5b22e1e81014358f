/* SPDX-License-Identifier: MIT */
/* Prints a finished model, as tables or as JSON. */
#ifndef TRACE_SUMMARY_H
#define TRACE_SUMMARY_H

#include <json-c/json.h>

#include "model.h"

struct summary_options {
	size_t slowest; /* rows of each kind to show; 0: a few in tables, and all in JSON */
	bool one_task;
	uint64_t task_id;
	bool incomplete; /* the recording lacks its end */
};

/* The threads and tasks that the options ask for, slowest first. */
struct selection {
	GPtrArray *threads, *tasks;
	size_t all_threads, all_tasks; /* before the limit */
};

static inline bool is_chosen(const struct task *task, const struct summary_options *options)
{
	return !options->one_task || (task && task->key.id == options->task_id);
}

struct selection selection_new(const struct model *model, const struct summary_options *options);
void selection_free(struct selection *selection);

void summary_print(const struct model *model, const struct summary_options *options);
void complain_of_losses(const struct totals *totals, const struct trace_info *info);

/* An account's causes, the costliest first. */
GPtrArray *causes_sorted(const struct account *account);
/* These return malloc'd phrases, such as "in pipe_read", which may hold any bytes. */
char *site_describe(const struct site *site);
char *thread_describe(const struct thread *thread);
char *task_describe(const struct task *task);
/* With these words, which may be NULL, for its thread and its task. */
char *cause_phrase(const struct cause_key *key, const char *thread, const char *task);

/* These give JSON's null for NULL. */
json_object *thread_json(const struct thread *thread);
void site_add_json(json_object *object, const struct site *site);
json_object *cause_json(const struct cause *cause);

#endif
