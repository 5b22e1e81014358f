// SPDX-License-Identifier: MIT
#include "stall_tracks.h"

#include "format.h"
#include "notes.h"

#define SEQ_NEEDS_INCREMENTAL_STATE 2

/* A site's phrase, or a frame's name. */
struct definition {
	char *text;
	uint64_t callee;
	uint64_t interned; /* 0 until a stall needs it */
};

struct stall_tracks {
	FILE *file;
	GHashTable *sites, *frames;
	uint64_t last_interned;
};

static void free_definition(gpointer data)
{
	struct definition *definition = data;

	g_free(definition->text);
	g_free(definition);
}

struct stall_tracks *stall_tracks_new(FILE *file)
{
	struct stall_tracks *tracks = g_new0(struct stall_tracks, 1);

	tracks->file = file;
	tracks->sites = g_hash_table_new_full(NULL, NULL, NULL, free_definition);
	tracks->frames = g_hash_table_new_full(NULL, NULL, NULL, free_definition);
	return tracks;
}

void stall_tracks_free(struct stall_tracks *tracks)
{
	g_hash_table_unref(tracks->sites);
	g_hash_table_unref(tracks->frames);
	g_free(tracks);
}

void stall_tracks_define(struct stall_tracks *tracks, const struct note *note)
{
	struct definition *definition = g_new0(struct definition, 1);
	g_autofree char *name = NULL, *text = NULL;

	if (note->kind == NOTE_SITE) {
		name = site_note_name(note);
		text = note->value == SITE_FUNCTION ? g_strdup(name) :
						      site_phrase(note->value, name);
	} else {
		struct frame_names names = frame_names_split(name = g_strdup(note->text));

		text = frame_describe(&names);
		definition->callee = note->other;
	}
	definition->text = g_utf8_make_valid(text, -1);
	g_hash_table_insert(note->kind == NOTE_SITE ? tracks->sites : tracks->frames,
			    GSIZE_TO_POINTER(note->id), definition);
}

static struct definition *find(GHashTable *table, uint64_t id)
{
	return g_hash_table_lookup(table, GSIZE_TO_POINTER(id));
}

/* A site serves as a slice's name and as a kernel symbol, and a stack as an annotation. */
static uint64_t intern(struct stall_tracks *tracks, char *text, bool is_site)
{
	Pb__InternedString string = PB__INTERNED_STRING__INIT, *strings = &string;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;
	Pb__InternedData data = PB__INTERNED_DATA__INIT;

	PB_SET(&string, iid, ++tracks->last_interned);
	string.str = text;
	data.event_names = data.kernel_symbols = data.debug_annotation_string_values = &strings;
	data.n_event_names = data.n_kernel_symbols = is_site;
	data.n_debug_annotation_string_values = !is_site;
	packet.interned_data = &data;
	packet_write(tracks->file, &packet);
	return string.iid;
}

static uint64_t intern_site(struct stall_tracks *tracks, uint64_t id)
{
	struct definition *site = find(tracks->sites, id);

	if (site && !site->interned)
		site->interned = intern(tracks, site->text, true);
	return site ? site->interned : 0;
}

static uint64_t intern_stack(struct stall_tracks *tracks, uint64_t id)
{
	struct definition *outermost = find(tracks->frames, id), *frame = outermost;
	g_autoptr(GString) text = NULL;

	if (!outermost || outermost->interned)
		return outermost ? outermost->interned : 0;
	text = g_string_new(NULL);
	for (int depth = 0; frame && depth < MAX_STACK_DEPTH; depth++) {
		g_string_prepend(g_string_prepend(text, depth ? "\n" : ""), frame->text);
		frame = find(tracks->frames, frame->callee);
	}
	outermost->interned = intern(tracks, text->str, false);
	return outermost->interned;
}

void stall_tracks_note(struct stall_tracks *tracks, struct pending_stall *stall,
		       const struct note *note)
{
	if (note->kind == NOTE_STALL) {
		stall->start = note->other;
		stall->end = note->time;
		stall->cpu = note->cpu;
		stall->site = intern_site(tracks, note->id);
		stall->waker_stack = 0;
	} else if (note->flags & STACK_OF_WAKER) {
		stall->waker_stack = intern_stack(tracks, note->id);
	} else {
		stall->stack = intern_stack(tracks, note->id);
	}
}

static void write_blocked_reason(FILE *file, const struct pending_stall *stall, uint32_t tid)
{
	Pb__SchedBlockedReason reason = PB__SCHED_BLOCKED_REASON__INIT;
	Pb__FtraceEventBundle bundle = PB__FTRACE_EVENT_BUNDLE__INIT;
	Pb__FtraceEvent event = PB__FTRACE_EVENT__INIT, *events = &event;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;

	PB_SET(&reason, pid, tid);
	PB_SET(&reason, caller, stall->site);
	PB_SET(&event, timestamp, stall->end);
	PB_SET(&event, pid, tid);
	event.sched_blocked_reason = &reason;
	PB_SET(&bundle, cpu, stall->cpu);
	bundle.n_event = 1;
	bundle.event = &events;
	packet.ftrace_events = &bundle;
	packet_write(file, &packet);
}

void stall_tracks_write(struct stall_tracks *tracks, const struct pending_stall *stall,
			uint32_t tid, uint64_t track)
{
	Pb__DebugAnnotation stack = PB__DEBUG_ANNOTATION__INIT, waker = stack, *annotations[2];
	Pb__TrackEvent begin = PB__TRACK_EVENT__INIT, end = begin;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;

	stack.name = "stack";
	PB_SET(&stack, string_value_iid, stall->stack);
	waker.name = "waker_stack";
	PB_SET(&waker, string_value_iid, stall->waker_stack);
	begin.debug_annotations = annotations;
	if (stall->stack)
		annotations[begin.n_debug_annotations++] = &stack;
	if (stall->waker_stack)
		annotations[begin.n_debug_annotations++] = &waker;
	begin.has_name_iid = stall->site != 0;
	begin.name_iid = stall->site;
	PB_SET(&begin, type, PB__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN);
	PB_SET(&begin, track_uuid, track);
	PB_SET(&end, type, PB__TRACK_EVENT__TYPE__TYPE_SLICE_END);
	PB_SET(&end, track_uuid, track);
	PB_SET(&packet, sequence_flags, SEQ_NEEDS_INCREMENTAL_STATE);
	PB_SET(&packet, timestamp, stall->start);
	packet.track_event = &begin;
	packet_write(tracks->file, &packet);
	packet.timestamp = stall->end;
	packet.track_event = &end;
	packet_write(tracks->file, &packet);
	if (stall->site)
		write_blocked_reason(tracks->file, stall, tid);
}
