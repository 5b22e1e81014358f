// SPDX-License-Identifier: MIT
#include "writer.h"

#include <errno.h>
#include <sys/utsname.h>

#include "format.h"
#include "tracks.h"

/* A file that is cut off loses its last bundle, so they are small. */
#define BUNDLE_EVENTS 512
#define NAME_SLOTS 64

#define SEQUENCE_ID 1
#define SEQ_INCREMENTAL_STATE_CLEARED 1

/* The storage behind one CompactSched. */
struct columns {
	uint64_t switch_time[BUNDLE_EVENTS], waking_time[BUNDLE_EVENTS];
	int64_t state[BUNDLE_EVENTS];
	int32_t switch_pid[BUNDLE_EVENTS], waking_pid[BUNDLE_EVENTS];
	int32_t switch_prio[BUNDLE_EVENTS], waking_prio[BUNDLE_EVENTS];
	uint32_t switch_name[BUNDLE_EVENTS], waking_name[BUNDLE_EVENTS];
	uint32_t site[BUNDLE_EVENTS], flags[BUNDLE_EVENTS];
	int32_t target_cpu[BUNDLE_EVENTS];
	uint64_t counts[BUNDLE_EVENTS * TRACE_MAX_COUNTERS];
	char *names[BUNDLE_EVENTS];
};

struct bundle {
	size_t switches, wakings, names;
	uint64_t last_switch, last_waking;
	bool lost;
	/* Where recent threads are in @names, by tid. A collision only repeats a name. */
	struct {
		uint32_t tid, index_plus_one;
	} named[NAME_SLOTS];
};

struct writer {
	FILE *file;
	const struct trace_info *info;
	struct tracks *tracks;
	struct columns columns;
	struct bundle bundle;
	uint32_t current[]; /* each CPU's thread */
};

void packet_write(FILE *file, Pb__TracePacket *packet)
{
	/* Room for a bundle of the longest values and names, and far more than any other packet. */
	static uint8_t buffer[BUNDLE_EVENTS * 192];
	uint8_t *body = buffer + 4, *start;
	size_t size, length_bytes;
	uint32_t checksum;

	PB_SET(packet, trusted_packet_sequence_id, SEQUENCE_ID);
	PB_SET(packet, checksum, 0);
	size = pb__trace_packet__pack(packet, body);
	checksum = GUINT32_TO_LE(packet_checksum(body, size));
	memcpy(body + size - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE);
	/* Framed here, as packing it inside a Trace would move all of it once more. */
	length_bytes = (g_bit_storage(size) + 6) / 7;
	start = body - length_bytes - 1;
	start[0] = PACKET_TAG;
	for (size_t i = 0; i < length_bytes; i++)
		start[1 + i] = (size >> 7 * i & 0x7f) | (i + 1 < length_bytes ? 0x80 : 0);
	fwrite_unlocked(start, 1, body + size - start, file);
}

static void write_header(struct writer *writer)
{
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;
	Pb__SystemInfo system = PB__SYSTEM_INFO__INIT;
	Pb__Utsname kernel = PB__UTSNAME__INIT;
	Pb__Header header = PB__HEADER__INIT;
	struct utsname names = {};

	/* Perfetto needs the kernel's version to name the threads' states. */
	uname(&names);
	kernel.sysname = names.sysname;
	kernel.release = names.release;
	kernel.version = names.version;
	kernel.machine = names.machine;
	system.utsname = &kernel;
	PB_SET(&system, num_cpus, writer->info->nr_cpus);
	header.version = FORMAT_VERSION;
	PB_SET(&header, cpus, writer->info->nr_cpus);
	PB_SET(&header, min_stall, writer->info->min_stall);
	header.n_counters = writer->info->nr_counters;
	header.counters = (char **)writer->info->counters;
	PB_SET(&packet, timestamp, writer->info->start);
	PB_SET(&packet, sequence_flags, SEQ_INCREMENTAL_STATE_CLEARED);
	packet.system_info = &system;
	packet.header = &header;
	packet_write(writer->file, &packet);
}

