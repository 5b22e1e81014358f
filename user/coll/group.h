/* SPDX-License-Identifier: MIT */
/*
 * A group is one shared region: a seat for each rank, then boxes and cells through which data passes.
 *
 * Every collective is a series of meetings. Before one, a rank fills its own box; after it, the
 * rank reads the others'. No lock is involved: the meetings order every access to the boxes.
 */
#ifndef SLUICE_COLL_GROUP_H
#define SLUICE_COLL_GROUP_H

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "loops.h"
#include "os/alloc.h"
#include "os/os.h"

/* Words with different writers are this far apart, as CPUs fetch lines in pairs. */
#define APART __attribute__((aligned(2 * CACHE_LINE)))

/* Up to this many ranks look at each other's posts. More meet in a tree with this fan-in. */
#define FAN_IN 8
#define NR_POSTS 4

#define BOX_BYTES (256UL << 10)
/* Where one rank fills a box while another empties the last, smaller pieces start sooner. */
#define PIPE_BYTES (64UL << 10)
/* The gap spreads the boxes over the sets of a cache. */
#define BOX_STRIDE (BOX_BYTES + 8192)

/* What a rank says at a meeting. Everyone learns the union. */
enum remark {
	REMARK_MISMATCH = 1 << 0, /* two ranks made different calls */
	REMARK_DECLINE = 1 << 1,  /* this rank cannot take part, and the call is off */
	REMARK_STAGED = 1 << 2,	  /* its data goes through its box */
	REMARK_MAPPABLE = 1 << 3, /* its data can be reduced where it lies */
	REMARK_UNMAPPED = 1 << 4, /* it could not map a peer's data after all */
};

/* One rank's arrival at one meeting: a single line, in which a tiny payload rides along. */
struct post {
	uint32_t meeting; /* stored last */
	uint32_t remarks;
	uint64_t signature; /* of the call */
	char payload[CACHE_LINE - 16];
} APART;

/* Where a rank's buffers from sluice_alloc() are. Written before a meeting, read after it. */
struct whereabouts {
	struct alloc_place send, recv;
	uint32_t generation;
	int32_t pid;
};

/* One rank's arrival at one huddle: see huddle.c. */
struct word {
	uint32_t huddle; /* stored last */
	uint32_t signature;
	uint64_t value;
};

/* Written only by its own rank. */
struct seat {
	struct post posts[NR_POSTS];
	uint32_t sent APART;	 /* the last round of a plan for which the box is filled */
	uint32_t received APART; /* the last round in which it has finished reading others' boxes */
	struct whereabouts buffers APART;
	uint32_t unmapped; /* it has said REMARK_UNMAPPED */
};

struct shared {
	struct sluice_eventcount eventcount APART;
	int32_t error;			       /* the first, which ends the group */
	uint16_t cpus[SLUICE_MAX_RANKS] APART; /* 1 + where each rank last ran; 0 until it joins */
	uint64_t allowed[CPU_SETSIZE / 64];    /* the CPUs that any rank could use when it joined */
	struct word words[2][2] APART;	       /* by the parity of the huddle, then by rank */
	struct post release[NR_POSTS];	       /* the root of the tree ends each meeting here */
	struct {
		uint32_t arrived;
	} APART nodes[SLUICE_MAX_RANKS / (FAN_IN - 1) + 3];
	struct seat seats[];
};

/* Private to the one thread that is in a call. */
struct sluice_group {
	struct shared *shared;
	unsigned int rank, ranks;
	uint32_t meeting;  /* the last that this rank came to */
	unsigned int turn; /* which boxes are in use: see coll_box() */
	uint32_t round;	   /* of plans, counted over all calls */
	int error;
	enum sluice_algo algo;
	uint32_t huddle; /* the last that this rank came to */
	bool huddling;	 /* it is waiting in that one */
	bool transposed; /* see slices.c */
	char *boxes, *cells;
	const struct loops *loops;

	/* The call in progress. The deadline is 0 until it has had to wait. */
	uint64_t signature;
	int64_t timeout, deadline;

	/* Waiting. */
	struct sluice_event event;
	bool crowded; /* more ranks than CPUs; every rank agrees */
	unsigned int slow_yields, sleepy_waits;
	void (*progress)(void); /* if set, called again and again during a long wait */

