// SPDX-License-Identifier: MIT
#include "tracks.h"

#include "format.h"
#include "stall_tracks.h"

/* The counter tracks are for the eye; the exact counts go with the switches. */
#define COUNTER_INTERVAL 1000000

enum {
	TASKS_TRACK = 1,
	IN_FLIGHT_TRACK,
	FIRST_FREE_TRACK
};

struct thread_track {
	uint32_t tid, pid, parent;
	bool followed;
	struct pending_stall stall;
	char *name;
	uint64_t named; /* when */
	uint64_t uuid;	/* 0 until it is described; its counters' follow it */
	uint64_t counts[TRACE_MAX_COUNTERS];
	uint64_t counted, shown; /* when @counts last changed, and were last written */
};

struct task_track {
	struct task_key key;
	uint64_t uuid; /* also that of its flow */
	char *name;
	bool described, running;
};

struct tracks {
	FILE *file;
	const struct trace_info *info;
	GHashTable *threads, *tasks;
	struct stall_tracks *stalls;
	GArray *exited; /* tids, to forget at the end of the round */
	uint64_t next_uuid;
};

static void free_thread(gpointer data)
{
	struct thread_track *thread = data;

	g_free(thread->name);
	g_free(thread);
}

static void free_task(gpointer data)
{
	struct task_track *task = data;

	g_free(task->name);
	g_free(task);
}

static void write_track(struct tracks *tracks, uint64_t uuid, uint64_t parent, const char *name,
			bool is_counter)
{
	Pb__CounterDescriptor counter = PB__COUNTER_DESCRIPTOR__INIT;
	Pb__TrackDescriptor track = PB__TRACK_DESCRIPTOR__INIT;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;

	PB_SET(&track, uuid, uuid);
	track.has_parent_uuid = parent != 0;
	track.parent_uuid = parent;
	track.name = (char *)name;
	track.counter = is_counter ? &counter : NULL;
	packet.track_descriptor = &track;
	packet_write(tracks->file, &packet);
}

static void write_event(struct tracks *tracks, Pb__TrackEvent *event, Pb__TrackEvent__Type type,
			uint64_t track, uint64_t time)
{
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;

	PB_SET(event, type, type);
	PB_SET(event, track_uuid, track);
	PB_SET(&packet, timestamp, time);
	packet.track_event = event;
	packet_write(tracks->file, &packet);
}

static void write_counter(struct tracks *tracks, uint64_t track, uint64_t time, uint64_t value)
{
	Pb__TrackEvent event = PB__TRACK_EVENT__INIT;

	PB_SET(&event, counter_value, value);
	write_event(tracks, &event, PB__TRACK_EVENT__TYPE__TYPE_COUNTER, track, time);
}

struct tracks *tracks_new(FILE *file, const struct trace_info *info)
{
	struct tracks *tracks = g_new(struct tracks, 1);

	*tracks = (struct tracks){
		.file = file,
		.info = info,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
		.tasks = task_table_new(free_task),
		.stalls = stall_tracks_new(file),
		.exited = g_array_new(false, false, sizeof(uint32_t)),
		.next_uuid = FIRST_FREE_TRACK,
	};
	write_track(tracks, TASKS_TRACK, 0, "sluice", false);
	write_track(tracks, IN_FLIGHT_TRACK, TASKS_TRACK, "tasks in flight", true);
	return tracks;
}

void tracks_free(struct tracks *tracks)
{
	g_hash_table_unref(tracks->threads);
	g_hash_table_unref(tracks->tasks);
	stall_tracks_free(tracks->stalls);
	g_array_unref(tracks->exited);
	g_free(tracks);
}

static struct thread_track *find_thread(struct tracks *tracks, uint32_t tid)
{
	return g_hash_table_lookup(tracks->threads, GUINT_TO_POINTER(tid));
}

const char *tracks_thread_name(struct tracks *tracks, uint32_t tid)
{
	struct thread_track *thread = find_thread(tracks, tid);

	return thread ? thread->name : tid ? "" : "swapper";
}

