// SPDX-License-Identifier: MIT
#include "reader.h"

#include "format.h"

#define MAX_PACKET (1 << 20)
/* A packed byte can unpack to eight, and an empty message to a struct. */
#define ARENA_SIZE (16 * MAX_PACKET)

#define CUT_OFF "is cut off"
#define DAMAGED "is damaged"

struct reader {
	FILE *file;
	struct trace_info info;
	struct round *round;
	const char *problem;
	bool ended, has_header, has_checksums;
	uint8_t *packed;
	/* The current packet is unpacked here, and dropped at once with the next. */
	char *arena;
	size_t arena_used;
};

static void *arena_alloc(void *context, size_t size)
{
	struct reader *reader = context;
	void *block = reader->arena + reader->arena_used;

	if (size > ARENA_SIZE - reader->arena_used)
		return NULL;
	reader->arena_used += (size + 7) & ~(size_t)7;
	return block;
}

static void arena_keep(void *context G_GNUC_UNUSED, void *block G_GNUC_UNUSED)
{
}

static void *give_up(struct reader *reader, const char *problem)
{
	reader->problem = ferror(reader->file) ? "cannot be read to its end" : problem;
	reader->ended = true;
	return NULL;
}

/* protobuf-c unpacks only whole messages, so a Trace is taken apart here. */
static Pb__TracePacket *read_packet(struct reader *reader)
{
	ProtobufCAllocator allocator = { arena_alloc, arena_keep, reader };
	int byte = getc_unlocked(reader->file);
	Pb__TracePacket *packet;
	size_t size = 0;

	if (byte != PACKET_TAG)
		return give_up(reader, byte == EOF ? CUT_OFF : DAMAGED);
	for (unsigned int shift = 0;; shift += 7) {
		byte = getc_unlocked(reader->file);
		if (byte == EOF)
			return give_up(reader, CUT_OFF);
		size |= (size_t)(byte & 0x7f) << shift;
		if (size > MAX_PACKET || shift > 28)
			return give_up(reader, DAMAGED);
		if (!(byte & 0x80))
			break;
	}
	if (fread_unlocked(reader->packed, 1, size, reader->file) != size)
		return give_up(reader, CUT_OFF);
	reader->arena_used = 0;
	packet = pb__trace_packet__unpack(&allocator, size, reader->packed);
	reader->has_header |= packet && packet->header;
	if (!packet ||
	    (packet->has_checksum ? packet->checksum != packet_checksum(reader->packed, size) :
				    reader->has_checksums))
		return give_up(reader, DAMAGED);
	return packet;
}

static const char *read_header(struct reader *reader)
{
	const Pb__TracePacket *packet = read_packet(reader);
	const Pb__Header *header = packet ? packet->header : NULL;

	if (!header && reader->has_header)
		return DAMAGED;
	if (!header)
		return "is not a recording made by `sluice trace record`";
	if (header->version > FORMAT_VERSION)
		return "was recorded by a later release of sluice, which is needed to read it";
	reader->has_checksums = header->version > 1;
	if (reader->has_checksums != packet->has_checksum || !header->cpus ||
	    header->cpus > TRACE_MAX_CPUS || header->n_counters > TRACE_MAX_COUNTERS)
		return DAMAGED;
	reader->info.start = packet->timestamp;
	reader->info.min_stall = header->min_stall;
	reader->info.nr_cpus = header->cpus;
	reader->info.nr_counters = header->n_counters;
	for (size_t i = 0; i < header->n_counters; i++)
		reader->info.counters[i] = g_utf8_make_valid(header->counters[i], -1);
	reader->round = round_new(header->cpus);
	return NULL;
}

struct reader *reader_new(FILE *file, const char **problem)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->file = file;
	reader->packed = g_malloc(MAX_PACKET);
	reader->arena = g_malloc(ARENA_SIZE);
	*problem = read_header(reader);
	if (!*problem)
		return reader;
	reader_free(reader);
	return NULL;
}

void reader_free(struct reader *reader)
{
	for (unsigned int i = 0; i < reader->info.nr_counters; i++)
		g_free((char *)reader->info.counters[i]);
	if (reader->round)
		round_free(reader->round);
	g_free(reader->packed);
	g_free(reader->arena);
	g_free(reader);
}

const struct trace_info *reader_info(const struct reader *reader)
{
	return &reader->info;
}

const char *reader_problem(const struct reader *reader)
{
	return reader->problem;
}

static bool add_note(struct reader *reader, const Pb__Note *message, uint64_t time)
{
	struct note note = {
		.time = time,
		.queue = message->queue,
		.id = message->id,
		.other = message->other,
		.tid = message->tid,
		.value = message->value,
		.cpu = message->cpu,
		.kind = MIN(message->kind, NR_NOTE_KINDS),
		.flags = message->flags,
	};

	if (message->cpu >= reader->info.nr_cpus || message->n_counts > TRACE_MAX_COUNTERS)
		return false;
	for (size_t i = 0; i < MIN(message->n_counts, note_numbers(&note, TRACE_MAX_COUNTERS)); i++)
		note.counts[i] = message->counts[i];
	if (!note_numbers(&note, TRACE_MAX_COUNTERS) && message->text.len)
		memcpy(note.text, message->text.data, MIN(message->text.len, TRACE_TEXT_SIZE - 1));
	g_array_append_val(reader->round->notes, note);
	return true;
}

