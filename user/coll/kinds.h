/* SPDX-License-Identifier: MIT */
/* What each kind of call does with its arguments. */
#ifndef SLUICE_COLL_KINDS_H
#define SLUICE_COLL_KINDS_H

#include <sluice.h>

enum trait {
	REDUCES = 1 << 0,
	FROM_ROOT = 1 << 1,	/* only the root sends */
	TO_ROOT = 1 << 2,	/* only the root receives */
	SENDS_EACH = 1 << 3,	/* a sender has a block for each rank */
	RECEIVES_EACH = 1 << 4, /* a receiver has a block for each rank */
	SCANS = 1 << 5,

	ROOTED = FROM_ROOT | TO_ROOT,
	ONE_WAY = ROOTED | SCANS, /* some ranks need nothing from some others */
	HAS_BLOCKS = SENDS_EACH | RECEIVES_EACH,
};

static const struct kind {
	const char *name;
	unsigned int traits;
} coll_kinds[SLUICE_NR_CALLS] = {
	[SLUICE_CALL_BARRIER] = { "barrier", 0 },
	[SLUICE_CALL_ALLREDUCE] = { "allreduce", REDUCES },
	[SLUICE_CALL_REDUCE] = { "reduce", REDUCES | TO_ROOT },
	[SLUICE_CALL_REDUCE_SCATTER] = { "reduce-scatter", REDUCES | SENDS_EACH },
	[SLUICE_CALL_SCAN] = { "scan", REDUCES | SCANS },
	[SLUICE_CALL_EXSCAN] = { "exscan", REDUCES | SCANS },
	[SLUICE_CALL_BROADCAST] = { "broadcast", FROM_ROOT },
	[SLUICE_CALL_ALLGATHER] = { "allgather", RECEIVES_EACH },
	[SLUICE_CALL_GATHER] = { "gather", TO_ROOT | RECEIVES_EACH },
	[SLUICE_CALL_SCATTER] = { "scatter", FROM_ROOT | SENDS_EACH },
	[SLUICE_CALL_ALLTOALL] = { "alltoall", SENDS_EACH | RECEIVES_EACH },
	[SLUICE_CALL_SEND] = { "send", 0 },
	[SLUICE_CALL_RECV] = { "recv", 0 },
};

static inline bool coll_is_message(enum sluice_call_kind kind)
{
	return kind == SLUICE_CALL_SEND || kind == SLUICE_CALL_RECV;
}

#endif
