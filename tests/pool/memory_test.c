// SPDX-License-Identifier: MIT
/* Fails each allocation of a small job in turn. That may fail calls, but not crash, hang or lie. */
#include "rig.h"

static struct {
	long countdown; /* shared by all the processes of the pool */
	bool for_good;	/* all later allocations fail too */
} * fault;

static bool fails(void)
{
	long left = fault ? __atomic_sub_fetch(&fault->countdown, 1, __ATOMIC_RELAXED) : 1;

	return left == 0 || (left < 0 && fault->for_good);
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);

void *__wrap_malloc(size_t size)
{
	return fails() ? (errno = ENOMEM, NULL) : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return fails() ? (errno = ENOMEM, NULL) : __real_calloc(count, size);
}

static void expect(int64_t result, int64_t right)
{
	if (result == right || (result < 0 && result != -ETIMEDOUT))
		return;
	fprintf(stderr, "# got %ld, not %ld or an error\n", result, right);
	abort();
}

static void use(sluice_pool *pool)
{
	struct iovec inputs[] = { { &(int64_t){ -1 }, 8 }, { &(int64_t){ 0 }, 8 } };
	int prepared = sluice_pool_everywhere(pool, "set_filler", NUMBER(42), LONG);
	sluice_future *made, *results[2];
	sluice_rchan *chan;

	if (!sluice_remotecall(pool, 2, "pattern", NUMBER(50000), &made)) {
		expect(ask(pool, 3, "measure", FUTURES(made)), 50000);
		sluice_future_free(made);
	}
	if (!sluice_rchan_create(pool, 2, 1, &chan)) {
		if (!sluice_rchan_put(chan, &(int64_t){ 7 }, 8, LONG))
			expect(ask(pool, SLUICE_MASTER, "take_one", ON_CHAN(chan, 0)), 7);
		sluice_rchan_free(chan);
	}
	sluice_pool_map(pool, "risky", inputs, 2, results);
	if (results[1] && !prepared)
		expect(number_of(results[1]), 42);
	sluice_future_free(results[0]);
	sluice_future_free(results[1]);
}

TEST(any_allocation_may_fail)
{
	long nth = 0;

	fault = shared(sizeof(*fault));
	do {
		sluice_pool *pool;

		fault->for_good = ++nth % 4 == 0;
		fault->countdown = nth - nth / 4;
		if (sluice_pool_create(functions, 0, &pool))
			continue;
		if (sluice_pool_add(pool, 2) > 0)
			use(pool);
		sluice_pool_destroy(pool, LONG);
	} while (fault->countdown <= 0);
	ASSERT_GT(nth, 100);
}

TEST_HARNESS_MAIN
