// SPDX-License-Identifier: MIT
#include "groups.h"

#include "common/table.h"
#include "summary.h"

#define MOSTLY 0.9

struct group_key {
	uintptr_t part;
	const struct site *site;
	const void *who;
};

static guint hash_key(gconstpointer data)
{
	const struct group_key *key = data;

	return (g_direct_hash(key->site) * 31 + g_direct_hash(key->who)) * 31 + key->part;
}

static gboolean same_key(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct group_key));
}

static const struct program *program_of(const struct cause *cause)
{
	return cause->key.thread ? cause->key.thread->program : NULL;
}

/* The competitor's cgroup, if that tells it from the thread that waits. */
static const struct site *other_cgroup(const struct cause *cause, const struct site *own)
{
	const struct program *program = cause->key.part == PART_BLOCKED ? NULL : program_of(cause);

	return program && program->cgroup != own ? program->cgroup : NULL;
}

static struct group_key key_of(const struct cause *cause, const struct site *own)
{
	struct group_key key = { cause->key.part, cause->key.site, NULL };

	if (key.part == PART_DEPENDENCIES)
		key.who = cause->key.task;
	else if (other_cgroup(cause, own))
		key.who = other_cgroup(cause, own);
	else if (key.part != PART_BLOCKED)
		key.who = program_of(cause) ? (const void *)program_of(cause) : cause->key.thread;
	return key;
}

static gint costlier_group(gconstpointer a, gconstpointer b)
{
	const struct cause_group *left = a, *right = b;

	return (left->sum.time < right->sum.time) - (left->sum.time > right->sum.time);
}

GArray *cause_groups(const struct account *account, const struct site *own)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new_full(hash_key, same_key, g_free, NULL);
	GArray *groups = g_array_new(false, false, sizeof(struct cause_group));
	g_autoptr(GPtrArray) causes = causes_sorted(account);

	for (guint i = 0; i < causes->len; i++) {
		const struct cause *cause = causes->pdata[i];
		struct group_key key = key_of(cause, own);
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, &key));
		struct cause_group first = { *cause, cause->time, 1, program_of(cause),
					     other_cgroup(cause, own) };
		struct cause_group *group;

		if (!number) {
			g_array_append_val(groups, first);
			g_hash_table_insert(numbers, g_memdup2(&key, sizeof(key)),
					    GUINT_TO_POINTER(groups->len));
			continue;
		}
		group = &g_array_index(groups, struct cause_group, number - 1);
		group->sum.time += cause->time;
		group->sum.count += cause->count;
		group->causes++;
		group->one_program &= program_of(cause) == program_of(&group->sum);
	}
	g_array_sort(groups, costlier_group);
	return groups;
}

static char *describe_threads(const struct cause_group *group)
{
	const struct thread *costliest = group->sum.key.thread;
	g_autofree char *first = thread_describe(costliest);

	if (group->causes == 1)
		return g_steal_pointer(&first);
	if (group->costliest > MOSTLY * group->sum.time)
		return g_strconcat(first, " and a few others", NULL);
	if (group->one_program)
		return g_strdup_printf("threads of %s", costliest->program->name);
	return g_strdup_printf("%s and others", costliest->program && group->cgroup ?
							costliest->program->name :
							first);
}

char *group_describe(const struct cause_group *group)
{
	const struct cause_key *key = &group->sum.key;
	g_autofree char *threads = key->thread ? describe_threads(group) : NULL;
	g_autofree char *first = key->task ? task_describe(key->task) : NULL;
	g_autofree char *tasks =
		first ? g_strconcat(first, group->causes > 1 ? " and others" : NULL, NULL) : NULL;
	g_autofree char *words = cause_phrase(key, threads, tasks);

	return g_strconcat(words, group->cgroup ? ", in cgroup " : NULL,
			   group->cgroup ? group->cgroup->name : NULL, NULL);
}

json_object *group_json(const struct cause_group *group)
{
	struct cause shared = group->sum;
	json_object *object;

	if (group->causes > 1) {
		shared.key.thread = NULL;
		shared.key.task = NULL;
	}
	object = cause_json(&shared);
	if (group->one_program)
		json_object_object_add(object, "program", json_text(program_of(&group->sum)->name));
	if (group->cgroup)
		json_object_object_add(object, "cgroup", json_text(group->cgroup->name));
	return object;
}
