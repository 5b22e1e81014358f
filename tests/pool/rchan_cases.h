/* SPDX-License-Identifier: MIT */
/* The part of call_test.c on remote channels. */

CASE(rchan_keeps_each_putters_order)
{
	const int homes[] = { SLUICE_MASTER, a, c };

	for (size_t capacity = 0; capacity < SIZE_OF(homes); capacity++) {
		int64_t message[2], next[2] = {};
		sluice_future *putters[2];
		sluice_rchan *chan;

		ASSERT_EQ(0, sluice_rchan_create(pool, homes[capacity], capacity, &chan));
		ASSERT_EQ(homes[capacity], sluice_rchan_where(chan));
		putters[0] = start(pool, a, "produce", ON_CHAN(chan, 100));
		putters[1] = start(pool, b, "produce", ON_CHAN(chan, 100));
		for (int i = 0; i < 200; i++) {
			ASSERT_EQ(16, sluice_rchan_take(chan, message, 16, LONG));
			ASSERT_EQ(next[message[0] - a]++, message[1]);
		}
		ASSERT_EQ(0, finish(putters[0]) + finish(putters[1]));
		sluice_rchan_free(chan);
	}
}

CASE(rchan_is_exact_and_drains_after_a_close)
{
	sluice_rchan *chan;
	char buffer[8];

	ASSERT_EQ(0, sluice_rchan_create(pool, a, 2, &chan));
	ASSERT_EQ(0, sluice_remote_do(pool, a, "hang", NULL));
	ASSERT_EQ(-EAGAIN, sluice_rchan_take(chan, buffer, 8, 0));
	ASSERT_EQ(-ETIMEDOUT, sluice_rchan_take(chan, buffer, 8, MS));
	ASSERT_EQ(0, sluice_rchan_put(chan, "hello", 5, 0));
	ASSERT_EQ(0, sluice_rchan_put(chan, NULL, 0, 0));
	ASSERT_EQ(-EAGAIN, sluice_rchan_put(chan, "x", 1, 0));
	ASSERT_EQ(-ETIMEDOUT, sluice_rchan_put(chan, "x", 1, MS));
	ASSERT_EQ(0, sluice_rchan_close(chan, "first"));
	ASSERT_EQ(0, sluice_rchan_close(chan, "second"));
	ASSERT_EQ(-ECONNABORTED, sluice_rchan_put(chan, "x", 1, LONG));
	ASSERT_EQ(5, sluice_rchan_wait(chan, 0));
	ASSERT_EQ(-EMSGSIZE, sluice_rchan_take(chan, buffer, 4, 0));
	ASSERT_EQ(5, sluice_rchan_take(chan, buffer, 8, 0));
	ASSERT_EQ(0, memcmp("hello", buffer, 5));
	ASSERT_EQ(0, sluice_rchan_take(chan, buffer, 8, 0));
	ASSERT_EQ(-ECONNABORTED, sluice_rchan_take(chan, buffer, 8, LONG));
	ASSERT_STREQ("first", sluice_rchan_reason(chan));
	ASSERT_EQ(0, sluice_pool_remove(pool, a, 0));
	ASSERT_EQ(-EOWNERDEAD, sluice_rchan_take(chan, buffer, 8, LONG));
	sluice_rchan_free(chan);
	ASSERT_EQ(-EOWNERDEAD, sluice_rchan_create(pool, a, 1, &chan));
}

CASE(rchan_carries_every_size)
{
	size_t room = sizes[SIZE_OF(sizes) - 1];
	void *buffer = fill_with_pattern(malloc(room), room);
	sluice_rchan *chan;

	ASSERT_EQ(0, sluice_rchan_create(pool, a, SIZE_OF(sizes) + 1, &chan));
	for (size_t i = 0; i <= SIZE_OF(sizes); i++)
		ASSERT_EQ(0,
			  sluice_rchan_put(chan, buffer, i < SIZE_OF(sizes) ? sizes[i] : room, 0));
	for (size_t i = 0; i < SIZE_OF(sizes); i++) {
		memset(buffer, 0, sizes[i]);
		ASSERT_EQ(sizes[i], sluice_rchan_take(chan, buffer, room, 0));
		ASSERT_TRUE(is_pattern(buffer, sizes[i]));
	}
	sluice_rchan_free(chan); /* with a message in it */
	free(buffer);
}

