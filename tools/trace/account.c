// SPDX-License-Identifier: MIT
#include "account.h"

#define MAX_COMPETITORS 16
#define CROWD_SLICES 128 /* searched for long ones, once there are too many competitors to add up */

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

void account_charge(struct model *model, struct cause_key key, uint64_t time)
{
	key.account->parts[key.part] += time;
	if (time && key.part != PART_RUNNING && key.part != PART_UNKNOWN) {
		struct cause *cause = find_cause(model, &key);

		cause->time += time;
		cause->count++;
	}
}

/* Those who had a CPU during one wait. */
struct competitors {
	unsigned int count;
	const struct thread *threads[MAX_COMPETITORS];
	uint64_t times[MAX_COMPETITORS];
};

static bool add_competitor(struct competitors *competitors, const struct thread *thread,
			   uint64_t time)
{
	unsigned int i = 0;

	while (i < competitors->count && competitors->threads[i] != thread)
		i++;
	if (i == MAX_COMPETITORS)
		return false;
	if (i == competitors->count) {
		competitors->threads[competitors->count++] = thread;
		competitors->times[i] = 0;
	}
	competitors->times[i] += time;
	return true;
}

/*
 * Shares a wait for @cpu among the threads that had it meanwhile. In a crowd only those with a
 * large share are named, or the causes would grow as the square of the threads.
 */
static void charge_wait(struct model *model, struct cause_key key, const struct cpu *cpu,
			uint64_t from, uint64_t to)
{
	uint64_t oldest = cpu->slices - MIN(cpu->slices, CPU_HISTORY);
	uint64_t end = to, rest = to - from, large = rest / MAX_COMPETITORS;
	bool crowd = false;
	struct competitors competitors;

	competitors.count = 0;
	for (uint64_t number = cpu->slices; number > oldest && end > from; number--) {
		const struct slice *slice = &cpu->history[(number - 1) % CPU_HISTORY];
		uint64_t start = CLAMP(slice->start, from, end);

		if (!crowd && !add_competitor(&competitors, slice->thread, end - start)) {
			crowd = true;
			oldest = MAX(oldest, number - MIN(number, CROWD_SLICES));
		}
		if (crowd && end - start >= large) {
			key.thread = slice->thread;
			account_charge(model, key, end - start);
			rest -= end - start;
		}
		end = start;
	}
	for (unsigned int i = 0; i < competitors.count; i++) {
		key.thread = competitors.threads[i];
		if (competitors.count > MAX_COMPETITORS / 2 && competitors.times[i] < large)
			continue;
		account_charge(model, key, competitors.times[i]);
		rest -= competitors.times[i];
	}
	key.thread = &model->others;
	account_charge(model, key, rest);
}

enum part account_charge_as(struct model *model, struct account *account,
			    const struct thread *thread, uint64_t from, uint64_t to)
{
	struct cause_key key = { .account = account, .part = thread->state };

	if (spans_loss(model, from))
		key.part = PART_UNKNOWN;
	if (is_runnable(key.part)) {
		charge_wait(model, key, &model->cpus[thread->cpu], from, to);
	} else {
		key.site = thread->site;
		key.thread = thread->waker;
		account_charge(model, key, to - from);
	}
	return key.part;
}
