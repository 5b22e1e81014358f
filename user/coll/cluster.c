// SPDX-License-Identifier: MIT
/*
 * An allreduce in two levels. A vector is cut into pieces. Each is reduced onto one rank in each
 * machine, allreduced among those ranks over the network, and broadcast back. The ranks that have a
 * link are the machine's lanes, and take a piece each in a stage. Several stages are under way at
 * once, so the network carries one while shared memory works on those before and after it.
 */
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "network.h"
#include "ops.h"

#define MAX_LANES 8
/* Among this few machines, vectors that are this short in all are simply sent to everyone. */
#define MAX_EXCHANGERS 8
#define EXCHANGE_BYTES (16UL << 10)
/* A piece stays in the cache, but still gives each machine a worthwhile part of it. */
#define NETWORK_PIECE_BYTES (512UL << 10)
#define PIECE_BYTES_PER_MACHINE (64UL << 10)
/*
 * The bytes that a link could carry during one message's latency. Networks from Ethernet to
 * InfiniBand differ far less in this than in either speed. It is fixed, and not measured, so that
 * every run adds in the same order.
 */
#define LATENCY_IN_BYTES 20000.0
#define REDUCE_OVER_SEND 0.1

/* The algorithms that are best at some size. */
static const enum sluice_algo candidates[] = { SLUICE_ALGO_BUTTERFLY, SLUICE_ALGO_RABENSEIFNER,
					       SLUICE_ALGO_RING };

struct sluice_cluster {
	sluice_group *group; /* NULL if the machine has one rank */
	struct sluice_network network;
	unsigned int lanes, lane; /* this rank has a lane if @lane is below @lanes */
	struct sluice_cost costs[ARRAY_SIZE(candidates)];
	struct network_plan plans[SLUICE_MAX_STREAMS];
};

/* One call. */
struct job {
	struct sluice_cluster *cluster;
	const char *send;
	struct vector whole;
	enum sluice_type type;
	enum sluice_op op;
	enum sluice_algo algo;
	int64_t deadline;
	size_t count, pieces; /* @count elements in each piece but the last */
};

int sluice_cluster_create(sluice_group *group, const struct sluice_network *network,
			  sluice_cluster **out)
{
	int error = sluice_check_sized(network, sizeof(*network));
	struct sluice_cluster *cluster;

	if (error)
		return error;
	if (network->machine >= network->machines || !network->lanes ||
	    network->lanes > (group ? group->ranks : 1) || !network->streams ||
	    network->streams > SLUICE_MAX_STREAMS || !network->send || !network->recv ||
	    !network->complete)
		return -EINVAL;
	cluster = malloc(sizeof(*cluster));
	if (!cluster)
		return -ENOMEM;
	*cluster = (struct sluice_cluster){ .group = group,
					    .network = *network,
					    .lanes = MIN(network->lanes, MAX_LANES),
					    .lane = group ? group->rank : 0 };
	for (unsigned int i = 0; i < SLUICE_MAX_STREAMS; i++)
		cluster->plans[i] = (struct network_plan){ &cluster->network, .stream = i };
	for (size_t i = 0; i < ARRAY_SIZE(candidates) && !error; i++)
		error = sluice_plan_cost(candidates[i], network->machines, &cluster->costs[i]);
	if (error)
		free(cluster);
	else
		*out = cluster;
	return error;
}

void sluice_cluster_free(sluice_cluster *cluster)
{
	for (unsigned int i = 0; cluster && i < SLUICE_MAX_STREAMS; i++)
		coll_network_free(&cluster->plans[i]);
	free(cluster);
}

static double cost_in_bytes(const struct sluice_cost *cost, size_t bytes)
{
	return cost->messages * LATENCY_IN_BYTES +
	       (double)bytes * (cost->moved + cost->reduced * REDUCE_OVER_SEND);
}

static enum sluice_algo best_algo(const struct sluice_cluster *cluster, size_t bytes)
{
	size_t best = 0;

	for (size_t i = 1; i < ARRAY_SIZE(candidates); i++)
		if (cost_in_bytes(&cluster->costs[i], bytes) <
		    cost_in_bytes(&cluster->costs[best], bytes))
			best = i;
	return candidates[best];
}

static int64_t time_left(const struct job *job)
{
	return job->deadline == SLUICE_NEVER ? SLUICE_FOREVER :
					       MAX(job->deadline - sluice_now(), 0);
}

static int reduce_onto(const struct job *job, const struct vector *piece, unsigned int lane)
{
	const char *send = job->send + (piece->values - job->whole.values);

	if (job->cluster->group)
		return sluice_reduce(job->cluster->group, send, piece->values, piece->count,
				     job->type, job->op, lane, time_left(job));
	if (send != piece->values)
		memcpy(piece->values, send, piece->count * piece->element);
	return 0;
}

static int broadcast_from(const struct job *job, const struct vector *piece, unsigned int lane)
{
	if (!job->cluster->group)
		return 0;
	return sluice_broadcast(job->cluster->group, piece->values, piece->count * piece->element,
				lane, time_left(job));
}

static struct vector piece_of(const struct job *job, size_t index)
{
	struct vector piece = job->whole;
	size_t first = index * job->count;

	piece.values += first * piece.element;
	piece.count = MIN(job->count, piece.count - first);
	return piece;
}