static uint64_t thread_uuid(struct tracks *tracks, struct thread_track *thread)
{
	Pb__ThreadDescriptor ids = PB__THREAD_DESCRIPTOR__INIT;
	Pb__TrackDescriptor track = PB__TRACK_DESCRIPTOR__INIT;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;

	if (thread->uuid)
		return thread->uuid;
	thread->uuid = tracks->next_uuid++;
	PB_SET(&ids, pid, thread->pid);
	PB_SET(&ids, tid, thread->tid);
	PB_SET(&track, uuid, thread->uuid);
	track.thread = &ids;
	packet.track_descriptor = &track;
	packet_write(tracks->file, &packet);
	for (unsigned int i = 0; i < tracks->info->nr_counters; i++)
		write_track(tracks, tracks->next_uuid++, thread->uuid, tracks->info->counters[i],
			    true);
	return thread->uuid;
}

static void show_counts(struct tracks *tracks, struct thread_track *thread)
{
	for (unsigned int i = 0; i < tracks->info->nr_counters; i++)
		write_counter(tracks, thread_uuid(tracks, thread) + 1 + i, thread->counted,
			      thread->counts[i]);
	thread->shown = thread->counted;
}

void tracks_count(struct tracks *tracks, uint32_t tid, const uint64_t *counts, uint64_t time)
{
	struct thread_track *thread = find_thread(tracks, tid);

	if (!thread)
		return;
	for (unsigned int i = 0; i < tracks->info->nr_counters; i++)
		thread->counts[i] += counts[i];
	thread->counted = MAX(thread->counted, time);
	if (thread->counted - thread->shown >= COUNTER_INTERVAL)
		show_counts(tracks, thread);
}

void tracks_exit(struct tracks *tracks, uint32_t tid, uint64_t time)
{
	struct thread_track *thread = find_thread(tracks, tid);

	/* A round's notes come first, so the tid may already be another thread's. */
	if (!thread || thread->named > time)
		return;
	if (thread->counted != thread->shown)
		show_counts(tracks, thread);
	g_array_append_val(tracks->exited, tid);
}

static void write_stall(gpointer tid, gpointer data, gpointer context)
{
	struct thread_track *thread = data;
	struct tracks *tracks = context;

	thread->stall.start = MAX(thread->stall.start, tracks->info->start);
	if (thread->stall.end)
		stall_tracks_write(tracks->stalls, &thread->stall, thread->tid,
				   thread_uuid(tracks, thread));
	thread->stall = (struct pending_stall){};
}

/* Perfetto shows a wait for a CPU by itself. */
static void add_stall(struct tracks *tracks, struct thread_track *thread, const struct note *note)
{
	if (note->kind == NOTE_STALL && note->flags & STALL_FOR_CPU)
		return;
	if (note->kind == NOTE_STALL && note->other != thread->stall.start)
		write_stall(NULL, thread, tracks);
	stall_tracks_note(tracks->stalls, &thread->stall, note);
}

static void forget_thread(struct tracks *tracks, uint32_t tid)
{
	struct thread_track *thread = find_thread(tracks, tid);

	if (thread)
		write_stall(NULL, thread, tracks);
	g_hash_table_remove(tracks->threads, GUINT_TO_POINTER(tid));
}

void tracks_end_round(struct tracks *tracks, bool last)
{
	for (guint i = 0; i < tracks->exited->len; i++)
		forget_thread(tracks, g_array_index(tracks->exited, uint32_t, i));
	g_array_set_size(tracks->exited, 0);
	if (last)
		g_hash_table_foreach(tracks->threads, write_stall, tracks);
}

static void write_process_tree(struct tracks *tracks, struct thread_track *thread)
{
	Pb__ProcessTree__Process process = PB__PROCESS_TREE__PROCESS__INIT, *processes = &process;
	Pb__ProcessTree__Thread entry = PB__PROCESS_TREE__THREAD__INIT, *entries = &entry;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;
	Pb__ProcessTree tree = PB__PROCESS_TREE__INIT;

	PB_SET(&process, pid, thread->pid);
	process.has_ppid = thread->parent != 0;
	process.ppid = thread->parent;
	process.n_cmdline = 1;
	process.cmdline = &thread->name;
	PB_SET(&entry, tid, thread->tid);
	PB_SET(&entry, tgid, thread->pid);
	entry.name = thread->name;
	tree.n_processes = thread->tid == thread->pid;
	tree.processes = &processes;
	tree.n_threads = 1;
	tree.threads = &entries;
	PB_SET(&packet, timestamp, thread->named);
	packet.process_tree = &tree;
	packet_write(tracks->file, &packet);
}

