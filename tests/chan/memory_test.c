// SPDX-License-Identifier: MIT
/* What a channel costs, and channels with no bound. */
#include <pthread.h>
#include <sys/resource.h>

#include "helpers.h"

#define MIB (1 << 20)

TEST(memory_follows_what_is_in_flight)
{
	sluice_chan *chan = new_chan(1024, MIB);
	static char message[MIB];

	for (int i = 0; i < 1100 / slowness; i++) {
		size_t size = i % 2 ? MIB : 4000;

		ASSERT_EQ(0, sluice_chan_put(chan, message, size, 0));
		ASSERT_EQ(size, sluice_chan_take(chan, message, MIB, 0));
	}
	EXPECT_LE(counters_of(chan).memory, 2 * MIB + 8 * MIB);
}

TEST(memory_is_given_back_with_no_call)
{
	static const size_t sizes[] = { MIB, 1500 };
	static char message[MIB];
	sluice_chan *chans[2];

	for (int i = 0; i < 2; i++) {
		size_t count = 32 * MIB / sizes[i];

		chans[i] = new_chan(1 << 15, MIB);
		for (size_t number = 0; number <= count; number++)
			ASSERT_EQ(0, put_sized(chans[i], number, sizes[i], 0));
		EXPECT_GE(counters_of(chans[i]).memory, 32 * MIB);
		EXPECT_EQ((count + 1) * sizes[i], counters_of(chans[i]).bytes);
		while (count--)
			ASSERT_EQ(sizes[i], sluice_chan_take(chans[i], message, MIB, 0));
	}
	for (int i = 0; i < 2; i++) {
		EXPECT_TRUE(EVENTUALLY(!usleep(20000) && counters_of(chans[i]).memory <= 8 * MIB));
		EXPECT_EQ(32 * MIB / sizes[i], take_any(chans[i], 0));
	}
}

TEST(the_ring_is_not_dumped)
{
	sluice_chan *chan = new_chan(64, MIB);
	FILE *maps = fopen("/proc/self/smaps", "r");
	char line[512];
	bool inside = false;
	int seen = 0;

	put(chan, 1, 0);
	while (fgets(line, sizeof(line), maps)) {
		if (strstr(line, "sluice-chan") && strstr(line, " rw-s "))
			inside = true;
		if (inside && !strncmp(line, "VmFlags:", 8)) {
			EXPECT_NE(NULL, strstr(line, " dd"));
			inside = false;
			seen++;
		}
	}
	fclose(maps);
	EXPECT_EQ(1, seen);
}

TEST(a_modest_limit_on_file_size_is_enough)
{
	const struct rlimit limit = { 64 * MIB, 64 * MIB };
	sluice_chan *chan;

	EXPECT_TRUE(
		succeeds(CHILD(setrlimit(RLIMIT_FSIZE, &limit); chan = new_chan(16, 65536);
			       CHECK(!put_sized(chan, 1, 65536, 0) && take_any(chan, 0) == 1))));
}

static void queue_under_a_limit(int resource)
{
	const struct rlimit limit = { 2000 * MIB, 2000 * MIB };
	sluice_chan *chan;

	CHECK(!setrlimit(resource, &limit));
	chan = new_chan(SLUICE_UNBOUNDED, SLUICE_MAX_HUGE_MESSAGE);
	for (long number = 0; number < 50000; number++)
		CHECK(!put_sized(chan, number, number ? 8 : MIB, 0));
	CHECK(take_any(chan, 0) == 0);
	CHECK(sluice_chan_put(chan, shared(200 * MIB), 200 * MIB, LONG) == -EFBIG);
}

TEST(with_no_bound_the_usual_limits_are_enough)
{
	EXPECT_TRUE(succeeds(CHILD(queue_under_a_limit(RLIMIT_FSIZE))));
	if (SANITIZED)
		SKIP(return, "a sanitizer needs more address space than that");
	EXPECT_TRUE(succeeds(CHILD(queue_under_a_limit(RLIMIT_AS))));
}

/* It stands for many putters that are all in the middle of their copies. */
static void hoard(sluice_chan *chan)
{
	struct sluice_claim claim = { .size = 5000 };

	CHECK(!sluice_chan_join(chan));
	while (!sluice_ring_get_buffer(&chan->link.ring, &claim))
		;
	sleep_for_ever();
}