	size_t stream_from; /* results of this size would only push everything else out of cache */
	bool unmappable;    /* the ranks cannot map each other's buffers; every rank agrees */
	struct peer_maps *maps;
	struct offload *offload;
	bool pending; /* a call has started and not been waited for; a timeout does not end it */
	int region;
	struct sluice_file file; /* of @region */
	void *presence;
	pid_t pid;
	uint32_t epoch; /* of the process that joined */
};

/* One collective's arguments. */
struct call {
	const char *send;
	char *recv;   /* NULL if this rank gets no result */
	size_t bytes; /* of the vector, or of each rank's block */
	sluice_reduce_fn *combine;
	unsigned int element; /* its size */
	unsigned int root;    /* or NO_ROOT */
};

#define NO_ROOT SLUICE_MAX_RANKS

struct range {
	size_t start, end;
};

/* @rank's share of @bytes, in whole lines, which no element straddles. */
static inline struct range coll_slice(const struct sluice_group *group, unsigned int rank,
				      size_t bytes)
{
	size_t each = howmany(bytes, (size_t)group->ranks * CACHE_LINE) * CACHE_LINE;

	return (struct range){ MIN(rank * each, bytes), MIN((rank + 1) * each, bytes) };
}

/* How to write a result. In place, its lines have just been read, and so are in the cache. */
static inline copy_fn *coll_result_copier(const struct sluice_group *group, const struct call *call)
{
	bool in_place = call->combine && call->send == call->recv;
	bool large = call->bytes >= group->stream_from;

	return large && !in_place ? group->loops->stream : group->loops->copy;
}

/* A range that goes to several peers in a round is copied to the box once. */
static inline bool coll_repeats_send(const struct sluice_step *steps,
				     const struct sluice_step *step)
{
	return step > steps && step[-1].offset == step->offset && step[-1].count == step->count;
}

static inline struct post *coll_post(const struct sluice_group *group, unsigned int rank,
				     uint32_t meeting)
{
	return &group->shared->seats[rank].posts[meeting % NR_POSTS];
}

/* A rank's cells hold as much as a box. The gaps spread them over the sets of a cache. */
static inline size_t coll_cell_bytes(unsigned int ranks)
{
	return howmany(BOX_BYTES, (size_t)ranks * CACHE_LINE) * CACHE_LINE;
}

static inline size_t coll_cell_stride(unsigned int ranks)
{
	return coll_cell_bytes(ranks) + 5UL * CACHE_LINE;
}

/* Each rank has two boxes. */
static inline char *coll_box_at(const struct sluice_group *group, unsigned int rank,
				unsigned int which)
{
	return group->boxes + (2 * rank + which % 2) * BOX_STRIDE;
}

/*
 * The box that @rank fills in this turn. The next turn uses its other one, so that it can be filled
 * while peers still read. Two ranks trade boxes instead: each fills the one that it has just read,
 * whose lines are then already in its cache. So neither may read its own box after the meeting.
 */
static inline char *coll_box(const struct sluice_group *group, unsigned int rank)
{
	if (group->ranks == 2)
		return coll_box_at(group, 0, rank ^ group->turn);
	return coll_box_at(group, rank, group->turn);
}

/* This rank has read all that it needs from the boxes. */
static inline void coll_next_turn(struct sluice_group *group)
{
	group->turn++;
}

/* Where @rank puts @bytes for @meeting: in its post if they fit. */
static inline char *coll_parcel(const struct sluice_group *group, unsigned int rank,
				uint32_t meeting, size_t bytes)
{
	struct post *post = coll_post(group, rank, meeting);

	return bytes <= sizeof(post->payload) ? post->payload : coll_box(group, rank);
}

static inline char *coll_outgoing(const struct sluice_group *group, size_t bytes)
{
	return coll_parcel(group, group->rank, group->meeting + 1, bytes);
}

static inline char *coll_incoming(const struct sluice_group *group, unsigned int rank, size_t bytes)
{
	return coll_parcel(group, rank, group->meeting, bytes);
}

/* Counters wrap. The load pairs with the sluice_store() of whoever advances the counter. */
static inline bool coll_reached(const uint32_t *counter, uint32_t target)
{
	return (int32_t)(sluice_load(counter) - target) >= 0;
}