static void name_thread(struct tracks *tracks, const struct note *note)
{
	struct thread_track *thread = find_thread(tracks, note->tid);

	if (!thread) {
		thread = g_new0(struct thread_track, 1);
		g_hash_table_insert(tracks->threads, GUINT_TO_POINTER(note->tid), thread);
	}
	g_free(thread->name);
	thread->name = g_utf8_make_valid(note->text, -1);
	thread->tid = note->tid;
	thread->pid = note->other;
	thread->parent = note->parent;
	thread->followed = note->flags & NOTE_FOLLOWED;
	thread->named = note->time;
	write_process_tree(tracks, thread);
}

static void submit_task(struct tracks *tracks, const struct note *note)
{
	g_autofree char *label = g_utf8_make_valid(note->text, -1);
	struct thread_track *submitter = find_thread(tracks, note->tid);
	struct task_track *task = g_new0(struct task_track, 1);
	Pb__TrackEvent event = PB__TRACK_EVENT__INIT;

	task->key = (struct task_key){ note->queue, note->id };
	task->uuid = tracks->next_uuid++;
	task->name = g_strdup(*label ? label : task_kind_name(note->value));
	g_hash_table_add(tracks->tasks, task);

	event.name = "submit";
	event.n_flow_ids = 1;
	event.flow_ids = &task->uuid;
	write_event(tracks, &event, PB__TRACK_EVENT__TYPE__TYPE_INSTANT,
		    submitter ? thread_uuid(tracks, submitter) : TASKS_TRACK, note->time);
	write_counter(tracks, IN_FLIGHT_TRACK, note->time, g_hash_table_size(tracks->tasks));
}

/* Each task has a track, since tasks overlap freely; Perfetto packs those of one name together. */
static void start_task(struct tracks *tracks, struct task_track *task, const struct note *note)
{
	Pb__DebugAnnotation id = PB__DEBUG_ANNOTATION__INIT, *annotations = &id;
	Pb__TrackEvent event = PB__TRACK_EVENT__INIT;

	if (!task->described)
		write_track(tracks, task->uuid, TASKS_TRACK, "tasks", false);
	id.name = "id";
	PB_SET(&id, int_value, task->key.id);
	event.name = task->name;
	event.n_debug_annotations = 1;
	event.debug_annotations = &annotations;
	/* The flow goes on to a retry. */
	event.n_flow_ids = 1;
	event.flow_ids = &task->uuid;
	write_event(tracks, &event, PB__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN, task->uuid,
		    note->time);
	task->described = true;
	task->running = true;
}

static void end_task(struct tracks *tracks, struct task_track *task, const struct note *note)
{
	Pb__DebugAnnotation state = PB__DEBUG_ANNOTATION__INIT, *annotations = &state;
	Pb__TrackEvent event = PB__TRACK_EVENT__INIT;

	state.name = "state";
	state.string_value = (char *)task_state_name(note->other);
	event.n_debug_annotations = 1;
	event.debug_annotations = &annotations;
	if (task->running)
		write_event(tracks, &event, PB__TRACK_EVENT__TYPE__TYPE_SLICE_END, task->uuid,
			    note->time);
	task->running = false;
	if (note->other < SLUICE_TASK_DONE)
		return;
	g_hash_table_remove(tracks->tasks, task);
	write_counter(tracks, IN_FLIGHT_TRACK, note->time, g_hash_table_size(tracks->tasks));
}

void tracks_note(struct tracks *tracks, const struct note *note)
{
	struct task_key key = { note->queue, note->id };
	struct thread_track *thread = find_thread(tracks, note->tid);
	struct task_track *task = NULL;

	if (note_has_counts(note)) {
		task = g_hash_table_lookup(tracks->tasks, &key);
		if (tracks->info->nr_counters)
			tracks_count(tracks, note->tid, (const uint64_t *)note->counts, note->time);
	}
	if (note->kind == NOTE_THREAD)
		name_thread(tracks, note);
	else if (note->kind == NOTE_FORK)
		forget_thread(tracks, note->tid);
	else if (note->kind == NOTE_EXIT && thread && !thread->followed)
		tracks_exit(tracks, note->tid, note->time);
	else if (note->kind == NOTE_SITE || note->kind == NOTE_FRAME)
		stall_tracks_define(tracks->stalls, note);
	else if (thread && (note->kind == NOTE_STALL || note->kind == NOTE_STACK))
		add_stall(tracks, thread, note);
	else if (note->kind == NOTE_SUBMIT)
		submit_task(tracks, note);
	else if (task && note->kind == NOTE_START)
		start_task(tracks, task, note);
	else if (task)
		end_task(tracks, task, note);
}
