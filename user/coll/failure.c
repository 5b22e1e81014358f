// SPDX-License-Identifier: MIT
#include "failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "kinds.h"
#include "signature.h"

static void wake_everyone(struct sluice_group *group)
{
	sluice_notify_all(&group->event);
	sluice_notify_all(&group->inbox);
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		if (rank != group->rank)
			sluice_notify_one(&SLUICE_FUTEX_EVENT(&coll_member(group, rank)->inbox));
}

/* The text is in the rank's own member, so ranks that fail at once do not mix theirs. */
int coll_fail(struct sluice_group *group, int error, const char *format, ...)
{
	bool first = false;
	va_list arguments;

	pthread_mutex_lock(&group->failure_lock);
	if (!coll_failure(group)) {
		va_start(arguments, format);
		vsnprintf(group->self->reason, sizeof(group->self->reason), format, arguments);
		va_end(arguments);
		first = sluice_cas(&group->shared->failure, 0, group->rank << 16 | -error);
	}
	pthread_mutex_unlock(&group->failure_lock);
	if (first)
		wake_everyone(group);
	return coll_failure(group);
}

const char *sluice_group_error(sluice_group *group)
{
	uint32_t failure = sluice_load(&group->shared->failure);

	if (coll_inherited(group))
		return "a child of fork() cannot use its parent's group";
	if (!failure)
		return NULL;
	pthread_mutex_lock(&group->failure_lock);
	if (!group->reason[0])
		memcpy(group->reason, coll_member(group, (failure >> 16) % group->ranks)->reason,
		       sizeof(group->reason) - 1);
	pthread_mutex_unlock(&group->failure_lock);
	return group->reason;
}

void sluice_group_abort(sluice_group *group)
{
	if (!coll_inherited(group))
		coll_fail(group, -ECANCELED, "rank %u aborted the group", group->rank);
}

const char *sluice_call_name(enum sluice_call_kind kind)
{
	return (unsigned int)kind < SLUICE_NR_CALLS ? coll_kinds[kind].name : NULL;
}

struct phrase {
	char text[96];
};

/* As "reduce (4 f32, sum, root 1)". */
static struct phrase describe(uint64_t signature)
{
	unsigned int kind = signature_field(signature, SHIFT_KIND, SHIFT_OP);
	unsigned int root = signature_field(signature, SHIFT_ROOT, SHIFT_UNEVEN);
	const struct kind *known =
		&coll_kinds[kind < SLUICE_NR_CALLS ? kind : SLUICE_CALL_ALLREDUCE];
	const char *type = sluice_type_name(signature_field(signature, SHIFT_TYPE, SHIFT_ROOT));
	const char *op = sluice_op_name(signature_field(signature, SHIFT_OP, SHIFT_TYPE));
	char count[24] = "uneven", last[24] = "";
	struct phrase phrase = { "barrier" };

	if (!(signature >> SHIFT_UNEVEN & 1))
		snprintf(count, sizeof(count), "%llu",
			 (unsigned long long)signature_count(signature));
	if (known->traits & ROOTED)
		snprintf(last, sizeof(last), ", root %u", root);
	else if (root)
		snprintf(last, sizeof(last), ", %s", sluice_algo_name(root) ?: "?");
	if (kind != SLUICE_CALL_BARRIER)
		snprintf(phrase.text, sizeof(phrase.text), "%s%s (%s %s%s%s%s)", known->name,
			 kind == CALL_OFFLOADED ? "_start" : "", count, type ?: "?",
			 known->traits & REDUCES ? ", " : "",
			 known->traits & REDUCES ? op ?: "?" : "", last);
	return phrase;
}

static const char *first_difference(uint64_t a, uint64_t b)
{
	unsigned int bit = __builtin_ctzll(a ^ b), kind = signature_field(a, SHIFT_KIND, SHIFT_OP);

	if (bit < SHIFT_OP)
		return "the call";
	if (bit < SHIFT_ROOT)
		return bit < SHIFT_TYPE ? "the operation" : "the type";
	if (bit < SHIFT_UNEVEN)
		return kind == SLUICE_CALL_ALLREDUCE || kind == CALL_OFFLOADED ? "the algorithm" :
										 "the root";
	if (bit == SHIFT_EAGER)
		return "SLUICE_GROUP_EAGER";
	return (a | b) >> SHIFT_UNEVEN & 1 ? "the sizes of the blocks" : "the count";
}

int coll_fail_disagreement(struct sluice_group *group, unsigned int rank, uint64_t signature,
			   unsigned int other, uint64_t others)
{
	bool ordered = rank < other;

	if (signatures_agree(signature, others))
		return coll_fail(group, -EINVAL, "ranks %u and %u disagreed on an earlier call",
				 MIN(rank, other), MAX(rank, other));
	return coll_fail(group, -EINVAL,
			 "ranks disagree on %s: rank %u called %s, and rank %u called %s",
			 first_difference(signature, others), MIN(rank, other),
			 describe(ordered ? signature : others).text, MAX(rank, other),
			 describe(ordered ? others : signature).text);
}

int coll_fail_gone(struct sluice_group *group, unsigned int rank)
{
	bool left = sluice_load(&group->shared->states[rank]) == MEMBER_LEFT;

	return coll_fail(group, -EOWNERDEAD, "rank %u %s", rank, left ? "left the group" : "died");
}

int coll_fail_wait(struct sluice_group *group, int error, unsigned int peer)
{
	const char *what = error == -ETIMEDOUT ? "timed out" :
			   error == -EINTR     ? "was interrupted while" :
			   error == -ECANCELED ? "was cancelled while" :
						 "failed while";

	if (peer >= group->ranks)
		return coll_fail(group, error, "rank %u %s waiting", group->rank, what);
	return coll_fail(group, error, "rank %u %s waiting for rank %u", group->rank, what, peer);
}

int coll_fail_arguments(struct sluice_group *group, enum sluice_call_kind kind, const char *what)
{
	return coll_fail(group, -EINVAL, "rank %u called %s with %s", group->rank,
			 sluice_call_name(kind) ?: "the group", what);
}

/* The count is worked out anew, as whoever marks a rank may be killed before it can count it. */
static void count_departures(struct sluice_group *group)
{
	uint32_t counted = sluice_load(&group->shared->departures), gone = 0;

	for (unsigned int rank = 0; rank < group->ranks; rank++)
		gone += coll_is_gone(group, rank);
	if (gone <= counted)
		return;
	while (gone > counted && !sluice_cas(&group->shared->departures, counted, gone))
		counted = sluice_load(&group->shared->departures);
	if (!coll_failure(group))
		wake_everyone(group);
}

void coll_mark_left(struct sluice_group *group)
{
	sluice_cas(&group->shared->states[group->rank], MEMBER_JOINED, MEMBER_LEFT);
	count_departures(group);
}

int coll_look_for_dead(struct sluice_group *group)
{
	if (!sluice_event_claim_tick(&group->event))
		return 0;
	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		uint8_t *state = &group->shared->states[rank];
		int held = 1;

		if (rank != group->rank && sluice_load(state) == MEMBER_JOINED)
			held = sluice_presence_held(&group->region, rank);
		if (held < 0)
			return held;
		if (!held)
			sluice_cas(state, MEMBER_JOINED, MEMBER_DEAD);
	}
	count_departures(group);
	return 0;
}
