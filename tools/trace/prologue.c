// SPDX-License-Identifier: MIT
#include "prologue.h"

struct live_thread {
	struct note note; /* as if the tracer had just found it */
	struct task_key task;
	bool has_task, is_starter;
};

struct live_task {
	struct task_key key;
	GArray *notes; /* its submit and dependencies, then its latest change */
};

struct prologue {
	GTree *sites, *frames; /* their notes by number, as a frame comes after its callee */
	GHashTable *threads, *tasks;
	unsigned int nr_cpus;
	struct event current[]; /* each CPU's last switch */
};

static gint compare_numbers(gconstpointer a, gconstpointer b, gpointer unused)
{
	return (a > b) - (a < b);
}

static void free_task(gpointer data)
{
	struct live_task *task = data;

	g_array_unref(task->notes);
	g_free(task);
}

struct prologue *prologue_new(unsigned int nr_cpus)
{
	struct prologue *prologue = g_malloc0(sizeof(*prologue) + nr_cpus * sizeof(struct event));

	prologue->sites = g_tree_new_full(compare_numbers, NULL, NULL, g_free);
	prologue->frames = g_tree_new_full(compare_numbers, NULL, NULL, g_free);
	prologue->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	prologue->tasks = task_table_new(free_task);
	prologue->nr_cpus = nr_cpus;
	return prologue;
}

void prologue_free(struct prologue *prologue)
{
	g_tree_unref(prologue->sites);
	g_tree_unref(prologue->frames);
	g_hash_table_unref(prologue->threads);
	g_hash_table_unref(prologue->tasks);
	g_free(prologue);
}

static struct live_thread *find_thread(struct prologue *prologue, uint32_t tid)
{
	return g_hash_table_lookup(prologue->threads, GUINT_TO_POINTER(tid));
}

static struct live_thread *new_thread(struct prologue *prologue, uint32_t tid)
{
	struct live_thread *thread = g_new0(struct live_thread, 1);

