// SPDX-License-Identifier: MIT
#include "call_sites.h"

struct site_key {
	const char *program, *lock;
	const struct frame *stack;
	const struct site *site;
	const void *competitor;
	uintptr_t part;
};

static guint hash_key(gconstpointer data)
{
	const struct site_key *key = data;

	return (g_direct_hash(key->stack) * 31 + g_direct_hash(key->program)) * 31 +
	       g_direct_hash(key->competitor) + g_direct_hash(key->site);
}

static gboolean same_key(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct site_key));
}

static struct site_key key_of(const struct stall *stall)
{
	struct site_key key = { .program = program_name(stall->thread),
				.lock = stall->lock,
				.stack = stall->stack,
				.site = stall->site,
				.part = stall->part == PART_QUEUED ? PART_PREEMPTED : stall->part };

	if (stall->part != PART_BLOCKED && stall->waker)
		key.competitor = program_name(stall->waker);
	return key;
}

static void free_site(gpointer data)
{
	struct call_site *site = data;

	g_ptr_array_unref(site->stalls);
	g_free(site);
}

static gint longer_stall(gconstpointer a, gconstpointer b)
{
	uint64_t left = stall_length(*(struct stall **)a),
		 right = stall_length(*(struct stall **)b);

	return (left < right) - (left > right);
}

static gint worse_stall(gconstpointer a, gconstpointer b)
{
	return (int)severity_of(*(struct stall **)b) - (int)severity_of(*(struct stall **)a) ?:
		       longer_stall(a, b);
}

static gint worse_site(gconstpointer a, gconstpointer b)
{
	return worse_stall((*(struct call_site **)a)->stalls->pdata,
			   (*(struct call_site **)b)->stalls->pdata);
}

static void finish_site(gpointer data, gpointer unused)
{
	struct call_site *site = data;

	g_ptr_array_sort(site->stalls, longer_stall);
	site->longest = stall_length(site->stalls->pdata[0]);
	site->median = stall_length(site->stalls->pdata[site->stalls->len / 2]);
	g_ptr_array_sort(site->stalls, worse_stall);
}

GPtrArray *call_sites_new(const struct model *model, const struct summary_options *options)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(hash_key, same_key, g_free, NULL);
	GPtrArray *sites = g_ptr_array_new_with_free_func(free_site);

	for (guint i = 0; i < model->stalls->len; i++) {
		struct stall *stall = model->stalls->pdata[i];
		uint64_t time = within_window(model, stall->start, stall->end);
		struct site_key key = key_of(stall);
		struct call_site *site = g_hash_table_lookup(by_key, &key);

		if (!time || !is_chosen(stall->thread->command, options))
			continue;
		if (!site) {
			site = g_new0(struct call_site, 1);
			site->stalls = g_ptr_array_new();
			g_hash_table_insert(by_key, g_memdup2(&key, sizeof(key)), site);
			g_ptr_array_add(sites, site);
		}
		g_ptr_array_add(site->stalls, stall);
		site->total += time;
		site->standing_out += severity_of(stall) != SEVERITY_USUAL;
	}
	g_ptr_array_foreach(sites, finish_site, NULL);
	g_ptr_array_sort(sites, worse_site);
	return sites;
}
