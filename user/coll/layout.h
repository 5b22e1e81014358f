/* SPDX-License-Identifier: MIT */
/*
 * The memory that a group shares: this header, a member for each rank, and then the areas below.
 * Only pages that have been used take memory.
 *
 *   arrivals  for each of the recent barriers, one of each rank
 *   outboxes  a ring for each rank, which any other rank may read
 *   cells     one for each sender and receiver, for calls in which all send to all
 *   boxes     two for each rank, for plans, and for the large blocks of a gather or scatter
 *   links     a ring for each sender and receiver, for messages
 *
 * No lock is involved: barriers and counters order every access.
 */
#ifndef SLUICE_COLL_LAYOUT_H
#define SLUICE_COLL_LAYOUT_H

#include <sched.h>
#include <sys/param.h>

#include <sluice.h>

#include "loops.h"
#include "os/alloc.h"
#include "shared/eventcount.h"

/* Changes with this layout or the protocol on it. */
#define PROTOCOL 5

/* Words with different writers are this far apart, as CPUs fetch lines in pairs. */
#define APART __attribute__((aligned(2 * CACHE_LINE)))

/* Up to this many ranks read each other's arrivals. More use a tree with this fan-in. */
#define FAN_IN 8
#define NR_NODES (SLUICE_MAX_RANKS / (FAN_IN - 1) + 3)
/* Bounds how many barriers a rank can be ahead of the slowest. */
#define NR_ARRIVALS 128

#define OUTBOX_BYTES (256UL << 10)
#define BOX_BYTES (256UL << 10)
/* Where one rank fills a piece while another empties the last, smaller pieces start sooner. */
#define PIECE_BYTES (64UL << 10)
/* Spreads the ranks' areas over the sets of a cache. */
#define AREA_GAP 8192

/* One rank's arrival at one barrier. A small payload shares the cache line. */
struct arrival {
	uint32_t barrier; /* its number, which is stored last */
	uint8_t flags;
	bool in_outbox;	  /* the payload is there, at @offset */
	uint16_t history; /* a hash of all calls so far */
	uint64_t signature;
	union {
		char payload[CACHE_LINE - 16];
		uint32_t offset;
	};
} APART;

#define INLINE_BYTES sizeof(((struct arrival *)0)->payload)

/* Where a rank's buffers from sluice_alloc() are. Written before a barrier, read after it. */
struct buffer_places {
	struct alloc_place send, recv;
	uint32_t generation;
	int32_t pid;
};

enum member_state {
	MEMBER_ABSENT,
	MEMBER_JOINED,
	MEMBER_LEFT,
	MEMBER_DEAD
};

/* Written only by its own rank, except where a field says otherwise. */
struct member {
	uint32_t finished APART; /* how many collectives it has done its whole part in */

	uint32_t sent APART;	 /* the last round of a plan for which its box is filled */
	uint32_t received APART; /* the last round in which it has finished reading others' boxes */

	/* Pieces of a large block between this rank and a root. Each end advances one. */
	uint32_t filled APART;
	uint32_t emptied APART;

	struct buffer_places buffers APART;
	uint32_t unmapped; /* it could not map a peer's buffers */

	/* A peer sets its own bit when a link between the two needs this rank's attention. */
	uint64_t doorbell[SLUICE_MAX_RANKS / 64] APART;
	struct sluice_eventcount inbox;

	char reason[256] APART; /* why it ended the group, if it did */
};

struct shared {
	struct sluice_eventcount eventcount APART;
	uint32_t failure APART; /* the first, which ends the group: its rank << 16 | its errno */
	uint32_t departures;	/* how many ranks have left or died */
	uint8_t states[SLUICE_MAX_RANKS] APART; /* set to MEMBER_DEAD by whoever finds that out */
	uint16_t cpus[SLUICE_MAX_RANKS] APART;	/* 1 + where each rank last ran */
	uint64_t allowed[CPU_SETSIZE / 64];   /* the CPUs that any rank could use when it joined */
	struct arrival pair[2];		      /* see coll_pair_arrival() */
	struct arrival releases[NR_ARRIVALS]; /* the root of the tree ends each barrier here */
	uint32_t arrived[NR_NODES][NR_ARRIVALS] APART; /* at each node of the tree */
	struct member members[];
};

/* Its counters are in bytes, and never wrap. */
struct link {
	uint64_t written APART; /* by the sender */
	uint64_t read APART;	/* by the receiver */
	uint64_t matched;	/* of short messages that the receiver no longer stores */
	uint32_t wants_room;	/* set by the sender, cleared by the receiver */
	char ring[] APART;
};

/* A rank's cells hold as much as a box. */
static inline size_t coll_cell_bytes(unsigned int ranks)
{
	return howmany(BOX_BYTES, (size_t)ranks * CACHE_LINE) * CACHE_LINE;
}

/* The gap spreads the cells over the sets of a cache. Its last line is the next cell's header. */
static inline size_t coll_cell_stride(unsigned int ranks)
{
	return coll_cell_bytes(ranks) + 5UL * CACHE_LINE;
}

/* A power of two. A rank's rings take 1 MiB in all, or 2 MiB in the largest groups. */
static inline size_t coll_ring_bytes(unsigned int ranks)
{
	size_t bytes = 256UL << 10;

	while (bytes > 8192 && bytes * ranks > 1UL << 20)
		bytes /= 2;
	return bytes;
}

/* Offsets in the region. */
struct layout {
	size_t arrivals, outboxes, cells, boxes, links, size;
};

static inline struct layout coll_layout(unsigned int ranks)
{
	size_t pairs = (size_t)ranks * ranks;
	struct layout at;

	at.arrivals = roundup(sizeof(struct shared) + ranks * sizeof(struct member), 4096);
	at.outboxes = at.arrivals + sizeof(struct arrival) * NR_ARRIVALS * ranks;
	at.cells = at.outboxes + ranks * (OUTBOX_BYTES + AREA_GAP) + 4096;
	at.boxes = roundup(at.cells + pairs * coll_cell_stride(ranks), 4096);
	at.links = at.boxes + 2 * (BOX_BYTES + AREA_GAP) * ranks;
	at.size = at.links + pairs * (sizeof(struct link) + coll_ring_bytes(ranks));
	return at;
}

#endif