static bool columns_agree(const Pb__FtraceEventBundle *bundle, unsigned int nr_counters)
{
	const Pb__CompactSched *sched = bundle->compact_sched;
	size_t switches = sched->n_switch_timestamp, wakings = sched->n_waking_timestamp;

	return sched->n_switch_prev_state == switches && sched->n_switch_next_pid == switches &&
	       sched->n_switch_next_prio == switches && bundle->n_switch_site == switches &&
	       bundle->n_switch_counts == switches * nr_counters &&
	       sched->n_waking_pid == wakings && sched->n_waking_target_cpu == wakings &&
	       sched->n_waking_prio == wakings && sched->n_waking_common_flags == wakings;
}

/* Stores switch @at, after its counts, and returns the end of what it stored. */
static struct event *unpack_switch(const Pb__FtraceEventBundle *bundle, size_t at, uint64_t time,
				   unsigned int nr_counters, struct event *out)
{
	const Pb__CompactSched *sched = bundle->compact_sched;

	for (unsigned int i = 0; i < nr_counters; i++) {
		uint64_t count = bundle->switch_counts[at * nr_counters + i];

		if (count)
			*out++ = (struct event){ .time = time,
						 .kind = EVENT_COUNT,
						 .prio = i,
						 .tid = count,
						 .count_high = count >> 32 };
	}
	*out++ = (struct event){ .time = time,
				 .kind = EVENT_SWITCH,
				 .tid = sched->switch_next_pid[at],
				 .prio = sched->switch_next_prio[at],
				 .state = state_from_ftrace(sched->switch_prev_state[at]),
				 .site = bundle->switch_site[at] >> 1,
				 .voluntary = bundle->switch_site[at] & 1 };
	return out;
}

static struct event unpack_waking(const Pb__CompactSched *sched, size_t at, uint64_t time)
{
	return (struct event){ .time = time,
			       .kind = EVENT_WAKING,
			       .tid = sched->waking_pid[at],
			       .prio = sched->waking_prio[at],
			       .target_cpu = sched->waking_target_cpu[at],
			       .interrupt = sched->waking_common_flags[at] != 0 };
}

static bool add_bundle(struct reader *reader, const Pb__FtraceEventBundle *bundle)
{
	const Pb__CompactSched *sched = bundle->compact_sched;
	unsigned int nr_counters = reader->info.nr_counters;
	uint64_t switch_time = 0, waking_time = 0;
	size_t switches = 0, wakings = 0, before;
	struct event *out;
	GArray *events;

	if (!sched && bundle->n_event)
		return true;
	if (!sched || bundle->cpu >= reader->info.nr_cpus || !columns_agree(bundle, nr_counters))
		return false;
	if (!sched->n_switch_timestamp && !sched->n_waking_timestamp)
		return true;
	events = reader->round->events[bundle->cpu];
	before = events->len;
	g_array_set_size(events, before + sched->n_switch_timestamp * (nr_counters + 1) +
					 sched->n_waking_timestamp);
	out = &g_array_index(events, struct event, before);

	while (switches < sched->n_switch_timestamp || wakings < sched->n_waking_timestamp) {
		bool is_switch = wakings == sched->n_waking_timestamp ||
				 (switches < sched->n_switch_timestamp &&
				  switch_time + sched->switch_timestamp[switches] <=
					  waking_time + sched->waking_timestamp[wakings]);

		if (is_switch) {
			switch_time += sched->switch_timestamp[switches];
			out = unpack_switch(bundle, switches++, switch_time, nr_counters, out);
		} else {
			waking_time += sched->waking_timestamp[wakings];
			*out++ = unpack_waking(sched, wakings++, waking_time);
		}
	}
	g_array_set_size(events, out - (struct event *)events->data);
	return true;
}

const struct round *reader_next(struct reader *reader)
{
	struct round *round = reader->round;
	const Pb__TracePacket *packet;

	if (reader->ended)
		return NULL;
	round_clear(round);
	while ((packet = read_packet(reader))) {
		const Pb__RoundEnd *end = packet->round_end;

		if ((packet->note && !add_note(reader, packet->note, packet->timestamp)) ||
		    (packet->ftrace_events && !add_bundle(reader, packet->ftrace_events))) {
			give_up(reader, DAMAGED);
			break;
		}
		if (end) {
			round->end = packet->timestamp;
			round->totals = (struct totals){ end->produced, end->lost,
							 end->failed_counters, end->lost_stacks };
			reader->ended = end->last;
			return round;
		}
	}
	round->partial = true;
	return round;
}