#define SET_UNLESS_ZERO(message, from, field) \
	((message)->has_##field = (from)->field != 0, (message)->field = (from)->field)

static size_t text_size(const struct note *note)
{
	if (note->kind == NOTE_THREAD && *note->names.program)
		return TRACE_COMM_SIZE + strnlen(note->names.program, TRACE_COMM_SIZE);
	return note_numbers(note, TRACE_MAX_COUNTERS) ? 0 : strlen(note->text);
}

static void write_note(struct writer *writer, const struct note *note)
{
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;
	Pb__Note message = PB__NOTE__INIT;

	message.kind = note->kind;
	SET_UNLESS_ZERO(&message, note, queue);
	SET_UNLESS_ZERO(&message, note, id);
	SET_UNLESS_ZERO(&message, note, other);
	SET_UNLESS_ZERO(&message, note, tid);
	SET_UNLESS_ZERO(&message, note, value);
	SET_UNLESS_ZERO(&message, note, cpu);
	SET_UNLESS_ZERO(&message, note, flags);
	message.n_counts = note_numbers(note, writer->info->nr_counters);
	message.counts = (uint64_t *)note->counts;
	message.text.data = (uint8_t *)note->text;
	message.text.len = text_size(note);
	message.has_text = message.text.len != 0;
	packet.has_timestamp = note->time != 0;
	packet.timestamp = note->time;
	packet.note = &message;
	packet_write(writer->file, &packet);
}

#define SET_COLUMN(message, field, storage, count) \
	((message)->field = (storage), (message)->n_##field = (count))

static void write_bundle(struct writer *writer, unsigned int cpu)
{
	size_t switches = writer->bundle.switches, wakings = writer->bundle.wakings;
	Pb__FtraceEventBundle events = PB__FTRACE_EVENT_BUNDLE__INIT;
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;
	Pb__CompactSched sched = PB__COMPACT_SCHED__INIT;
	struct columns *columns = &writer->columns;

	if (!switches && !wakings)
		return;
	SET_COLUMN(&sched, intern_table, columns->names, writer->bundle.names);
	SET_COLUMN(&sched, switch_timestamp, columns->switch_time, switches);
	SET_COLUMN(&sched, switch_prev_state, columns->state, switches);
	SET_COLUMN(&sched, switch_next_pid, columns->switch_pid, switches);
	SET_COLUMN(&sched, switch_next_prio, columns->switch_prio, switches);
	SET_COLUMN(&sched, switch_next_comm_index, columns->switch_name, switches);
	SET_COLUMN(&sched, waking_timestamp, columns->waking_time, wakings);
	SET_COLUMN(&sched, waking_pid, columns->waking_pid, wakings);
	SET_COLUMN(&sched, waking_target_cpu, columns->target_cpu, wakings);
	SET_COLUMN(&sched, waking_prio, columns->waking_prio, wakings);
	SET_COLUMN(&sched, waking_comm_index, columns->waking_name, wakings);
	SET_COLUMN(&sched, waking_common_flags, columns->flags, wakings);
	SET_COLUMN(&events, switch_site, columns->site, switches);
	SET_COLUMN(&events, switch_counts, columns->counts, switches * writer->info->nr_counters);
	PB_SET(&events, cpu, cpu);
	events.has_lost_events = events.lost_events = writer->bundle.lost;
	events.compact_sched = &sched;
	packet.ftrace_events = &events;
	packet_write(writer->file, &packet);
	writer->bundle = (struct bundle){};
}

static uint32_t name_index(struct writer *writer, uint32_t tid)
{
	struct bundle *bundle = &writer->bundle;
	typeof(*bundle->named) *slot = &bundle->named[tid % NAME_SLOTS];

	if (slot->tid != tid || !slot->index_plus_one) {
		writer->columns.names[bundle->names++] = (char *)tracks_thread_name(writer->tracks,
										    tid);
		slot->tid = tid;
		slot->index_plus_one = bundle->names;
	}
	return slot->index_plus_one - 1;
}

static void add_switch(struct writer *writer, unsigned int cpu, const struct event *event)
{
	struct columns *columns = &writer->columns;
	size_t at = writer->bundle.switches++;

	columns->switch_time[at] = event->time - writer->bundle.last_switch;
	columns->state[at] = state_to_ftrace(event->state);
	columns->switch_pid[at] = event->tid;
	columns->switch_prio[at] = event->prio;
	columns->switch_name[at] = name_index(writer, event->tid);
	columns->site[at] = event->site << 1 | event->voluntary;
	writer->bundle.last_switch = event->time;
	writer->bundle.lost |= event->prio == PRIO_LOST;
	if (event->state == STATE_DEAD)
		tracks_exit(writer->tracks, writer->current[cpu], event->time);
	writer->current[cpu] = event->tid;
}

static void add_waking(struct writer *writer, const struct event *event)
{
	struct columns *columns = &writer->columns;
	size_t at = writer->bundle.wakings++;

	columns->waking_time[at] = event->time - writer->bundle.last_waking;
	columns->waking_pid[at] = event->tid;
	columns->target_cpu[at] = event->target_cpu;
	columns->waking_prio[at] = event->prio;
	columns->waking_name[at] = name_index(writer, event->tid);
	columns->flags[at] = event->interrupt ? FTRACE_FLAG_HARDIRQ : 0;
	writer->bundle.last_waking = event->time;
}

/* Takes the counts that lead up to a switch, if any, and returns that switch. */
static const struct event *add_counts(struct writer *writer, unsigned int cpu,
				      const struct event *event)
{
	unsigned int nr_counters = writer->info->nr_counters;
	uint64_t *counts = &writer->columns.counts[writer->bundle.switches * nr_counters];
	const struct event *first = event;

	memset(counts, 0, nr_counters * sizeof(*counts));
	for (; event->kind == EVENT_COUNT; event++)
		counts[event->prio] = event_count(event);
	if (event != first)
		tracks_count(writer->tracks, writer->current[cpu], counts, event->time);
	return event;
}

static void write_events(struct writer *writer, unsigned int cpu, const GArray *events)
{
	for (size_t i = 0; i < events->len; i++) {
		const struct event *event = &g_array_index(events, struct event, i);

		if (event->kind == EVENT_WAKING) {
			add_waking(writer, event);
		} else {
			if (writer->info->nr_counters) {
				event = add_counts(writer, cpu, event);
				i = event - (struct event *)events->data;
			}
			add_switch(writer, cpu, event);
		}
		if (writer->bundle.switches + writer->bundle.wakings == BUNDLE_EVENTS)
			write_bundle(writer, cpu);
	}
	write_bundle(writer, cpu);
}

struct writer *writer_new(FILE *file, const struct trace_info *info)
{
	struct writer *writer = g_malloc0(sizeof(*writer) + info->nr_cpus * sizeof(uint32_t));

	writer->file = file;
	writer->info = info;
	write_header(writer);
	writer->tracks = tracks_new(file, info);
	return writer;
}

void writer_free(struct writer *writer)
{
	tracks_free(writer->tracks);
	g_free(writer);
}

int writer_add(struct writer *writer, const struct round *round, bool last)
{
	Pb__TracePacket packet = PB__TRACE_PACKET__INIT;
	Pb__RoundEnd end = PB__ROUND_END__INIT;

	for (guint i = 0; i < round->notes->len; i++) {
		write_note(writer, &g_array_index(round->notes, struct note, i));
		tracks_note(writer->tracks, &g_array_index(round->notes, struct note, i));
	}
	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++)
		write_events(writer, cpu, round->events[cpu]);
	tracks_end_round(writer->tracks, last);

	SET_UNLESS_ZERO(&end, &round->totals, produced);
	SET_UNLESS_ZERO(&end, &round->totals, lost);
	SET_UNLESS_ZERO(&end, &round->totals, failed_counters);
	SET_UNLESS_ZERO(&end, &round->totals, lost_stacks);
	end.has_last = end.last = last;
	PB_SET(&packet, timestamp, round->end);
	packet.round_end = &end;
	packet_write(writer->file, &packet);
	return fflush(writer->file) || ferror(writer->file) ? -(errno ?: EIO) : 0;
}