TEST(a_putter_waits_for_a_buffer)
{
	struct sluice_chan_options options = { sizeof(options), 1, 5000, .max_held = 1 };
	sluice_chan *chan;
	pid_t hoarder, putter;

	ASSERT_EQ(0, sluice_chan_create_with(NULL, &options, &chan));
	hoarder = asleep(CHILD(hoard(chan)));
	EXPECT_EQ(-EAGAIN, put_sized(chan, 1, 5000, 0));
	putter = asleep(CHILD(CHECK(!put_sized(chan, 2, 5000, LONG))));
	slay(hoarder);
	EXPECT_TRUE(succeeds(putter));
	EXPECT_EQ(2, take_any(chan, 0));
	sluice_chan_free(chan);
}

TEST(with_no_bound_a_put_never_waits)
{
	sluice_chan *chan = new_chan(SLUICE_UNBOUNDED, SLUICE_MAX_HUGE_MESSAGE);
	long next = 0, number = 0;

	for (int round = 0; round < 6; round++) {
		for (long end = number + (100000 >> round * 2); number < end; number++)
			ASSERT_EQ(0, put_sized(chan, number, number % 100 ? 8 : 300, 0));
		EXPECT_EQ(number - next, stat_of(chan).length);
		while (next < number - round % 2 * 10)
			ASSERT_EQ(next++, take_any(chan, 0));
	}
	sluice_chan_close(chan, NULL);
	while (next < number)
		ASSERT_EQ(next++, take_any(chan, 0));
	EXPECT_EQ(-EPIPE, take(chan, 0));
	EXPECT_EQ(SLUICE_UNBOUNDED, stat_of(chan).capacity);
}

TEST(with_no_bound_a_trickle_stays_small)
{
	sluice_chan *chan = new_chan(SLUICE_UNBOUNDED, SLUICE_MAX_HUGE_MESSAGE);

	for (long i = 0; i < 200000; i++)
		ASSERT_TRUE(!put(chan, i, 0) && take(chan, 0) == i);
	EXPECT_LE(counters_of(chan).memory, MIB);
}

#define EACH 150000

static void put_in_bursts(sluice_chan *chan, int putter)
{
	for (long n = 0; n < EACH; n++) {
		CHECK(!put(chan, n * 3 + putter, 0));
		if (n % 2500 == 0)
			usleep(300);
	}
}

TEST(with_no_bound_each_putters_order_is_kept)
{
	sluice_chan *chan = new_chan(SLUICE_UNBOUNDED, 8);
	long next[3] = {}, number;
	pid_t putters[3];

	for (int i = 0; i < 3; i++)
		putters[i] = CHILD(put_in_bursts(chan, i));
	for (long left = 3 * EACH; left; left--) {
		number = take(chan, LONG);
		ASSERT_GE(number, 0);
		ASSERT_EQ(next[number % 3]++, number / 3);
	}
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(succeeds(putters[i]));
}

TEST(a_message_may_be_over_the_usual_limit)
{
	size_t size = soak() > 1 ? SLUICE_MAX_HUGE_MESSAGE : SLUICE_MAX_MESSAGE + 1;
	struct sluice_chan_options options = { sizeof(options), 1, SLUICE_MAX_HUGE_MESSAGE };
	struct iovec parts[] = { { "head", 4 }, { calloc(size - 5, 1), size - 5 }, { "!", 1 } };
	struct sluice_message message;
	sluice_chan *chan;

	ASSERT_EQ(0, sluice_chan_create_with(NULL, &options, &chan));
	EXPECT_TRUE(succeeds(CHILD(CHECK(!sluice_chan_putv(chan, parts, 3, 0)))));
	ASSERT_EQ(0, sluice_chan_acquire(chan, &message, 0));
	EXPECT_EQ(size, message.size);
	EXPECT_EQ(0, memcmp(message.data, "head", 5));
	EXPECT_EQ('!', ((char *)message.data)[size - 1]);
	sluice_chan_free(chan);
	free(parts[1].iov_base);
}

TEST_HARNESS_MAIN
