// SPDX-License-Identifier: MIT
/*
 * The allreduce algorithms, as plans. Nothing here knows how a step is carried out.
 *
 * In every plan, no rank has more to do in any round than rank 0. plan_cost.c relies on that.
 */
#include <stdbool.h>
#include <sys/param.h>

#include <sluice.h>

/* The steps of one rank in one round, as they are being listed. */
struct listing {
	unsigned int ranks, rank;
	size_t count;
	struct sluice_step *next;
};

/* Adds a step on @length of the @blocks nearly equal blocks of the vector, from block @first. */
static void add_blocks(struct listing *list, enum sluice_step_kind kind, unsigned int peer,
		       unsigned int first, unsigned int length, unsigned int blocks)
{
	size_t each = list->count / blocks, longer = list->count % blocks;
	size_t start = each * first + MIN(first, longer);
	size_t end = each * (first + length) + MIN(first + length, longer);

	if (end > start)
		*list->next++ = (struct sluice_step){ kind, peer, start, end - start };
}

static void add_whole(struct listing *list, enum sluice_step_kind kind, unsigned int peer)
{
	add_blocks(list, kind, peer, 0, 1, 1);
}

static void add_block(struct listing *list, enum sluice_step_kind kind, unsigned int peer,
		      unsigned int block)
{
	add_blocks(list, kind, peer, block % list->ranks, 1, list->ranks);
}

/* The whole vector passes between a child and its parent: up to be reduced, down to be copied. */
static void add_edge(struct listing *list, unsigned int peer, bool up)
{
	bool parent = list->rank < peer;

	if (up)
		add_whole(list, parent ? SLUICE_STEP_REDUCE : SLUICE_STEP_SEND, peer);
	else
		add_whole(list, parent ? SLUICE_STEP_SEND : SLUICE_STEP_COPY, peer);
}

static unsigned int log2_floor(unsigned int n)
{
	return 31 - __builtin_clz(n);
}

static unsigned int two_rounds(unsigned int ranks)
{
	return ranks > 1 ? 2 : 0;
}

/* Each rank reduces its own block from everyone, then hands it to everyone. */
static void direct_steps(struct listing *list, unsigned int round)
{
	unsigned int rank = list->rank, peer;

	for (peer = 0; peer < list->ranks; peer++)
		if (peer != rank)
			add_block(list, SLUICE_STEP_SEND, peer, round ? rank : peer);
	for (peer = 0; peer < list->ranks; peer++)
		if (peer != rank)
			add_block(list, round ? SLUICE_STEP_COPY : SLUICE_STEP_REDUCE, peer,
				  round ? peer : rank);
}

static void reduce_bcast_steps(struct listing *list, unsigned int round)
{
	if (list->rank)
		add_edge(list, 0, round == 0);
	else
		for (unsigned int peer = 1; peer < list->ranks; peer++)
			add_edge(list, peer, round == 0);
}

static unsigned int ring_rounds(unsigned int ranks)
{
	return 2 * (ranks - 1);
}

/* Each block goes round once gathering the inputs, and once more delivering the result. */
static void ring_steps(struct listing *list, unsigned int round)
{
	unsigned int ranks = list->ranks, block = list->rank + 2 * ranks - round;

	add_block(list, SLUICE_STEP_SEND, (list->rank + 1) % ranks, block);
	add_block(list, round < ranks - 1 ? SLUICE_STEP_REDUCE : SLUICE_STEP_COPY,
		  (list->rank + ranks - 1) % ranks, block - 1);
}

static unsigned int tree_rounds(unsigned int ranks)
{
	return ranks > 1 ? 2 * (log2_floor(ranks - 1) + 1) : 0;
}

/* Up a binomial tree to rank 0, and down again. */
static void tree_steps(struct listing *list, unsigned int round)
{
	unsigned int depth = tree_rounds(list->ranks) / 2;
	unsigned int distance = 1U << (round < depth ? round : 2 * depth - 1 - round);
	unsigned int peer = list->rank ^ distance;

	if (list->rank % distance == 0 && peer < list->ranks)
		add_edge(list, peer, round < depth);
}

