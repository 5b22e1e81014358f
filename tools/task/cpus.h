/* SPDX-License-Identifier: MIT */
/* Lists of CPUs, as the kernel and taskset write them: 0,2-3. */
#ifndef SLUICE_TOOLS_TASK_CPUS_H
#define SLUICE_TOOLS_TASK_CPUS_H

#include <sched.h>

#include <sluice.h>

struct cpu_list {
	cpu_set_t set[8];
};

bool cpu_list_parse(const char *text, struct cpu_list *list);
/* The text of a task's CPUs, malloc'd; NULL if it may use any. */
char *cpu_list_of(const struct sluice_task *task);
bool cpu_list_is_allowed(const struct cpu_list *list);
/* Pins @task if @list has one CPU, and otherwise points @options at it. */
void cpu_list_apply(const struct cpu_list *list, struct sluice_task *task,
		    struct sluice_command_options *options);

#endif
