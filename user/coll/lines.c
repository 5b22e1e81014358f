// SPDX-License-Identifier: MIT
/*
 * A line crosses when a core reads what another wrote, and when it writes what another read. A cell
 * is written by whoever read it last, so it crosses once for each use, and a payload twice.
 */
#include "lines.h"

#include "layout.h"

/* Measured, and then fixed so that every rank chooses alike: see docs/speed/lines.md. */
#define LINES_PER_TRIP 24

/* Measured too. Ranks that share a CPU take turns, which makes barriers and work both dearer. */
#define PAIR_BYTES (40UL << 10)
#define CROWDED_BYTES (48UL << 10) /* over all peers */
/* Whatever the model says, senders of this much can run ahead, as they do in MPI. */
#define RUN_AHEAD_BYTES (8UL << 10)

static struct crossings plus(struct crossings a, struct crossings b)
{
	return (struct crossings){ a.trips + b.trips, a.lines + b.lines };
}

static struct crossings times(size_t count, struct crossings each)
{
	return (struct crossings){ count * each.trips, count * each.lines };
}

/* One trip, behind which all these lines follow. */
static struct crossings burst(size_t lines)
{
	return (struct crossings){ lines > 0, lines };
}

/* A payload that fits its arrival's line crosses for nothing. */
static size_t payload_lines(size_t bytes)
{
	return bytes > INLINE_BYTES ? howmany(bytes, CACHE_LINE) : 0;
}

/* With payloads of @lines that a tree reduces on the way. At worst all arrive at a node at once. */
static struct crossings barrier(unsigned int ranks, size_t lines)
{
	struct crossings total = burst(1);

	if (ranks <= FAN_IN)
		return plus(total, burst(ranks - 1));
	for (; ranks > 1; ranks = howmany(ranks, FAN_IN)) {
		size_t children = MIN(ranks, FAN_IN);

		total.trips += children;
		total = plus(total, plus(burst(children - 1), burst(children * lines)));
	}
	return plus(total, times(2, burst(1)));
}

/* Ranks write payloads of @written bytes in all, and one reads @read bytes from each of @senders. */
static struct crossings through_outboxes(unsigned int ranks, size_t most, size_t written,
					 size_t senders, size_t read)
{
	size_t pieces = MAX(howmany(read, most), 1);
	struct crossings each = barrier(ranks, 0);

	/* In a tree the arrivals themselves have yet to be read. */
	if (ranks > FAN_IN)
		each = plus(each, burst(senders));
	each.trips += 2UL * (written > INLINE_BYTES);
	each = times(pieces, each);
	each.lines += payload_lines(written) + senders * payload_lines(read);
	return each;
}

/* Each of @passes takes a part of @lines from each of @peers. */
static struct crossings through_cells(unsigned int ranks, size_t peers, size_t lines, size_t most)
{
	struct crossings total = times(MAX(howmany(lines * CACHE_LINE, most), 1),
				       plus(barrier(ranks, 0), burst(1)));

	total.lines += peers * lines;
	return total;
}

static struct crossings whole(enum sluice_call_kind kind, unsigned int ranks, size_t bytes)
{
	size_t lines = payload_lines(bytes);

	if (ranks <= FAN_IN || kind >= SLUICE_CALL_SCAN)
		return through_outboxes(ranks, PIECE_BYTES, bytes, ranks - 1, bytes);
	return plus(barrier(ranks, lines), plus(burst(lines), burst(lines + 1)));
}

static struct crossings sliced(unsigned int ranks, size_t bytes)
{
	size_t lines = howmany(bytes, CACHE_LINE), slice = howmany(lines, ranks);
	size_t most = coll_cell_bytes(ranks);

	/* A short vector leaves the last ranks without a slice. */
	return plus(through_cells(ranks, ranks - 1, slice, most),
		    through_cells(ranks, MIN(ranks - 1, howmany(lines, slice)), slice, most));
}

size_t coll_crossing_time(struct crossings crossings)
{
	return crossings.trips * LINES_PER_TRIP + crossings.lines;
}

/* The size at which slices begin to win, to an eighth. */
static size_t crossover(enum sluice_call_kind kind, unsigned int ranks)
{
	size_t bytes = CACHE_LINE;

	for (;;) {
		size_t next = roundup(bytes + bytes / 8, CACHE_LINE);

		if (next > PIECE_BYTES || coll_crossing_time(whole(kind, ranks, next)) >
						  coll_crossing_time(sliced(ranks, next)))
			return bytes;
		bytes = next;
	}
}

struct thresholds coll_thresholds(unsigned int ranks, bool crowded)
{
	size_t allreduce = crossover(SLUICE_CALL_ALLREDUCE, ranks);
	size_t scan = crossover(SLUICE_CALL_SCAN, ranks);

	if (ranks <= 2)
		return (struct thresholds){ PAIR_BYTES, SIZE_MAX, SIZE_MAX };
	if (crowded && ranks <= FAN_IN)
		return (struct thresholds){ CROWDED_BYTES / (ranks - 1), PIECE_BYTES, PIECE_BYTES };
	if (crowded)
		allreduce = RUN_AHEAD_BYTES;
	return (struct thresholds){ allreduce, MAX(allreduce, RUN_AHEAD_BYTES),
				    ranks <= FAN_IN ? MAX(scan, RUN_AHEAD_BYTES) : scan };
}

struct crossings coll_crossings(enum sluice_call_kind kind, unsigned int ranks, size_t bytes)
{
	struct thresholds limits = coll_thresholds(ranks, false);
	size_t lines = howmany(bytes, CACHE_LINE), cell = coll_cell_bytes(ranks), limit;

	switch (kind) {
	case SLUICE_CALL_ALLREDUCE:
		limit = limits.allreduce;
		break;
	case SLUICE_CALL_REDUCE:
		limit = limits.reduce;
		break;
	case SLUICE_CALL_SCAN:
	case SLUICE_CALL_EXSCAN:
		limit = limits.scan;
		break;
	case SLUICE_CALL_REDUCE_SCATTER:
		return through_cells(ranks, ranks - 1, lines, cell);
	case SLUICE_CALL_ALLTOALL:
		return through_cells(ranks, ranks - 1, lines, MIN(cell, PIECE_BYTES));
	case SLUICE_CALL_BROADCAST:
		return through_outboxes(ranks, PIECE_BYTES, bytes, 1, bytes);
	case SLUICE_CALL_ALLGATHER:
		return through_outboxes(ranks, MIN(4 * cell, PIECE_BYTES), bytes, ranks - 1, bytes);
	/* Pipes have no further barriers. */
	case SLUICE_CALL_GATHER:
		return through_outboxes(ranks, SIZE_MAX / 2, bytes, ranks - 1, bytes);
	case SLUICE_CALL_SCATTER:
		return through_outboxes(ranks, SIZE_MAX / 2, (ranks - 1) * bytes, 1, bytes);
	default:
		return barrier(ranks, 0);
	}
	return bytes <= limit ? whole(kind, ranks, bytes) : sliced(ranks, bytes);
}
