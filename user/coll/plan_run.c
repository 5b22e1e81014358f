// SPDX-License-Identifier: MIT
/*
 * A plan runs on one box's worth of the vector at a time. A send copies its range to the same place
 * in the rank's box, where the peer takes it from.
 */
#include "plan_run.h"

#include <string.h>

#include "staging.h"

struct round {
	struct sluice_step steps[2 * SLUICE_MAX_RANKS];
	unsigned int sends, count;
	uint32_t number;
};

/* Waits until the box of @round is free again. */
static int await_readers(struct sluice_group *group, const struct round *round)
{
	int error = 0;

	for (unsigned int i = 0; i < round->sends && !error; i++) {
		unsigned int peer = round->steps[i].peer;

		error = coll_await(group, &coll_member(group, peer)->received, round->number, peer);
	}
	return error;
}

static void send_ranges(struct sluice_group *group, const struct call *call, const char *vector,
			struct round *round)
{
	char *box = coll_box(group, group->rank, round->number);
	const struct sluice_step *step = round->steps;

	for (; step < round->steps + round->count && step->kind == SLUICE_STEP_SEND; step++) {
		size_t at = step->offset * call->element;

		if (!coll_repeats_send(round->steps, step))
			memcpy(box + at, vector + at, step->count * call->element);
	}
	round->sends = step - round->steps;
	if (round->sends) {
		sluice_store(&group->self->sent, round->number);
		coll_wake(group);
	}
}

static int receive_ranges(struct sluice_group *group, const struct call *call, char *vector,
			  const struct round *round)
{
	for (unsigned int i = round->sends; i < round->count; i++) {
		const struct sluice_step *step = &round->steps[i];
		size_t at = step->offset * call->element, bytes = step->count * call->element;
		const char *theirs = coll_box(group, step->peer, round->number) + at;
		int error = coll_await(group, &coll_member(group, step->peer)->sent, round->number,
				       step->peer);

		if (error)
			return error;
		if (step->kind == SLUICE_STEP_COPY)
			memcpy(vector + at, theirs, bytes);
		else if (step->peer < group->rank)
			call->combine(vector + at, theirs, vector + at, bytes);
		else
			call->combine(vector + at, vector + at, theirs, bytes);
	}
	if (round->sends < round->count) {
		sluice_store(&group->self->received, round->number);
		coll_wake(group);
	}
	return 0;
}

/* @rounds holds the last round that used each of the rank's two boxes. */
static int run_piece(struct sluice_group *group, const struct call *call,
		     const struct sluice_plan *plan, char *vector, struct round *rounds)
{
	int error = 0;

	for (unsigned int i = 0; i < sluice_plan_rounds(plan) && !error; i++) {
		struct round *round = &rounds[++group->round % 2];

		error = await_readers(group, round);
		if (error)
			break;
		round->number = group->round;
		round->count = sluice_plan_steps(plan, group->rank, i, round->steps);
		send_ranges(group, call, vector, round);
		error = receive_ranges(group, call, vector, round);
	}
	return error;
}

int coll_run_plan(struct sluice_group *group, const struct call *call, enum sluice_algo algo)
{
	struct round rounds[2];
	int error;

	rounds[0].sends = rounds[1].sends = 0;
	/* A rank that has long had nothing to do must not seem ahead when the counter wraps. */
	sluice_store(&group->self->sent, group->round);
	sluice_store(&group->self->received, group->round);
	error = coll_barrier(group, 0);
	for (size_t at = 0; at < call->bytes && !error; at += BOX_BYTES) {
		size_t piece = MIN(call->bytes - at, BOX_BYTES);
		struct sluice_plan plan = { algo, group->ranks, piece / call->element };

		if (call->recv != call->send)
			memcpy(call->recv + at, call->send + at, piece);
		error = run_piece(group, call, &plan, call->recv + at, rounds);
	}
	return error ?: await_readers(group, &rounds[0]) ?: await_readers(group, &rounds[1]);
}
