// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "transit.h"

/* MPI counts in int. */
#define MAX_MESSAGE (1UL << 30)
/*
 * The bytes that a link could carry during one message's latency. Networks from Ethernet to
 * InfiniBand differ far less in this than in either speed. It is fixed, and not measured, so that
 * every run adds in the same order.
 */
#define LATENCY_IN_BYTES 20000.0
#define REDUCE_OVER_SEND 0.1

static const enum sluice_algo contender_algos[] = { SLUICE_ALGO_BUTTERFLY, SLUICE_ALGO_RABENSEIFNER,
						    SLUICE_ALGO_RING };
#define NR_CONTENDERS (sizeof(contender_algos) / sizeof(contender_algos[0]))

int contenders_init(struct contenders *contenders, unsigned int ranks)
{
	int error = 0;

	for (size_t i = 0; i < NR_CONTENDERS && !error; i++)
		error = sluice_plan_cost(contender_algos[i], ranks, &contenders->costs[i]);
	return error;
}

static double cost_in_bytes(const struct sluice_cost *cost, size_t bytes)
{
	return cost->messages * LATENCY_IN_BYTES +
	       bytes * (cost->moved + cost->reduced * REDUCE_OVER_SEND);
}

enum sluice_algo contenders_best(const struct contenders *contenders, size_t bytes)
{
	const struct sluice_cost *costs = contenders->costs;
	size_t best = 0;

	for (size_t i = 1; i < NR_CONTENDERS; i++)
		if (cost_in_bytes(&costs[i], bytes) < cost_in_bytes(&costs[best], bytes))
			best = i;
	return contender_algos[best];
}

struct route route_over(mpi_handle comm)
{
	int size, rank;

	mpi.Comm_size(comm, &size);
	mpi.Comm_rank(comm, &rank);
	return (struct route){ comm, size, rank };
}

/* Does not keep the contents. */
static void *with_room(void *buffer, size_t *room, size_t needed)
{
	if (buffer && needed <= *room)
		return buffer;
	free(buffer);
	*room = needed + 1;
	return malloc(*room);
}

static size_t in_bytes(const struct transit *transit, size_t count)
{
	return count * sluice_type_size(transit->reduction.type);
}

static char *range_of(const struct transit *transit, const struct sluice_step *step)
{
	return (char *)transit->reduction.recv + in_bytes(transit, step->offset);
}

/* A copy goes straight to its place, unless another step of the round uses those bytes. */
static bool is_staged(const struct transit *transit, const struct sluice_step *step)
{
	const struct sluice_step *other = transit->steps;

	if (step->kind != SLUICE_STEP_COPY)
		return step->kind == SLUICE_STEP_REDUCE;
	for (; other < transit->steps + transit->nr_steps; other++)
		if (other != step && other->offset < step->offset + step->count &&
		    step->offset < other->offset + other->count)
			return true;
	return false;
}

static int post(struct transit *transit, const struct sluice_step *step, char *bytes)
{
	const struct route *route = transit->route;
	int peer = step->peer, error = 0;

	for (size_t left = in_bytes(transit, step->count), size; left && !error; left -= size) {
		mpi_handle *request = &transit->requests[transit->nr_requests++];

		size = MIN(left, MAX_MESSAGE);
		if (step->kind == SLUICE_STEP_SEND)
			error = mpi.Isend(bytes, size, mpi.type_byte, peer, transit->tag,
					  route->comm, request);
		else
			error = mpi.Irecv(bytes, size, mpi.type_byte, peer, transit->tag,
					  route->comm, request);
		bytes += size;
	}
	return error ? -EIO : 0;
}

static int make_room(struct transit *transit)
{
	size_t messages = 0, staged = 0;

	for (unsigned int i = 0; i < transit->nr_steps; i++) {
		size_t size = in_bytes(transit, transit->steps[i].count);

		messages += howmany(size, MAX_MESSAGE);
		staged += is_staged(transit, &transit->steps[i]) ? size : 0;
	}
	transit->requests = with_room(transit->requests, &transit->requests_room,
				      messages * sizeof(mpi_handle));
	transit->scratch = with_room(transit->scratch, &transit->scratch_room, staged);
	return transit->requests && transit->scratch ? 0 : -ENOMEM;
}

static int begin_round(struct transit *transit)
{
	char *scratch;
	int error;

	transit->nr_requests = 0;
	if (transit_done(transit))
		return 0;
	transit->nr_steps = sluice_plan_steps(&transit->plan, transit->route->rank, transit->round,
					      transit->steps);
	error = make_room(transit);
	scratch = transit->scratch;
	for (unsigned int i = 0; i < transit->nr_steps && !error; i++) {
		const struct sluice_step *step = &transit->steps[i];
		bool staged = is_staged(transit, step);

		error = post(transit, step, staged ? scratch : range_of(transit, step));
		scratch += staged ? in_bytes(transit, step->count) : 0;
	}
	return error;
}

static void end_round(struct transit *transit)
{
	const struct reduction *reduction = &transit->reduction;
	const char *theirs = transit->scratch;

	for (unsigned int i = 0; i < transit->nr_steps; i++) {
		const struct sluice_step *step = &transit->steps[i];
		bool ours_first = transit->route->rank < step->peer;
		char *ours = range_of(transit, step);

		if (!is_staged(transit, step))
			continue;
		if (step->kind == SLUICE_STEP_COPY)
			memcpy(ours, theirs, in_bytes(transit, step->count));
		else
			sluice_reduce_local(ours, ours_first ? ours : theirs,
					    ours_first ? theirs : ours, step->count,
					    reduction->type, reduction->op);
		theirs += in_bytes(transit, step->count);
	}
	transit->round++;
}

int transit_start(struct transit *transit, const struct route *route, int tag,
		  enum sluice_algo algo, const struct reduction *reduction)
{
	transit->route = route;
	transit->tag = tag;
	transit->reduction = *reduction;
	transit->plan = (struct sluice_plan){ algo, route->size, reduction->count };
	transit->round = 0;
	transit->rounds = sluice_plan_rounds(&transit->plan);
	transit->steps = with_room(transit->steps, &transit->steps_room,
				   2 * sizeof(*transit->steps) * route->size);
	if (!transit->steps)
		return -ENOMEM;
	if (reduction->send != reduction->recv)
		memcpy(reduction->recv, reduction->send, in_bytes(transit, reduction->count));
	return begin_round(transit);
}

int transit_advance(struct transit *transit, bool wait)
{
	int arrived = 1;

	if (transit_done(transit))
		return 0;
	while (transit->nr_requests) {
		mpi_handle *request = &transit->requests[transit->nr_requests - 1];

		if (wait ? mpi.Wait(request, mpi.status_ignore) :
			   mpi.Test(request, &arrived, mpi.status_ignore))
			return -EIO;
		if (!arrived)
			return 0;
		transit->nr_requests--;
	}
	end_round(transit);
	return begin_round(transit);
}

int transit_finish(struct transit *transit)
{
	int error = 0;

	while (!error && !transit_done(transit))
		error = transit_advance(transit, true);
	return error;
}

void transit_free(struct transit *transit)
{
	free(transit->steps);
	free(transit->requests);
	free(transit->scratch);
}
