// SPDX-License-Identifier: MIT
#include "round.h"

struct round *round_new(unsigned int nr_cpus)
{
	struct round *round = g_malloc0(sizeof(*round) + nr_cpus * sizeof(GArray *));

	round->nr_cpus = nr_cpus;
	round->notes = g_array_new(false, false, sizeof(struct note));
	for (unsigned int cpu = 0; cpu < nr_cpus; cpu++)
		round->events[cpu] = g_array_new(false, false, sizeof(struct event));
	return round;
}

/* g_array_copy() would copy its spare room too. */
static GArray *copy_array(GArray *array)
{
	GArray *copy = g_array_sized_new(false, false, g_array_get_element_size(array), array->len);

	return g_array_append_vals(copy, array->data, array->len);
}

struct round *round_copy(const struct round *round)
{
	struct round *copy = g_memdup2(round, sizeof(*round) + round->nr_cpus * sizeof(GArray *));

	copy->notes = copy_array(round->notes);
	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++)
		copy->events[cpu] = copy_array(round->events[cpu]);
	return copy;
}

void round_free(struct round *round)
{
	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++)
		g_array_unref(round->events[cpu]);
	g_array_unref(round->notes);
	g_free(round);
}

void round_clear(struct round *round)
{
	g_array_set_size(round->notes, 0);
	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++)
		g_array_set_size(round->events[cpu], 0);
}

uint64_t round_size(const struct round *round)
{
	uint64_t size = round->notes->len;

	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++)
		size += round->events[cpu]->len;
	return size;
}

struct cursor {
	const struct event *next, *end;
	unsigned int cpu;
};

/* Restores the heap's order, earliest event first, after the cursor at @at has moved. */
static void sift_down(struct cursor *heap, size_t size, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < size; at = child) {
		struct cursor parent = heap[at];

		if (child + 1 < size && heap[child + 1].next->time < heap[child].next->time)
			child++;
		if (parent.next->time <= heap[child].next->time)
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

void round_replay(const struct round *round, const struct round_visitor *visitor, void *context)
{
	g_autofree struct cursor *heap = g_new(struct cursor, round->nr_cpus);
	const struct note *notes = (void *)round->notes->data;
	size_t size = 0, note = 0;

	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++) {
		const struct event *events = (void *)round->events[cpu]->data;
		size_t count = round->events[cpu]->len;

		if (count)
			heap[size++] = (struct cursor){ events, events + count, cpu };
	}
	for (size_t at = size / 2; at--;)
		sift_down(heap, size, at);

	while (size) {
		while (note < round->notes->len && notes[note].time <= heap->next->time)
			visitor->note(context, &notes[note++]);
		visitor->event(context, heap->cpu, heap->next);
		if (++heap->next == heap->end)
			*heap = heap[--size];
		sift_down(heap, size, 0);
	}
	while (note < round->notes->len)
		visitor->note(context, &notes[note++]);
}

static guint hash_task(gconstpointer data)
{
	const struct task_key *key = data;

	return key->queue * 0x9e3779b1 + key->id;
}

static gboolean same_task(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct task_key));
}

GHashTable *task_table_new(GDestroyNotify free_task)
{
	return g_hash_table_new_full(hash_task, same_task, free_task, NULL);
}

const char *task_kind_name(unsigned int kind)
{
	static const char *const names[SLUICE_NR_TASK_KINDS] = {
		"command", "copy", "reduce", "walk", "sleep", "nop",
	};

	return kind < G_N_ELEMENTS(names) && names[kind] ? names[kind] : "task";
}

const char *task_state_name(uint64_t state)
{
	static const char *const names[SLUICE_NR_TASK_STATES] = {
		"waiting", "queued", "running", "done", "failed", "cancelled",
	};

	return state < G_N_ELEMENTS(names) ? names[state] : "ended";
}