CASE(rchan_survives_the_dead_unless_they_bound_it)
{
	sluice_future *taker;
	sluice_rchan *chan;
	char buffer[8];

	ASSERT_EQ(0, sluice_rchan_create(pool, SLUICE_MASTER, 4, &chan));
	taker = start(pool, a, "take_one", ON_CHAN(chan, 0));
	ASSERT_EQ(-ETIMEDOUT, sluice_future_wait(taker, 20 * MS));
	ASSERT_EQ(0, sluice_pool_remove(pool, a, 0));
	ASSERT_EQ(-EOWNERDEAD, finish(taker));
	ASSERT_EQ(0, sluice_rchan_put(chan, &(int64_t){ 9 }, 8, 0));
	ASSERT_EQ(9, ask(pool, b, "take_one", ON_CHAN(chan, 0)));

	ASSERT_EQ(0, sluice_remote_do(pool, c, "bind_and_crash", ON_CHAN(chan, SIGKILL)));
	ASSERT_EQ(4, sluice_rchan_take(chan, buffer, 8, LONG));
	ASSERT_EQ(-EOWNERDEAD, sluice_rchan_take(chan, buffer, 8, LONG));
	ASSERT_NE(NULL, strstr(sluice_rchan_reason(chan), "signal 9"));
	sluice_rchan_free(chan);
}

CASE(rchans_are_select_cases)
{
	sluice_rchan *chans[2], *rendezvous;
	struct sluice_case select[2];
	sluice_future *putters[2];
	int64_t message[2], next[2] = {};

	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, sluice_rchan_create(pool, i ? c : SLUICE_MASTER, i, &chans[i]));
		select[i] = sluice_case_rchan_take(chans[i], message, sizeof(message));
	}
	ASSERT_EQ(-EAGAIN, sluice_select(select, 2, 0));
	ASSERT_EQ(-ETIMEDOUT, sluice_select(select, 2, MS));
	for (int i = 0; i < 2; i++)
		putters[i] = start(pool, a + i, "produce", ON_CHAN(chans[i], 100));
	for (int i = 0; i < 200; i++) {
		int taken = sluice_select(select, 2, LONG);

		ASSERT_EQ(a + taken, message[0]);
		ASSERT_EQ(16, select[taken].result);
		ASSERT_EQ(next[taken]++, message[1]);
	}
	ASSERT_EQ(0, finish(putters[0]) + finish(putters[1]));

	rendezvous = chans[0];
	select[0] = sluice_case_rchan_put(rendezvous, message, 8);
	ASSERT_EQ(0, sluice_select(select, 1, LONG));
	ASSERT_EQ(-EINVAL, select[0].result);
	select[0] = sluice_case_rchan_put(chans[1], &(int64_t){ 5 }, 8);
	ASSERT_EQ(0, sluice_select(select, 1, 0));
	ASSERT_EQ(-ETIMEDOUT, sluice_select(select, 1, MS));
	putters[0] = start(pool, a, "take_one", ON_CHAN(chans[1], 0));
	ASSERT_EQ(0, sluice_select(select, 1, LONG));
	ASSERT_EQ(5, finish(putters[0]) + select[0].result);

	ASSERT_EQ(-EAGAIN, sluice_select(select, 1, 0));
	ASSERT_EQ(0, sluice_pool_signal(pool, c, SIGKILL));
	ASSERT_EQ(0, sluice_select(select, 1, LONG));
	ASSERT_EQ(-EOWNERDEAD, select[0].result);
	sluice_rchan_free(chans[0]);
	sluice_rchan_free(chans[1]);
}
