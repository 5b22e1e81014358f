// SPDX-License-Identifier: MIT
/* Select, and with it the loop of every call that blocks: try, enter, wait, leave. */
#include <errno.h>

#include "select.h"

#define NONE (-1)

_Static_assert(SLUICE_MAX_CASES <= SLUICE_MAX_DOORS, "each case needs a door");

/* Not inlined: its caller may be a coroutine that moves between threads. */
static __attribute__((noinline)) uint32_t random_below(uint32_t bound)
{
	static __thread uint64_t state __attribute__((tls_model("initial-exec")));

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

static void patrol(struct sluice_selection *s)
{
	for (struct sluice_case *c = s->cases; c < s->cases + s->count; c++)
		if (c->ops && c->ops->patrol)
			c->ops->patrol(c);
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
static int enter(struct sluice_selection *s, struct sluice_wait *wait, struct sluice_door **doors)
{
	for (int i = 0; i < (int)s->count; i++) {
		struct sluice_case *c = &s->cases[i];

		if (!c->ops)
			continue;
		wait->rivals &= c->ops->rivals;
		c->result = c->ops->enter(c, wait, &doors[wait->count++]);
		if (c->result >= 0)
			continue;
		for (int j = 0; j < i; j++)
			leave(s, j, i);
		return i;
	}
	return NONE;
}

/*
 * The others leave first, so that a put never meets its own caller's take, and a notify that was
 * counted is not passed over. The chosen case leaves last: a putter may be waiting only for it.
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

/* Returns a case that was ready, or NONE and *@error. */
static int wait_for_one(struct sluice_selection *s, const struct sluice_wait *wait, int *error)
{
	int chosen;

	do {
		*error = sluice_wait(wait);
		chosen = pick(s, ready);
		if (chosen == NONE && wait->patrol) {
			patrol(s);
			chosen = pick(s, ready);
		}
	} while (chosen == NONE && !*error);
	return chosen;
}

static int select_slowly(struct sluice_selection *s, int64_t deadline)
{
	struct sluice_door *doors[s->count ?: 1];

	for (;;) {
		struct sluice_wait wait = {
			.doors = doors,
			.ready = any_ready,
			.context = s,
			.deadline = deadline,
			.rivals = true,
		};
		int error = 0, taken = enter(s, &wait, doors);

		if (taken == NONE)
			taken = conclude(s, wait_for_one(s, &wait, &error));
		if (taken != NONE)
			return taken;
		/* A case may have brought the deadline forward. */
		if (error && (error != -ETIMEDOUT || wait.deadline == deadline))
			return error;
	}
}

int sluice_select(struct sluice_case *cases, size_t count, int64_t timeout)
{
	struct sluice_selection s = { cases, count };
	int taken;

	if (count > SLUICE_MAX_CASES)
		return -E2BIG;
	taken = pick(&s, attempt);
	if (taken != NONE)
		return taken;
	if (timeout)
		return select_slowly(&s, sluice_deadline(timeout));
	patrol(&s);
	taken = pick(&s, attempt);
	return taken == NONE ? -EAGAIN : taken;
}

ssize_t sluice_await(struct sluice_case *c, int64_t timeout)
{
	return sluice_select(c, 1, timeout) ?: c->result;
}
