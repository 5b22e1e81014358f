// SPDX-License-Identifier: MIT
#include "account.h"

#define MAX_COMPETITORS 16
#define CROWD_SLICES 512 /* looked at, once there are too many competitors to name */

const char *const part_names[NR_PARTS] = {
	[PART_RUNNING] = "running",	[PART_DEPENDENCIES] = "dependencies",
	[PART_QUEUED] = "queued",	[PART_PREEMPTED] = "preempted",
	[PART_THROTTLED] = "throttled", [PART_BLOCKED] = "blocked",
	[PART_UNKNOWN] = "unknown",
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
	const struct thread *threads[2 * MAX_COMPETITORS];
	uint64_t times[2 * MAX_COMPETITORS];
};

static bool add_competitor(struct competitors *all, const struct thread *thread, uint64_t time,
			   unsigned int limit)
{
	unsigned int i = 0;

	while (i < all->count && all->threads[i] != thread)
		i++;
	if (i == limit)
		return false;
	if (i == all->count) {
		all->threads[all->count++] = thread;
		all->times[i] = 0;
	}
	all->times[i] += time;
	return true;
}

static void add_to_crowd(struct competitors *all, const struct thread *thread, uint64_t time,
			 uint64_t large)
{
	if (time < large && thread->tid)
		thread = thread->program ? &thread->program->crowd : NULL;
	if (thread)
		add_competitor(all, thread, time, G_N_ELEMENTS(all->threads));
}

static void make_crowd(struct competitors *all, uint64_t large)
{
	struct competitors named = *all;

	all->count = 0;
	for (unsigned int i = 0; i < named.count; i++)
		add_to_crowd(all, named.threads[i], named.times[i], large);
}

/*
 * In a crowd, a thread with a small share counts only as its program, or the causes would grow as
 * the square of the threads.
 */
static void find_competitors(const struct cpu *cpu, uint64_t from, uint64_t to,
			     struct competitors *all)
{
	uint64_t oldest = cpu->slices - MIN(cpu->slices, CPU_HISTORY);
	uint64_t end = to, large = (to - from) / MAX_COMPETITORS;
	bool crowd = false;

	all->count = 0;
	for (uint64_t number = cpu->slices; number > oldest && end > from; number--) {
		const struct slice *slice = &cpu->history[(number - 1) % CPU_HISTORY];
		uint64_t start = CLAMP(slice->start, from, end);

		if (slice->start > end)
			continue;
		if (!crowd && !add_competitor(all, slice->thread, end - start, MAX_COMPETITORS)) {
			crowd = true;
			make_crowd(all, large);
			oldest = MAX(oldest, number - MIN(number, CROWD_SLICES));
		}
		if (crowd)
			add_to_crowd(all, slice->thread, end - start, large);
		end = start;
	}
	if (!crowd && all->count > MAX_COMPETITORS / 2)
		make_crowd(all, large);
}

const struct thread *main_competitor(struct model *model, unsigned int cpu, uint64_t from,
				     uint64_t to)
{
	const struct thread *main = &model->others;
	struct competitors all;
	uint64_t most = 0;

	find_competitors(&model->cpus[cpu], from, to, &all);
	for (unsigned int i = 0; i < all.count; i++) {
		main = all.times[i] > most ? all.threads[i] : main;
		most = MAX(most, all.times[i]);
	}
	return main;
}

/* Shares a wait for @cpu among the threads that had it meanwhile. */
static void charge_wait(struct model *model, struct cause_key key, const struct cpu *cpu,
			uint64_t from, uint64_t to)
{
	uint64_t rest = to - from;
	struct competitors all;

	find_competitors(cpu, from, to, &all);
	for (unsigned int i = 0; i < all.count; i++) {
		key.thread = all.threads[i];
		account_charge(model, key, all.times[i]);
		rest -= all.times[i];
	}
	key.thread = &model->others;
	account_charge(model, key, rest);
}

/*
 * A wait in the library wakes now and then to look for dead peers. All of it is the doing of the
 * thread that ends it.
 */
static void charge_blocked(struct model *model, struct cause_key key, uint64_t time)
{
	struct account *account = key.account;
	struct cause *ticked = account->ticked;
	bool goes_on = ticked && ticked->key.site == key.site;

	if (goes_on && key.thread && key.thread->tid) {
		ticked->time -= account->ticked_time;
		ticked->count -= account->ticks;
		account->parts[PART_BLOCKED] -= account->ticked_time;
		time += account->ticked_time;
	}
	account_charge(model, key, time);
	account->ticked = NULL;
	if (key.thread != &model->interrupt || !time || !model->info->min_stall || !key.site ||
	    !site_awaits(key.site->kind))
		return;
	account->ticked = find_cause(model, &key);
	account->ticked_time = goes_on ? account->ticked_time + time : time;
	account->ticks = goes_on ? account->ticks + 1 : 1;
}

enum part account_charge_as(struct model *model, struct account *account,
			    const struct thread *thread, uint64_t from, uint64_t to)
{
	struct cause_key key = { .account = account, .part = thread->state };

	if (spans_loss(model, from))
		key.part = PART_UNKNOWN;
	from = CLAMP(from, model->from, model->to);
	to = CLAMP(to, model->from, model->to);
	if (key.part == PART_QUEUED || key.part == PART_PREEMPTED) {
		charge_wait(model, key, &model->cpus[thread->cpu], from, to);
		return key.part;
	}
	key.site = thread->site;
	if (key.part == PART_BLOCKED) {
		key.thread = thread->waker;
		charge_blocked(model, key, to - from);
	} else {
		account_charge(model, key, to - from);
	}
	return key.part;
}