/* Runs the plan on @stream to its end, and meanwhile begins the next rounds of the others. */
static int finish_plan(struct sluice_cluster *cluster, unsigned int stream)
{
	struct network_plan *plans = cluster->plans;
	int error = 0;

	while (!error && plans[stream].round < plans[stream].rounds) {
		bool tended = false;

		/* The network sees a last round through by itself. */
		for (unsigned int i = 0; i < cluster->network.streams && !error; i++) {
			if (i != stream && plans[i].round + 1 < plans[i].rounds) {
				error = coll_network_advance(&plans[i], false);
				tended = true;
			}
		}
		error = error ?: coll_network_advance(&plans[stream], !tended);
	}
	return error;
}

static int begin_piece(const struct job *job, size_t index)
{
	struct sluice_cluster *cluster = job->cluster;
	unsigned int lane = index % cluster->lanes;
	struct vector piece = piece_of(job, index);
	int error = reduce_onto(job, &piece, lane);

	if (error || lane != cluster->lane)
		return error;
	return coll_network_start(
		&cluster->plans[index / cluster->lanes % cluster->network.streams], job->algo,
		&piece);
}

static int end_piece(const struct job *job, size_t index)
{
	struct sluice_cluster *cluster = job->cluster;
	unsigned int lane = index % cluster->lanes;
	struct vector piece = piece_of(job, index);
	/* Each lane ends its piece of the stage before any waits for another's. */
	int error = lane ? 0 :
			   finish_plan(cluster, index / cluster->lanes % cluster->network.streams);

	return error ?: broadcast_from(job, &piece, lane);
}

static int allreduce_long(struct job *job)
{
	const struct sluice_cluster *cluster = job->cluster;
	size_t bytes = MAX(NETWORK_PIECE_BYTES,
			   PIECE_BYTES_PER_MACHINE * cluster->network.machines);
	size_t lanes = cluster->lanes, streams = cluster->network.streams, begun = 0, ended = 0;
	/* Pieces gain nothing where no two can overlap. */
	bool cut = cluster->group && lanes * streams > 1;
	int error = 0;

	job->pieces = cut ? howmany(job->whole.count, bytes / job->whole.element) : 1;
	job->count = howmany(job->whole.count, job->pieces);
	job->pieces = howmany(job->whole.count, job->count);
	/* The pieces that are under way wait out their latencies together. */
	if (job->algo == SLUICE_ALGO_AUTO)
		job->algo = best_algo(cluster, job->count * job->whole.element *
						       MIN(job->pieces, streams * lanes));
	while (!error && ended < job->pieces) {
		/* A whole stage must have ended before its stream is used again. */
		if (begun < job->pieces && begun / lanes < ended / lanes + streams)
			error = begin_piece(job, begun++);
		else
			error = end_piece(job, ended++);
	}
	return error;
}

/* No plan gets by with one latency, since that takes each machine's whole vector to every other. */
static int exchange(const struct sluice_network *network, const struct vector *own)
{
	unsigned int machines = network->machines;
	size_t size = own->count * own->element;
	_Alignas(CACHE_LINE) char vectors[EXCHANGE_BYTES];
	int error = 0;

	memcpy(vectors + network->machine * size, own->values, size);
	for (unsigned int i = 1; i < machines && !error; i++)
		error = network->send(network->context, 0, (network->machine + i) % machines,
				      own->values, size);
	for (unsigned int i = 1; i < machines && !error; i++) {
		unsigned int peer = (network->machine + machines - i) % machines;

		error = network->recv(network->context, 0, peer, vectors + peer * size, size);
	}
	while (!error)
		error = network->complete(network->context, 0, true);
	for (unsigned int i = 1; i < machines && error > 0; i++)
		own->combine(own->values, i == 1 ? vectors : own->values, vectors + i * size, size);
	return MIN(error, 0);
}

static int allreduce_short(const struct job *job)
{
	int error = reduce_onto(job, &job->whole, 0);

	if (!error && !job->cluster->lane)
		error = exchange(&job->cluster->network, &job->whole);
	return error ?: broadcast_from(job, &job->whole, 0);
}

int sluice_cluster_allreduce(sluice_cluster *cluster, const void *send, void *recv, size_t count,
			     enum sluice_type type, enum sluice_op op, enum sluice_algo algo,
			     int64_t timeout)
{
	struct job job = { .cluster = cluster,
			   .send = send,
			   .whole = { recv, count, sluice_element_size(type, op),
				      coll_combiner(coll_loops(), type, op) },
			   .type = type,
			   .op = op,
			   .algo = algo,
			   .deadline = sluice_deadline(timeout) };
	size_t machines = cluster->network.machines;
	sluice_group *group = cluster->group;
	int error = 0;

	if (!job.whole.combine || op == SLUICE_AVG || !sluice_algo_name(algo) ||
	    (count && (!send || !recv)))
		error = -EINVAL;
	else if (count && algo == SLUICE_ALGO_AUTO && machines <= MAX_EXCHANGERS &&
		 count <= EXCHANGE_BYTES / machines / job.whole.element)
		error = allreduce_short(&job);
	else if (count)
		error = allreduce_long(&job);
	/* Or the machine's other ranks would wait for ever. */
	if (error && group && !coll_inherited(group))
		return coll_fail(group, error,
				 "rank %u failed in an allreduce between machines: %s", group->rank,
				 sluice_strerror(error));
	return error;
}
