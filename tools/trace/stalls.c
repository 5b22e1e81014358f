// SPDX-License-Identifier: MIT
/* The model's stalls: long waits, each with its stacks and with what its waker was waiting for. */
#include "account.h"

#define WAKER_STALLS 64 /* searched for the one that overlaps most */

static guint hash_frame(gconstpointer data)
{
	const struct frame *frame = data;

	return (g_direct_hash(frame->callee) * 31 + g_direct_hash(frame->names.function)) * 31 +
	       g_direct_hash(frame->names.object) + g_direct_hash(frame->names.line);
}

static gboolean same_frame(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct frame));
}

GHashTable *frame_table_new(void)
{
	return g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
}

static const struct frame *find_frame(const struct model *model, uint64_t id)
{
	return g_hash_table_lookup(model->frames_by_id, GSIZE_TO_POINTER(id));
}

/* Stacks that read the same are one, whatever their numbers. */
void stall_add_frame(struct model *model, const struct note *note)
{
	g_autofree char *text = g_strdup(note->text);
	struct frame_names names = frame_names_split(text);
	struct frame key = {
		.callee = find_frame(model, note->other),
		.names = { g_string_chunk_insert_const(model->strings, names.function),
			   g_string_chunk_insert_const(model->strings, names.object),
			   g_string_chunk_insert_const(model->strings, names.line) },
	};
	struct frame *frame;

	key.depth = key.callee ? key.callee->depth + 1 : 1;
	if (!note->id || key.depth > MAX_STACK_DEPTH)
		return;
	frame = g_hash_table_lookup(model->frames, &key);
	if (!frame) {
		frame = g_memdup2(&key, sizeof(key));
		g_hash_table_add(model->frames, frame);
	}
	g_hash_table_insert(model->frames_by_id, GSIZE_TO_POINTER(note->id), frame);
}

static const struct stall *find_waker_stall(const struct stall *stall)
{
	const struct stall *other = stall->waker ? stall->waker->last_stall : NULL, *best = NULL;
	uint64_t most = 0;

	for (int i = 0; other && other->end > stall->start && i < WAKER_STALLS; i++) {
		uint64_t overlap = other->end - MAX(other->start, stall->start);

		if (overlap > most && other != stall) {
			most = overlap;
			best = other;
		}
		other = other->previous;
	}
	return best;
}

static void blame_cpu_wait(struct model *model, struct stall *stall, const struct thread *thread)
{
	stall->part = thread->state == PART_QUEUED ? PART_QUEUED : PART_PREEMPTED;
	if (thread->throttled_until > stall->start &&
	    thread->throttled_for >= stall_length(stall) / 2) {
		stall->part = PART_THROTTLED;
		stall->site = thread->site;
	} else {
		stall->waker = main_competitor(model, thread->cpu, stall->start, stall->end);
	}
}

void stall_add(struct model *model, struct thread *thread, const struct note *note)
{
	uint64_t start = CLAMP(note->other, model->info->start, model->now);
	struct stall *stall = thread->last_blocked;
	bool for_cpu = note->flags & STALL_FOR_CPU;

	if (for_cpu || !stall || thread->last_blocked_since != note->other) {
		/* What the thread was doing at the other end of a loss is not known. */
		if (for_cpu && spans_loss(model, start))
			return;
		stall = g_new(struct stall, 1);
		*stall = (struct stall){ .thread = thread, .start = start };
		g_ptr_array_add(model->stalls, stall);
		stall->previous = thread->last_stall;
		thread->last_stall = stall;
	}
	stall->end = model->now;
	stall->length = model->now - MIN(note->other, model->now);
	stall->flags = note->flags | (stall->flags & STALL_LOCK);
	if (for_cpu) {
		thread_gets_cpu(model, thread, note->cpu);
		blame_cpu_wait(model, stall, thread);
		return;
	}
	thread->last_blocked = stall;
	thread->last_blocked_since = note->other;
	stall->part = PART_BLOCKED;
	stall->site = model_site(model, note->id);
	stall->futex = note->futex;
	stall->last_rank = (int64_t)note->value - 1;
	stall->history = note->history;
	stall->waker = note->flags & STALL_UNFINISHED ? NULL : thread->waker;
	stall->waker_stack = NULL;
	stall->waker_stall = find_waker_stall(stall);
}

void stall_add_stack(struct model *model, struct thread *thread, const struct note *note)
{
	struct stall *stall = thread->last_blocked;

	if (!stall)
		return;
	if (note->flags & STACK_OF_WAKER) {
		stall->waker_stack = find_frame(model, note->id);
		return;
	}
	stall->stack = find_frame(model, note->id);
	if (note->flags & STACK_TAKES_LOCK)
		stall->flags |= STALL_LOCK;
	if (*note->text)
		stall->lock = g_string_chunk_insert_const(model->strings, note->text);
}
