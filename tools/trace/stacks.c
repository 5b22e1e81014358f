// SPDX-License-Identifier: MIT
/*
 * Unwinding takes a few hundred microseconds, and most stacks have been seen before. So the known
 * ones form a tree, from the innermost frame outwards, in which each frame has the slot that its
 * address was in. To recognise a stack takes one word and one look-up for each frame.
 */
#include "stacks.h"

#include <inttypes.h>
#include <unistd.h>

#include "sampler.h"
#include "unwind.h"

#define MAX_FRAMES 65536 /* then the tree begins again, and numbers are given anew */
#define CALLER_SLOTS 4	 /* more than one only if a frame's size varies */
#define LOCK_DEPTH 4
#define MAPPING_PAGES 128
/* Without perf's records, how long what /proc said is trusted. */
#define PROC_LIFETIME 1000000000

struct known_frame {
	struct frame_key {
		const struct known_frame *callee;
		struct place place;
		intptr_t slot;
	} key;
	uint32_t id, depth;
	bool is_outermost; /* in some stack */
	bool takes_lock;   /* it does, or one of its callees */
	unsigned int nr_slots;
	int caller_slots[CALLER_SLOTS];
};

struct stacks {
	struct sampler *sampler;
	struct symbols *symbols;
	GHashTable *frames;
	GArray *notes;
	uint64_t now, forgotten, lost;
};

static guint hash_frame(gconstpointer data)
{
	const struct frame_key *key = data;

	return ((uintptr_t)key->callee * 31 + key->place.offset) * 0x9e3779b97f4a7c15 >> 32;
}

static gboolean same_frame(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct frame_key));
}

struct stacks *stacks_new(unsigned int nr_cpus, GArray *notes)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->sampler = sampler_new();
	stacks->symbols = stacks->sampler->symbols;
	stacks->frames = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
	stacks->notes = notes;
	for (unsigned int cpu = 0; cpu < nr_cpus; cpu++) {
		struct perf_event_attr attr = sampler_attr(&no_counter);
		int fd = counter_open(&attr, -1, cpu);

		if (fd >= 0)
			sampler_add(stacks->sampler, fd, MAPPING_PAGES);
	}
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	g_hash_table_unref(stacks->frames);
	sampler_free(stacks->sampler);
	g_free(stacks);
}

void stacks_expect(struct stacks *stacks, uint32_t pid)
{
	symbols_expect(stacks->symbols, pid);
}

bool stacks_outlive_processes(const struct stacks *stacks)
{
	return stacks->sampler->rings->len;
}

void stacks_begin_round(struct stacks *stacks)
{
	sampler_drain(stacks->sampler);
}

void stacks_end_round(struct stacks *stacks, uint64_t end)
{
	const struct sampler *sampler = stacks->sampler;

	sampler_advance(stacks->sampler, end);
	if (stacks_outlive_processes(stacks) ? sampler->lost != stacks->lost :
					       end - stacks->forgotten > PROC_LIFETIME) {
		symbols_forget_processes(stacks->symbols);
		stacks->lost = sampler->lost;
		stacks->forgotten = end;
	}
}

static bool takes_lock(const char *function)
{
	static const char *const parts[] = { "mutex_lock",	"mutex_timedlock",
					     "mutex_clocklock", "mutex_cond_lock",
					     "lll_lock_wait",	"rwlock_",
					     "Mutex::",		"RwLock::" };

	for (size_t i = 0; function && i < G_N_ELEMENTS(parts); i++)
		if (strstr(function, parts[i]))
			return true;
	return false;
}

static const char *file_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static void describe_frame(struct note *note, struct place place, struct symbol symbol)
{
	const char *object = *place.object->path ? file_name(place.object->path) : "anon";
	char where[TRACE_TEXT_SIZE / 2];

	if (symbol.source)
		snprintf(where, sizeof(where), "%.24s\t%.26s:%d", object, file_name(symbol.source),
			 symbol.line);
	else if (symbol.function)
		snprintf(where, sizeof(where), "%.32s", object);
	else
		snprintf(where, sizeof(where), "%.32s+%#" PRIx64, object, symbol.address);
	g_snprintf(note->text, sizeof(note->text), "%.*s\t%s",
		   (int)(sizeof(note->text) - strlen(where) - 2), symbol.function ?: "", where);
}

