// SPDX-License-Identifier: MIT
/* Puts the model's threads, tasks and causes into words, and into JSON. */
#include <inttypes.h>

#include "common/command.h"
#include "common/table.h"
#include "summary.h"

static const char *const channel_waits[] = { NULL, "a message", "room", "a message or room" };

static gint costlier_cause(gconstpointer a, gconstpointer b)
{
	const struct cause *left = *(struct cause **)a, *right = *(struct cause **)b;

	return (left->time < right->time) - (left->time > right->time);
}

GPtrArray *causes_sorted(const struct account *account)
{
	GPtrArray *causes = g_ptr_array_new();

	for (struct cause *cause = account->causes; cause; cause = cause->next)
		g_ptr_array_add(causes, cause);
	g_ptr_array_sort(causes, costlier_cause);
	return causes;
}

static char *channel_name(const struct site *site)
{
	return *site->name ? g_strdup(site->name) : g_strdup_printf("#%" PRIu64, site->channel);
}

char *site_describe(const struct site *site)
{
	g_autofree char *channel = NULL;

	if (site->is_reason)
		return g_strdup_printf("for %s", site->name);
	if (!site->sides)
		return g_strdup_printf("in %s", site->name);
	channel = channel_name(site);
	return g_strdup_printf("on channel %s, for %s", channel, channel_waits[site->sides]);
}

char *task_describe(const struct task *task)
{
	uint64_t id = task->key.id;

	return *task->label ? g_strdup_printf("task %" PRIu64 " (%s)", id, task->label) :
			      g_strdup_printf("task %" PRIu64, id);
}

char *thread_describe(const struct thread *thread)
{
	if (!thread->tid)
		return g_strdup(thread->comm);
	if (!thread->command)
		return g_strdup_printf("%s/%u", thread->comm, thread->tid);
	return g_strdup_printf("%s/%u of task %" PRIu64, thread->comm, thread->tid,
			       (uint64_t)thread->command->key.id);
}

char *cause_describe(const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	g_autofree char *site = key->site ? site_describe(key->site) : NULL;
	g_autofree char *thread = key->thread ? thread_describe(key->thread) : NULL;
	g_autofree char *task = key->task ? task_describe(key->task) : NULL;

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
	g_autofree char *channel = site && site->sides ? channel_name(site) : NULL;

	if (channel) {
		json_object_object_add(object, "channel", json_text(channel));
		json_object_object_add(object, "for", json_text(channel_waits[site->sides]));
	} else if (site) {
		json_object_object_add(object, site->is_reason ? "for" : "function",
				       json_text(site->name));
	}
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
