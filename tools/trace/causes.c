// SPDX-License-Identifier: MIT
/* Puts the model's threads, tasks and causes into words, and into JSON. */
#include <inttypes.h>

#include "common/command.h"
#include "common/table.h"
#include "summary.h"

static gint costlier_cause(gconstpointer a, gconstpointer b)
{
	const struct cause *left = *(struct cause **)a, *right = *(struct cause **)b;

	return (left->time < right->time) - (left->time > right->time);
}

GPtrArray *causes_sorted(const struct account *account)
{
	GPtrArray *causes = g_ptr_array_new();

	for (struct cause *cause = account->causes; cause; cause = cause->next)
		if (cause->time)
			g_ptr_array_add(causes, cause);
	g_ptr_array_sort(causes, costlier_cause);
	return causes;
}

char *site_describe(const struct site *site)
{
	return site->is_reason ? g_strdup_printf("for %s", site->name) :
				 site_phrase(site->kind, site->name);
}

char *task_describe(const struct task *task)
{
	uint64_t id = task->key.id;

	return *task->label ? g_strdup_printf("task %" PRIu64 " (%s)", id, task->label) :
			      g_strdup_printf("task %" PRIu64, id);
}

char *thread_describe(const struct thread *thread)
{
	if (!thread->tid && thread->program)
		return g_strdup_printf("threads of %s", thread->comm);
	if (!thread->tid)
		return g_strdup(thread->comm);
	if (!thread->command)
		return g_strdup_printf("%s/%u", thread->comm, thread->tid);
	return g_strdup_printf("%s/%u of task %" PRIu64, thread->comm, thread->tid,
			       (uint64_t)thread->command->key.id);
}

char *cause_phrase(const struct cause_key *key, const char *thread, const char *task)
{
	g_autofree char *site = key->site ? site_describe(key->site) : NULL;

	switch (key->part) {
	case PART_DEPENDENCIES:
		return task ? g_strconcat("waited for ", task, NULL) :
			      g_strconcat("waited ", site, NULL);
	case PART_QUEUED:
		if (thread && key->thread->is_idle)
			return g_strdup("queued for a CPU that was idle");
		if (thread)
			return g_strconcat("queued for a CPU behind ", thread, NULL);
		return g_strconcat("queued ", site, task ? ", behind " : NULL, task, NULL);
	case PART_PREEMPTED:
		return g_strconcat("preempted by ", thread, NULL);
	case PART_THROTTLED:
		return g_strconcat("throttled", site ? " " : NULL, site, NULL);
	default:
		return g_strconcat("blocked", site ? " " : "", site ?: "",
				   thread ? ", woken by " : NULL, thread, NULL);
	}
}

json_object *thread_json(const struct thread *thread)
{
	json_object *object;

	if (!thread)
		return NULL;
	object = must(json_object_new_object());
	json_object_object_add(object, "tid", json_object_new_int64(thread->tid));
	json_object_object_add(object, "comm", json_text(thread->comm));
	if (thread->command)
		json_object_object_add(object, "task",
				       json_object_new_uint64(thread->command->key.id));
	return object;
}

void site_add_json(json_object *object, const struct site *site)
{
	static const char *const keys[NR_SITE_KINDS] = {
		[SITE_FUNCTION] = "function",
		[SITE_MESSAGE... SITE_MESSAGE_OR_ROOM] = "channel",
		[SITE_CGROUP] = "cgroup",
	};

	if (!site)
		return;
	if (keys[site->kind])
		json_object_object_add(object, site->is_reason ? "for" : keys[site->kind],
				       json_text(site->name));
	if (site_awaits(site->kind))
		json_object_object_add(object, "for", json_text(site_awaits(site->kind)));
	if (site->kind == SITE_FREEZER)
		json_object_object_add(object, "frozen", json_object_new_boolean(true));
}

json_object *cause_json(const struct cause *cause)
{
	json_object *object = must(json_object_new_object());
	const struct cause_key *key = &cause->key;

	json_object_object_add(object, "part", json_text(part_names[key->part]));
	json_object_object_add(object, "time", json_real(cause->time / 1e9));
	json_object_object_add(object, "count", json_object_new_uint64(cause->count));
	site_add_json(object, key->site);
	if (key->thread)
		json_object_object_add(object, key->part == PART_BLOCKED ? "waker" : "by",
				       thread_json(key->thread));
	if (key->task) {
		json_object_object_add(object, "task", json_object_new_uint64(key->task->key.id));
		json_object_object_add(object, "label", json_text(key->task->label));
	}
	return object;
}
