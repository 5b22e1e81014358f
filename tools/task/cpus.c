// SPDX-License-Identifier: MIT
#include "cpus.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/command.h"

#define SET_SIZE sizeof(struct cpu_list)
#define MAX_CPUS (8 * SET_SIZE)

static bool parse_number(const char **text, unsigned long *number)
{
	char *end;

	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoul(*text, &end, 10);
	*text = end + strspn(end, " \r\n");
	return *number < MAX_CPUS;
}

bool cpu_list_parse(const char *text, struct cpu_list *list)
{
	unsigned long first, last;

	*list = (struct cpu_list){};
	do {
		if (!parse_number(&text, &first))
			return false;
		last = first;
		if (*text == '-' && (text++, !parse_number(&text, &last) || last < first))
			return false;
		while (first <= last)
			CPU_SET_S(first++, SET_SIZE, list->set);
	} while (*text++ == ',');
	return !text[-1];
}

char *cpu_list_of(const struct sluice_task *task)
{
	const struct sluice_command_options *options = task->command.options;
	struct cpu_list list = {};
	char *text = NULL;
	size_t size;
	FILE *to;

	if (task->flags & SLUICE_TASK_PINNED)
		return must_format("%u", task->cpu);
	if (!(task->flags & SLUICE_TASK_OPTIONS) || !options->cpus)
		return NULL;
	memcpy(&list, options->cpus, options->cpus_size < SET_SIZE ? options->cpus_size : SET_SIZE);
	to = must(open_memstream(&text, &size));
	for (size_t first = 0, last; first < MAX_CPUS; first = last + 1) {
		last = first;
		if (!CPU_ISSET_S(first, SET_SIZE, list.set))
			continue;
		while (CPU_ISSET_S(last + 1, SET_SIZE, list.set))
			last++;
		fprintf(to, "%s%zu", ftell(to) ? "," : "", first);
		if (last > first)
			fprintf(to, "-%zu", last);
	}
	return must(fclose(to) ? NULL : text);
}

bool cpu_list_is_allowed(const struct cpu_list *list)
{
	struct cpu_list allowed = {};

	sched_getaffinity(0, SET_SIZE, allowed.set);
	CPU_AND_S(SET_SIZE, allowed.set, allowed.set, list->set);
	return CPU_EQUAL_S(SET_SIZE, allowed.set, list->set);
}

void cpu_list_apply(const struct cpu_list *list, struct sluice_task *task,
		    struct sluice_command_options *options)
{
	bool pinned = CPU_COUNT_S(SET_SIZE, list->set) == 1;
	unsigned int last = MAX_CPUS - 1;

	while (!CPU_ISSET_S(last, SET_SIZE, list->set))
		last--;
	task->flags = pinned ? task->flags | SLUICE_TASK_PINNED : task->flags & ~SLUICE_TASK_PINNED;
	task->cpu = pinned ? last : 0;
	options->cpus = pinned ? NULL : list->set;
	options->cpus_size = pinned ? 0 : CPU_ALLOC_SIZE(last + 1);
}
