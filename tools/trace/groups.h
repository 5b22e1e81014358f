/* SPDX-License-Identifier: MIT */
/* An account's causes, added up by channel, function, program and cgroup. */
#ifndef TRACE_GROUPS_H
#define TRACE_GROUPS_H

#include <json-c/json.h>

#include "model.h"

struct cause_group {
	struct cause sum;   /* its key is that of the costliest cause */
	uint64_t costliest; /* its time */
	unsigned int causes;
	bool one_program;	   /* all its causes name threads of one program */
	const struct site *cgroup; /* if they are added up by that */
};

/* The costliest first. @own is the cgroup that the account's own threads are in. */
GArray *cause_groups(const struct account *account, const struct site *own);
char *group_describe(const struct cause_group *group);
json_object *group_json(const struct cause_group *group);

#endif