static struct known_frame *add_frame(struct stacks *stacks, const struct frame_key *key)
{
	struct known_frame *frame = g_new0(struct known_frame, 1);
	const struct known_frame *callee = key->callee;
	struct note note = { .time = stacks->now, .kind = NOTE_FRAME };
	/* A return address may be on the line after its call. */
	struct place call = { key->place.object, key->place.offset - (callee != NULL) };
	struct symbol symbol = symbols_resolve(stacks->symbols, call, OWN_LINES);

	frame->key = *key;
	frame->id = g_hash_table_size(stacks->frames) + 1;
	frame->depth = callee ? callee->depth + 1 : 1;
	frame->takes_lock = (callee && callee->takes_lock) ||
			    (frame->depth <= LOCK_DEPTH && takes_lock(symbol.function));
	g_hash_table_add(stacks->frames, frame);
	note.id = frame->id;
	note.other = callee ? callee->id : 0;
	describe_frame(&note, call, symbol);
	g_array_append_val(stacks->notes, note);
	return frame;
}

static void add_caller_slot(struct known_frame *frame, int slot)
{
	for (unsigned int i = 0; i < MIN(frame->nr_slots, CALLER_SLOTS); i++)
		if (frame->caller_slots[i] == slot)
			return;
	frame->caller_slots[frame->nr_slots++ % CALLER_SLOTS] = slot;
}

static const struct known_frame *learn(struct stacks *stacks, const struct stack_copy *copy)
{
	struct known_frame *frame = NULL;
	struct unwound unwound;

	if (g_hash_table_size(stacks->frames) > MAX_FRAMES - MAX_STACK_DEPTH)
		g_hash_table_remove_all(stacks->frames);
	unwind(stacks->symbols, copy, &unwound);
	for (unsigned int i = 0; i < unwound.depth; i++) {
		struct frame_key key = { frame, unwound.frames[i].place, unwound.frames[i].slot };

		if (frame)
			add_caller_slot(frame, key.slot);
		frame = g_hash_table_lookup(stacks->frames, &key) ?: add_frame(stacks, &key);
	}
	if (frame)
		frame->is_outermost = true;
	return frame;
}

static const struct known_frame *find_caller(struct stacks *stacks, const struct stack_copy *copy,
					     const struct known_frame *callee, int slot)
{
	struct frame_key key = {
		callee, symbols_locate(stacks->symbols, copy->pid, stack_copy_slot(copy, slot)),
		slot
	};

	return g_hash_table_lookup(stacks->frames, &key);
}

static const struct known_frame *recognise(struct stacks *stacks, const struct stack_copy *copy)
{
	const struct known_frame *frame = NULL, *caller = find_caller(stacks, copy, NULL, SLOT_PC);

	while (caller) {
		frame = caller;
		caller = NULL;
		for (unsigned int i = 0; !caller && i < MIN(frame->nr_slots, CALLER_SLOTS); i++)
			caller = find_caller(stacks, copy, frame, frame->caller_slots[i]);
	}
	return frame && frame->is_outermost && !frame->nr_slots ? frame : NULL;
}

void stacks_add(struct stacks *stacks, const struct stack_copy *copy)
{
	struct note note = { .kind = NOTE_STACK, .tid = copy->waiter, .other = copy->length };
	const struct known_frame *frame;

	/* A frame's note must sort before every note that names it. */
	note.time = stacks->now = MAX(stacks->now, copy->time);
	sampler_advance(stacks->sampler, copy->time);
	if (!symbols_locate(stacks->symbols, copy->pid, stack_copy_slot(copy, SLOT_PC)).object)
		symbols_exit(stacks->symbols, copy->pid); /* so that /proc is read again */
	frame = recognise(stacks, copy) ?: learn(stacks, copy);
	if (!frame)
		return;
	note.id = frame->id;
	note.flags = copy->flags | (frame->takes_lock && !copy->flags ? STACK_TAKES_LOCK : 0);
	if (note.flags & STACK_TAKES_LOCK && copy->futex)
		g_strlcpy(note.text, symbols_variable(stacks->symbols, copy->pid, copy->futex),
			  sizeof(note.text));
	g_array_append_val(stacks->notes, note);
}
