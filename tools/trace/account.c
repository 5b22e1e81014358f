// SPDX-License-Identifier: MIT
#include "account.h"

const char *const part_names[NR_PARTS] = {
	[PART_RUNNING] = "running", [PART_DEPENDENCIES] = "dependencies",
	[PART_QUEUED] = "queued",   [PART_PREEMPTED] = "preempted",
	[PART_BLOCKED] = "blocked", [PART_UNKNOWN] = "unknown",
};

static guint hash_cause(gconstpointer data)
{
	const struct cause_key *key = data;
	uint64_t hash = (uintptr_t)key->account;

	hash = hash * 31 + (uintptr_t)key->site;
	hash = hash * 31 + (uintptr_t)key->thread;
	hash = hash * 31 + (uintptr_t)key->task;
	return (hash + key->part) * 0x9e3779b97f4a7c15 >> 32;
}

static gboolean same_cause(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct cause_key));
}

GHashTable *cause_table_new(void)
{
	return g_hash_table_new_full(hash_cause, same_cause, g_free, NULL);
}

static struct cause *find_cause(struct model *model, const struct cause_key *key)
{
	struct cause **recent = &key->account->recent[MAX(key->part, PART_QUEUED) - PART_QUEUED];

	if (*recent && same_cause(*recent, key))
		return *recent;
	*recent = g_hash_table_lookup(model->causes, key);
	if (!*recent) {
		*recent = g_new(struct cause, 1);
		**recent = (struct cause){ .key = *key, .next = key->account->causes };
		key->account->causes = *recent;
		g_hash_table_add(model->causes, *recent);
	}
	return *recent;
}

static bool spans_hole(const struct model *model, uint64_t from)
{
	return model->open_holes || from < model->hole_end;
}

enum part account_charge(struct model *model, struct cause_key key, uint64_t from, uint64_t to)
{
	key.account->parts[key.part] += to - from;
	if (to > from && key.part != PART_RUNNING && key.part != PART_UNKNOWN) {
		struct cause *cause = find_cause(model, &key);

		cause->time += to - from;
		cause->count++;
	}
	return key.part;
}

/* Shares a wait for @cpu among the threads that had it meanwhile. */
static void charge_wait(struct model *model, struct cause_key key, const struct cpu *cpu,
			uint64_t from, uint64_t to)
{
	uint64_t oldest = cpu->turns - MIN(cpu->turns, CPU_HISTORY);

	for (uint64_t turn = cpu->turns; turn > oldest && to > from; turn--) {
		uint64_t start = CLAMP(cpu->history[(turn - 1) % CPU_HISTORY].start, from, to);

		key.thread = cpu->history[(turn - 1) % CPU_HISTORY].thread;
		account_charge(model, key, start, to);
		to = start;
	}
	key.thread = &model->others;
	account_charge(model, key, from, to);
}

enum part account_charge_as(struct model *model, struct account *account,
			    const struct thread *thread, uint64_t from, uint64_t to)
{
	struct cause_key key = { .account = account, .part = thread->state };

	if (spans_hole(model, from))
		key.part = PART_UNKNOWN;
	if (is_runnable(key.part)) {
		charge_wait(model, key, &model->cpus[thread->cpu], from, to);
		return key.part;
	}
	key.site = thread->site;
	key.thread = thread->waker;
	return account_charge(model, key, from, to);
}
