// SPDX-License-Identifier: MIT
/* Select: try, enter, wait, leave, for several cases at once. */
#include <errno.h>

#include "select.h"

#define NONE (-1)

_Static_assert(SLUICE_MAX_CASES <= SLUICE_MAX_EVENTS, "each case needs an event");

/* Not inlined: its caller may be a coroutine that moves between threads. */
static __attribute__((noinline)) uint32_t random_below(uint32_t bound)
{
	static FAST_THREAD_LOCAL uint64_t state;

	state = (state ?: (uint64_t)sluice_now()) * 6364136223846793005U + 1442695040888963407U;
	return (state >> 32) * bound >> 32;
}

/* The first case, in an order drawn at random, for which @test holds. */
static inline int pick(struct sluice_selection *s, bool (*test)(struct sluice_case *c))
{
	uint8_t order[SLUICE_MAX_CASES];

	if (s->count == 1)
		return s->cases->ops && test(s->cases) ? 0 : NONE;
	for (unsigned int i = 0; i < s->count; i++)
		order[i] = i;
	for (unsigned int left = s->count; left; left--) {
		unsigned int draw = random_below(left), index = order[draw];

		order[draw] = order[left - 1];
		if (s->cases[index].ops && test(&s->cases[index]))
			return index;
	}
	return NONE;
}

static bool attempt(struct sluice_case *c)
{
	c->result = c->ops->attempt(c);
	return c->result != SLUICE_NOT_YET;
}

static bool ready(struct sluice_case *c)
{
	return c->ops->ready(c);
}

static bool any_ready(void *selection)
{
	const struct sluice_selection *s = selection;

	for (struct sluice_case *c = s->cases; c < s->cases + s->count; c++)
		if (c->ops && ready(c))
			return true;
	return false;
}

int sluice_cases_check_peers(void *selection)
{
	const struct sluice_selection *s = selection;
	int error = 0;

	for (struct sluice_case *c = s->cases; c < s->cases + s->count && !error; c++)
		if (c->ops && c->ops->check_peers)
			error = c->ops->check_peers(c);
	return error;
}

void sluice_cases_cancelled(struct sluice_wait *wait)
{
	const struct sluice_selection *s = wait->context;

	for (struct sluice_case *c = s->cases; c < s->cases + s->count; c++)
		if (c->ops && c->ops->leave)
			c->ops->leave(c, false);
}

/* Returns @taken or, if that is NONE and this case has happened while it waited, @index. */
static int leave(struct sluice_selection *s, int index, int taken)
{
	struct sluice_case *c = &s->cases[index];
	ssize_t result;

	if (!c->ops || !c->ops->leave)
		return taken;
	result = c->ops->leave(c, taken == NONE);
	if (taken != NONE || result == SLUICE_NOT_YET)
		return taken;
	c->result = result;
	return index;
}

/* Returns NONE, or a case that could not enter; then none has. */
static int enter(struct sluice_selection *s, struct sluice_wait *wait, struct sluice_event **events)
{
	for (int i = 0; i < (int)s->count; i++) {
		struct sluice_case *c = &s->cases[i];

		if (!c->ops)
			continue;
		wait->exclusive &= c->ops->exclusive;
		c->result = c->ops->enter(c, wait, &events[wait->count++]);
		if (c->result >= 0)
			continue;
		for (int j = 0; j < i; j++)
			leave(s, j, i);
		return i;
	}
	return NONE;
}

/*
 * The others leave first, so that a put never meets its own caller's take, and a condition's notify
 * that was counted is not passed over. The chosen case leaves last: a putter may be waiting only
 * for it.
 */
static int conclude(struct sluice_selection *s, int chosen)
{
	int taken = NONE;

	for (int i = 0; i < (int)s->count; i++)
		if (i != chosen)
			taken = leave(s, i, taken);
	if (chosen == NONE)
		return taken;
	if (taken == NONE && attempt(&s->cases[chosen]))
		taken = chosen;
	return leave(s, chosen, taken);
}

/* A select waits as one case, whose result is the index of the case taken. */
struct select {
	struct sluice_selection *selection;
	struct sluice_event **events;
	int refused; /* a case that could not enter, or NONE */
};

static int enter_all(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	struct select *select = c->object;

	wait->events = select->events;
	wait->count = 0;
	wait->context = select->selection;
	select->refused = enter(select->selection, wait, select->events);
	return select->refused == NONE ? 0 : -EAGAIN;
}

/* Nothing may be done until the other cases have left. */
static ssize_t attempt_nothing(struct sluice_case *c)
{
	return SLUICE_NOT_YET;
}

static ssize_t leave_all(struct sluice_case *c, bool wanted)
{
	struct sluice_selection *s = ((struct select *)c->object)->selection;
	int taken = conclude(s, pick(s, ready));

	return taken == NONE ? SLUICE_NOT_YET : taken;
}

static int select_slowly(struct sluice_selection *s, int64_t timeout)
{
	static const struct sluice_case_ops ops = { .attempt = attempt_nothing,
						    .enter = enter_all,
						    .leave = leave_all,
						    .exclusive = true };
	struct sluice_event *events[s->count ?: 1];
	struct select select = { s, events, NONE };
	struct sluice_case whole = { .object = &select };
	int taken = sluice_await_with(&ops, any_ready, &whole, timeout);

	return select.refused == NONE ? taken : select.refused;
}

int sluice_select(struct sluice_case *cases, size_t count, int64_t timeout)
{
	struct sluice_selection s = { cases, count };
	int taken, error;

	if (count > SLUICE_MAX_CASES)
		return -E2BIG;
	taken = pick(&s, attempt);
	if (taken != NONE)
		return taken;
	if (timeout)
		return select_slowly(&s, timeout);
	error = sluice_cases_check_peers(&s);
	taken = pick(&s, attempt);
	return taken != NONE ? taken : error ?: -EAGAIN;
}

ssize_t sluice_await_in_turn(struct sluice_case *c, int64_t timeout)
{
	return sluice_await_with(c->ops, any_ready, c, timeout);
}

ssize_t sluice_await(struct sluice_case *c, int64_t timeout)
{
	if (!timeout)
		return sluice_select(c, 1, 0) ?: c->result;
	return attempt(c) ? c->result : sluice_await_in_turn(c, timeout);
}
