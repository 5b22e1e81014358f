// SPDX-License-Identifier: MIT
#include "flight.h"

#include "notes.h"
#include "prologue.h"
#include "writer.h"

#define ARRAY_OVERHEAD 64

struct flight {
	struct trace_info info; /* its start is that of the oldest round */
	uint64_t span, end, bytes;
	GQueue rounds;
	struct prologue *prologue;
	struct totals dropped; /* up to the start */
	bool cut_short;
};

struct flight *flight_new(const struct trace_info *info, uint64_t span)
{
	struct flight *flight = g_new(struct flight, 1);

	*flight = (struct flight){ .info = *info,
				   .span = span,
				   .end = info->start,
				   .prologue = prologue_new(info->nr_cpus) };
	return flight;
}

void flight_free(struct flight *flight)
{
	g_queue_clear_full(&flight->rounds, (GDestroyNotify)round_free);
	prologue_free(flight->prologue);
	g_free(flight);
}

static uint64_t round_bytes(const struct round *round)
{
	return round->notes->len * sizeof(struct note) +
	       (round_size(round) - round->notes->len) * sizeof(struct event) +
	       (round->nr_cpus + 2) * ARRAY_OVERHEAD;
}

static void drop_oldest(struct flight *flight)
{
	struct round *round = g_queue_pop_head(&flight->rounds);

	prologue_add(flight->prologue, round);
	flight->info.start = round->end;
	flight->dropped = round->totals;
	flight->bytes -= round_bytes(round);
	round_free(round);
}

/* GLib rounds each array up to a power of two, so up to half of the memory is spare. */
void flight_add(struct flight *flight, const struct round *round)
{
	struct round *copy = round_copy(round);

	g_queue_push_tail(&flight->rounds, copy);
	flight->bytes += round_bytes(copy);
	flight->end = round->end;
	while (flight->rounds.length > 1) {
		const struct round *oldest = flight->rounds.head->data;
		bool wanted = flight->end - oldest->end < flight->span;

		if (wanted && flight->bytes <= FLIGHT_MAX_BYTES / 2)
			break;
		flight->cut_short = wanted;
		drop_oldest(flight);
	}
}

uint64_t flight_length(const struct flight *flight, bool *cut_short)
{
	*cut_short = flight->cut_short;
	return flight->end - flight->info.start;
}

/* The totals count from the start of the file, and only what has arrived or is lost. */
static int write_round(struct writer *writer, struct round *round, const struct totals *before,
		       struct totals *totals, bool last)
{
	struct totals own = round->totals;
	uint64_t lost = own.lost - before->lost;
	int error;

	totals->produced += round_size(round) + lost - totals->lost;
	totals->lost = lost;
	totals->lost_stacks = own.lost_stacks - before->lost_stacks;
	totals->failed_counters = own.failed_counters;
	round->totals = *totals;
	error = writer_add(writer, round, last);
	round->totals = own;
	return error;
}

int flight_write(struct flight *flight, FILE *file, struct totals *totals)
{
	struct round *first = prologue_round(flight->prologue, flight->info.start);
	struct writer *writer = writer_new(file, &flight->info);
	int error;

	*totals = (struct totals){};
	first->totals = flight->dropped;
	error = write_round(writer, first, &flight->dropped, totals, !flight->rounds.head);
	for (GList *link = flight->rounds.head; link && !error; link = link->next)
		error = write_round(writer, link->data, &flight->dropped, totals, !link->next);
	writer_free(writer);
	round_free(first);
	return error;
}

static uint64_t length_if_it_stands_out(const struct note *note)
{
	uint64_t length = note->time - note->other;

	if (note->kind == NOTE_STACK && note->flags & STACK_TAKES_LOCK)
		return note->other;
	/* A wait in the library goes on after its timer, and is judged at its end. */
	if (note->kind != NOTE_STALL || note->flags & STALL_UNFINISHED ||
	    (note->flags & STALL_IN_LIBRARY && note->flags & STALL_TIMED_OUT))
		return 0;
	return stall_severity(note->flags, length, &note->history) >= SEVERITY_UNUSUAL ? length : 0;
}

bool round_has_stall(const struct round *round, uint64_t length)
{
	for (guint i = 0; i < round->notes->len; i++) {
		const struct note *note = &g_array_index(round->notes, struct note, i);

		if (length_if_it_stands_out(note) >= length)
			return true;
	}
	return false;
}