static unsigned int butterfly_rounds(unsigned int ranks)
{
	return log2_floor(ranks);
}

static void butterfly_steps(struct listing *list, unsigned int round)
{
	unsigned int peer = list->rank ^ (1U << round);

	add_whole(list, SLUICE_STEP_SEND, peer);
	add_whole(list, SLUICE_STEP_REDUCE, peer);
}

static unsigned int rabenseifner_rounds(unsigned int ranks)
{
	return 2 * log2_floor(ranks);
}

/* A reduce-scatter by recursive halving, then an allgather by recursive doubling. */
static void rabenseifner_steps(struct listing *list, unsigned int round)
{
	unsigned int ranks = list->ranks, depth = log2_floor(ranks);
	bool halving = round < depth;
	unsigned int distance = 1U << (halving ? depth - 1 - round : round - depth);
	unsigned int peer = list->rank ^ distance;
	unsigned int mine = list->rank & -distance, theirs = peer & -distance;

	add_blocks(list, SLUICE_STEP_SEND, peer, halving ? theirs : mine, distance, ranks);
	add_blocks(list, halving ? SLUICE_STEP_REDUCE : SLUICE_STEP_COPY, peer,
		   halving ? mine : theirs, distance, ranks);
}

static const struct algorithm {
	const char *name;
	unsigned int (*rounds)(unsigned int ranks);
	void (*steps)(struct listing *list, unsigned int round);
	/* The ranks beyond a power of two hand their input in first, and get the result last. */
	bool power_of_two;
} algorithms[SLUICE_NR_ALGOS] = {
	[SLUICE_ALGO_AUTO] = { "auto", NULL, NULL, false },
	[SLUICE_ALGO_DIRECT] = { "direct", two_rounds, direct_steps, false },
	[SLUICE_ALGO_RING] = { "ring", ring_rounds, ring_steps, false },
	[SLUICE_ALGO_BUTTERFLY] = { "butterfly", butterfly_rounds, butterfly_steps, true },
	[SLUICE_ALGO_TREE] = { "tree", tree_rounds, tree_steps, false },
	[SLUICE_ALGO_RABENSEIFNER] = { "rabenseifner", rabenseifner_rounds, rabenseifner_steps,
				       true },
	[SLUICE_ALGO_REDUCE_BCAST] = { "reduce-bcast", two_rounds, reduce_bcast_steps, false },
};

const char *sluice_algo_name(enum sluice_algo algo)
{
	return (unsigned int)algo < SLUICE_NR_ALGOS ? algorithms[algo].name : NULL;
}

/* How many ranks run the algorithm proper. */
static unsigned int core_ranks(const struct sluice_plan *plan)
{
	return algorithms[plan->algo].power_of_two ? 1U << log2_floor(plan->ranks) : plan->ranks;
}

unsigned int sluice_plan_rounds(const struct sluice_plan *plan)
{
	unsigned int core;

	if (!sluice_algo_name(plan->algo) || plan->algo == SLUICE_ALGO_AUTO || !plan->ranks)
		return 0;
	core = core_ranks(plan);
	return algorithms[plan->algo].rounds(core) + (core < plan->ranks ? 2 : 0);
}

unsigned int sluice_plan_steps(const struct sluice_plan *plan, unsigned int rank,
			       unsigned int round, struct sluice_step *steps)
{
	unsigned int rounds = sluice_plan_rounds(plan);
	struct listing list = { .rank = rank, .count = plan->count, .next = steps };
	bool folded;

	if (round >= rounds || rank >= plan->ranks)
		return 0;
	list.ranks = core_ranks(plan);
	folded = list.ranks < plan->ranks;
	if (folded && (round == 0 || round == rounds - 1)) {
		if ((rank ^ list.ranks) < plan->ranks)
			add_edge(&list, rank ^ list.ranks, round == 0);
	} else if (rank < list.ranks) {
		algorithms[plan->algo].steps(&list, round - folded);
	}
	return list.next - steps;
}