	thread->note = (struct note){ .tid = tid, .other = tid, .value = NR_STATES };
	g_hash_table_insert(prologue->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

static void set_state(struct live_thread *thread, int state, unsigned int site, unsigned int cpu)
{
	thread->note.value = state;
	thread->note.id = site;
	thread->note.cpu = cpu;
	thread->note.flags &= ~NOTE_ON_CPU;
}

static void on_event(void *context, unsigned int cpu, const struct event *event)
{
	struct prologue *prologue = context;
	struct live_thread *from, *to;

	if (event->kind == EVENT_COUNT)
		return;
	to = find_thread(prologue, event->tid);
	if (event->kind == EVENT_WAKING) {
		if (to && !(to->note.flags & NOTE_ON_CPU))
			set_state(to, STATE_RUNNABLE, 0,
				  MIN(event->target_cpu, prologue->nr_cpus - 1));
		return;
	}
	from = find_thread(prologue, prologue->current[cpu].tid);
	if (from && from != to && event->state == STATE_DEAD)
		g_hash_table_remove(prologue->threads, GUINT_TO_POINTER(from->note.tid));
	else if (from)
		set_state(from, event->state == STATE_PREEMPTED ? STATE_RUNNABLE : event->state,
			  event->site, cpu);
	if (to) {
		set_state(to, STATE_RUNNABLE, 0, cpu);
		to->note.flags |= NOTE_ON_CPU;
	}
	prologue->current[cpu] = *event;
}

static void on_thread(struct prologue *prologue, const struct note *note)
{
	struct live_thread *thread = find_thread(prologue, note->tid) ?:
					     new_thread(prologue, note->tid);
	struct note before = thread->note;

	thread->note = *note;
	if (note->value == NR_STATES) {
		set_state(thread, before.value, before.id, before.cpu);
		thread->note.flags |= before.flags & NOTE_ON_CPU;
	}
}

/* As the model does it. */
static void on_fork(struct prologue *prologue, const struct note *note)
{
	struct live_thread *child = new_thread(prologue, note->tid);
	struct live_thread *parent = find_thread(prologue, note->other);
	bool hands_over = note->value;

	if (!parent || !parent->has_task || (parent->is_starter && !hands_over))
		return;
	child->has_task = true;
	child->task = parent->task;
	parent->has_task = !hands_over;
}

static void on_task(struct prologue *prologue, const struct note *note)
{
	struct task_key key = { note->queue, note->id };
	struct live_task *task = g_hash_table_lookup(prologue->tasks, &key);
	struct live_thread *starter = find_thread(prologue, note->tid);

	if (!task && note->kind != NOTE_SUBMIT)
		return;
	if (!task) {
		task = g_new(struct live_task, 1);
		*task = (struct live_task){ key, g_array_new(false, false, sizeof(*note)) };
		g_hash_table_add(prologue->tasks, task);
	} else if (g_array_index(task->notes, struct note, task->notes->len - 1).kind >
		   NOTE_DEPEND) {
		g_array_set_size(task->notes, task->notes->len - 1);
	}
	if (starter && note->kind == NOTE_START)
		*starter = (struct live_thread){ starter->note, key, true, true };
	if (note->kind != NOTE_END)
		g_array_append_val(task->notes, *note);
	else if (note->other >= SLUICE_TASK_DONE)
		g_hash_table_remove(prologue->tasks, task);
}

static void on_note(void *context, const struct note *note)
{
	struct prologue *prologue = context;
	const struct live_thread *thread;

	switch (note->kind) {
	case NOTE_THREAD:
		on_thread(prologue, note);
		break;
	case NOTE_FORK:
		on_fork(prologue, note);
		break;
	case NOTE_EXIT:
		thread = find_thread(prologue, note->tid);
		if (thread && !(thread->note.flags & NOTE_FOLLOWED))
			g_hash_table_remove(prologue->threads, GUINT_TO_POINTER(note->tid));
		break;
	case NOTE_SITE:
	case NOTE_FRAME:
		g_tree_insert(note->kind == NOTE_SITE ? prologue->sites : prologue->frames,
			      GSIZE_TO_POINTER(note->id), g_memdup2(note, sizeof(*note)));
		break;
	case NOTE_SUBMIT ... NOTE_END:
		on_task(prologue, note);
		break;
	}
}

void prologue_add(struct prologue *prologue, const struct round *round)
{
	static const struct round_visitor visitor = { on_note, on_event };

	round_replay(round, &visitor, prologue);
}

static gboolean add_note(gpointer key, gpointer data, gpointer context)
{
	struct round *round = context;
	struct note note = *(const struct note *)data;

	note.time = round->end;
	if (note_has_counts(&note))
		memset(note.counts, 0, sizeof(note.counts));
	g_array_append_val(round->notes, note);
	return false;
}

static void add_thread(gpointer tid, gpointer thread, gpointer round)
{
	add_note(NULL, &((struct live_thread *)thread)->note, round);
}

/* Threads join their tasks afterwards: the one that began a task may have handed it over. */
static void add_task(gpointer key, gpointer data, gpointer round)
{
	const struct live_task *task = data;

	for (guint i = 0; i < task->notes->len; i++) {
		struct note note = g_array_index(task->notes, struct note, i);

		note.tid = 0;
		add_note(NULL, &note, round);
	}
}

static void add_members(struct prologue *prologue, struct round *round)
{
	const struct live_thread *thread;
	GHashTableIter each;

	g_hash_table_iter_init(&each, prologue->threads);
	while (g_hash_table_iter_next(&each, NULL, (gpointer *)&thread))
		if (thread->has_task && g_hash_table_contains(prologue->tasks, &thread->task))
			add_note(NULL,
				 &(struct note){ .kind = NOTE_JOIN,
						 .tid = thread->note.tid,
						 .queue = thread->task.queue,
						 .id = thread->task.id,
						 .value = thread->is_starter },
				 round);
}

struct round *prologue_round(struct prologue *prologue, uint64_t time)
{
	struct round *round = round_new(prologue->nr_cpus);

	round->end = time;
	g_tree_foreach(prologue->sites, add_note, round);
	g_tree_foreach(prologue->frames, add_note, round);
	g_hash_table_foreach(prologue->threads, add_thread, round);
	g_hash_table_foreach(prologue->tasks, add_task, round);
	add_members(prologue, round);
	for (unsigned int cpu = 0; cpu < prologue->nr_cpus; cpu++) {
		const struct event *last = &prologue->current[cpu];
		/* Perfetto draws nothing for a CPU's first switch. */
		struct event events[] = { { .time = time, .prio = PRIO_UNTRACED },
					  { .time = time, .tid = last->tid, .prio = last->prio } };

		if (last->time)
			g_array_append_vals(round->events[cpu], events, G_N_ELEMENTS(events));
	}
	return round;
}