/* Tells the others where this rank runs, and returns that. */
static inline uint16_t coll_note_cpu(struct sluice_group *group)
{
	uint16_t *noted = &group->shared->cpus[group->rank], here = MAX(sched_getcpu(), 0) + 1;

	if (unlikely(sluice_load(noted) != here))
		sluice_store(noted, here);
	return here;
}

/* group.c */

size_t coll_region_size(unsigned int ranks);
/* Takes @rank's seat in @region, and owns the descriptor whatever the outcome. */
int coll_attach(int region, unsigned int ranks, unsigned int rank, struct sluice_group **out);
/* The group's first meeting. */
int coll_convene(struct sluice_group *group, int64_t deadline);
/* Ends the group for every rank, and returns the first error that did so. */
int coll_fail(struct sluice_group *group, int error);

/* join.c */

/* Collective: gives every other rank a copy of the descriptor that rank 0 has in @fd. */
int coll_share_descriptor(struct sluice_group *group, int *fd);

/* wait.c */

#define EVERYONE (-1)

/* Waits for a counter that @peer, or EVERYONE at a meeting, advances. An error ends the group. */
int coll_await(struct sluice_group *group, const uint32_t *counter, uint32_t target, int peer);
/* 0, or the error that has ended the group: a peer's, a death, or the call's timeout. */
int coll_patrol(struct sluice_group *group, const uint32_t *counter, uint32_t target, int peer);

static inline void coll_wake(struct sluice_group *group)
{
	sluice_fence(); /* pairs with sluice_eventcount_arm() in coll_await() */
	sluice_notify_one(&group->event);
}

/* meet.c */

/*
 * Returns once every rank has come, with the union of their @remarks; or -ENOTSUP if one declined,
 * which leaves the group as it was; or an error that ends it.
 */
int coll_meet(struct sluice_group *group, unsigned int remarks);
/* A meeting in two halves. Only the second waits, and it may be tried again after a timeout. */
void coll_arrive(struct sluice_group *group);
int coll_gather(struct sluice_group *group);
/* For more than FAN_IN ranks: on the way, reduces the parcels of @call into that of rank 0. */
int coll_meet_reducing(struct sluice_group *group, unsigned int remarks, const struct call *call);

/* The ranks differ in their kinds of memory. Nothing has changed, and all must start again. */
#define MIXED_MEMORY (-EXDEV)

/* The first meeting of an allreduce that other ranks may have hoped to do where their data lies. */
static inline int coll_meet_staged(struct sluice_group *group)
{
	int remarks = coll_meet(group, REMARK_STAGED);

	if (unlikely(remarks < 0))
		return remarks;
	return remarks & REMARK_MAPPABLE ? MIXED_MEMORY : 0;
}

/* calls.c */

/* In place of a collective: every rank's call returns -ENOTSUP, with its input intact. */
int coll_decline(struct sluice_group *group);

/* fold.c */

struct operands {
	const char *const *at;
	unsigned int count;
	const char *own; /* the one, if any, that is in this CPU's cache already */
	bool refilled;	 /* this rank will be the next to write the others */
};

/* Reduces two operands or more, in order. @result may be any one of them. */
void coll_fold(const struct call *call, char *result, const struct operands *operands,
	       size_t bytes);

/* The ways to make a call. Each returns 0 or an error of coll_meet(). */

int coll_huddle(struct sluice_group *group, const struct call *call);
int coll_exchange(struct sluice_group *group, const struct call *call);
int coll_slices(struct sluice_group *group, const struct call *call);
int coll_broadcast(struct sluice_group *group, const struct call *call);
int coll_reduce_scatter(struct sluice_group *group, const struct call *call);
int coll_allgather(struct sluice_group *group, const struct call *call);
int coll_execute(struct sluice_group *group, const struct call *call, enum sluice_algo algo);
/* An allreduce where the buffers lie if every rank's allow it, and otherwise by slices. */
int coll_mapped_or_slices(struct sluice_group *group, const struct call *call);
void coll_unmap_peers(struct sluice_group *group);

/* offload.c */

/* Collective, before the first start: gives the ranks a queue to share. */
int coll_offload_prepare(struct sluice_group *group);
int coll_offload_start(struct sluice_group *group, const struct call *call, enum sluice_type type,
		       enum sluice_op op);
void coll_offload_free(struct sluice_group *group);

#endif
