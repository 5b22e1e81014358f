// SPDX-License-Identifier: MIT
/* What a channel does while everyone lives. */
#include <pthread.h>
#include <sys/socket.h>

#include "helpers.h"

TEST(order_and_exact_capacity)
{
	for (int capacity = 1; capacity < 200; capacity++) {
		sluice_chan *chan = new_chan(capacity, sizeof(long));
		long in = 0, out = 0;

		for (int round = 0; round < 4; round++) {
			while (in - out < capacity)
				ASSERT_EQ(0, put(chan, in++, 0));
			ASSERT_EQ(-EAGAIN, put(chan, 0, 0));
			ASSERT_EQ(capacity, stat_of(chan).length);
			for (int n = round < 3 ? 1 + capacity * 2 / 3 : capacity; n; n--)
				ASSERT_EQ(out++, take(chan, 0));
		}
		ASSERT_EQ(-EAGAIN, take(chan, 0));
		sluice_chan_free(chan);
	}
}

static void put_to_each(sluice_chan **chans)
{
	for (int capacity = 0; capacity < 200; capacity++)
		for (long i = 0; i < 2 * capacity + 20; i++)
			CHECK(!put(chans[capacity], i, LONG));
}

TEST(order_between_processes)
{
	sluice_chan *chans[200];
	pid_t putter;

	for (int capacity = 0; capacity < 200; capacity++)
		chans[capacity] = new_chan(capacity, sizeof(long));
	putter = CHILD(put_to_each(chans));
	for (int capacity = 0; capacity < 200; capacity++)
		for (long i = 0; i < 2 * capacity + 20; i++)
			ASSERT_EQ(i, take(chans[capacity], LONG));
	EXPECT_TRUE(succeeds(putter));
}

#define SIDE 4
#define EACH 1000

struct crowd {
	sluice_chan *chan;
	int putters;
	char seen[SIDE * EACH];
};

static void *put_share(void *arg)
{
	struct crowd *crowd = arg;
	long first = EACH * __atomic_fetch_add(&crowd->putters, 1, __ATOMIC_RELAXED);
	char message[300];

	for (long n = first; n < first + EACH; n++) {
		fill(message, 8 + n % 292, n);
		CHECK(!sluice_chan_put(crowd->chan, message, 8 + n % 292, LONG));
	}
	return NULL;
}

static void *take_share(void *arg)
{
	long latest[SIDE] = { -1, -1, -1, -1 };
	struct crowd *crowd = arg;
	char message[300];
	ssize_t size;

	sluice_chan_for_each(size, crowd->chan, message, sizeof(message)) {
		long n = verified(message, size);

		CHECK(size == 8 + n % 292 && n > latest[n / EACH]);
		latest[n / EACH] = n;
		__atomic_fetch_add(&crowd->seen[n], 1, __ATOMIC_RELAXED);
	}
	CHECK(size == -EPIPE);
	return NULL;
}

static bool each_once(const struct crowd *crowd)
{
	return crowd->seen[0] == 1 && !memcmp(crowd->seen, crowd->seen + 1, SIDE * EACH - 1);
}

static const int capacities[] = { 0, 1, 3, 64 };

TEST(many_processes)
{
	for (int c = 0; c < ARRAY_SIZE(capacities); c++) {
		struct crowd *crowd = shared(sizeof(*crowd));
		pid_t putters[SIDE], takers[SIDE];

		crowd->chan = new_chan(capacities[c], 300);
		for (int i = 0; i < SIDE; i++) {
			putters[i] = CHILD(put_share(crowd));
			takers[i] = CHILD(take_share(crowd));
		}
		for (int i = 0; i < SIDE; i++)
			ASSERT_TRUE(succeeds(putters[i]));
		sluice_chan_close(crowd->chan, NULL);
		for (int i = 0; i < SIDE; i++)
			ASSERT_TRUE(succeeds(takers[i]));
		EXPECT_TRUE(each_once(crowd));
	}
}

TEST(many_threads_on_one_handle)
{
	for (int c = 0; c < ARRAY_SIZE(capacities); c++) {
		pthread_t putters[SIDE], takers[SIDE];
		struct crowd crowd = {};

		ASSERT_EQ(0, sluice_chan_create(NULL, capacities[c], 300,
						c % 2 ? 0 : SLUICE_CHAN_LOCAL, &crowd.chan));
		for (int i = 0; i < SIDE; i++) {
			pthread_create(&putters[i], NULL, put_share, &crowd);
			pthread_create(&takers[i], NULL, take_share, &crowd);
		}
		for (int i = 0; i < SIDE; i++)
			pthread_join(putters[i], NULL);
		sluice_chan_close(crowd.chan, NULL);
		for (int i = 0; i < SIDE; i++)
			pthread_join(takers[i], NULL);
		EXPECT_TRUE(each_once(&crowd));
		sluice_chan_free(crowd.chan);
	}
}

TEST(close_drains_and_the_first_reason_wins)
{
	sluice_chan *clean = new_chan(2, 8), *failed = new_chan(2, 8);

	put(clean, 1, 0);
	put(failed, 2, 0);
	EXPECT_EQ(0, sluice_chan_close(clean, NULL));
	EXPECT_EQ(0, sluice_chan_close(clean, "late"));
	EXPECT_EQ(0, sluice_chan_close(failed, "disk full"));
	EXPECT_EQ(0, sluice_chan_close(failed, "late"));

	EXPECT_EQ(-EPIPE, put(clean, 9, LONG));
	EXPECT_EQ(1, take(clean, 0));
	EXPECT_EQ(-EPIPE, take(clean, LONG));
	EXPECT_STREQ("", stat_of(clean).reason);
	EXPECT_EQ(-ECONNABORTED, put(failed, 9, 0));
	EXPECT_EQ(2, take(failed, 0));
	EXPECT_EQ(-ECONNABORTED, take(failed, 0));
	EXPECT_EQ(0, strcmp("disk full", stat_of(failed).reason));
}

TEST(a_long_reason_is_cut_between_characters)
{
	sluice_chan *chan = new_chan(1, 8);
	char reason[2001] = "";

	for (int i = 0; i < 1000; i++)
		strcat(reason, "\xc3\xa9");
	sluice_chan_close(chan, reason);
	EXPECT_EQ(510, strlen(stat_of(chan).reason));
}

TEST(a_put_reserved_before_the_close_is_delivered)
{
	sluice_chan *chan = new_chan(2, 8);
	struct sluice_message message;

	ASSERT_EQ(0, sluice_chan_reserve(chan, 8, &message, 0));
	sluice_chan_close(chan, NULL);
	EXPECT_EQ(-EAGAIN, take(chan, 0));
	fill(message.data, 8, 7);
	EXPECT_EQ(0, sluice_chan_commit(chan, &message));
	EXPECT_EQ(7, take(chan, 0));
	EXPECT_EQ(-EPIPE, take(chan, 0));
}

static void ignore(int signal)
{
}

/* A ring with no room, and nothing in it but zeros. */
static sluice_chan *full_chan(int capacity)
{
	sluice_chan *chan = new_chan(capacity, 8);

	while (!put(chan, 0, 0))
		;
	return chan;
}

static long after_the_zeros(sluice_chan *chan)
{
	long number;

	do
		number = take(chan, 0);
	while (!number);
	return number;
}

TEST(a_put_that_fails_is_not_delivered)
{
	signal(SIGUSR1, ignore);
	for (int capacity = 0; capacity < 3; capacity++) {
		sluice_chan *chan = full_chan(capacity);
		pid_t putter;

		EXPECT_EQ(-ETIMEDOUT, put(chan, 1, 2 * MS));

		putter = asleep(CHILD(CHECK(put(chan, 2, LONG) == -EINTR)));
		EXPECT_TRUE(EVENTUALLY(!kill(putter, SIGUSR1) && state_of(putter) == 'Z'));
		EXPECT_TRUE(succeeds(putter));

		/* Stopped, so that it is the taker who meets the offer. */
		putter = asleep(CHILD(CHECK(put(chan, 3, LONG) == -EPIPE)));
		kill(putter, SIGSTOP);
		waitpid(putter, NULL, WUNTRACED);
		sluice_chan_close(chan, NULL);
		EXPECT_EQ(-EPIPE, after_the_zeros(chan));
		kill(putter, SIGCONT);
		EXPECT_TRUE(succeeds(putter));
		EXPECT_EQ(-EPIPE, take(chan, 0));
	}
}

TEST(timeouts_are_never_early)
{
	sluice_chan *chan = new_chan(1, 8);
	int64_t start = sluice_now();

	EXPECT_EQ(-ETIMEDOUT, take(chan, 120 * MS));
	EXPECT_GE(sluice_now() - start, 120 * MS);
	EXPECT_EQ(-ETIMEDOUT, take(chan, 1));
	put(chan, 4, INT64_MAX);
	EXPECT_EQ(4, take(chan, INT64_MAX));
}

TEST(close_wakes_every_taker_at_a_rendezvous)
{
	sluice_chan *chan = new_chan(0, 8);
	pid_t first = asleep(CHILD(CHECK(take(chan, SLUICE_FOREVER) == -EPIPE)));
	pid_t second = asleep(CHILD(CHECK(take(chan, SLUICE_FOREVER) == -EPIPE)));

	sluice_chan_close(chan, NULL);
	EXPECT_TRUE(succeeds(first));
	EXPECT_TRUE(succeeds(second));
}

TEST(a_rendezvous_needs_both_sides)
{
	sluice_chan *chan = new_chan(0, 8);
	struct sluice_message message;
	pid_t peer;
	long seen;

	EXPECT_EQ(-EAGAIN, put(chan, 1, 0));
	EXPECT_EQ(-EAGAIN, take(chan, 0));
	EXPECT_EQ(-EINVAL, sluice_chan_peek(chan, &seen, 8, 0));
	EXPECT_EQ(-EINVAL, sluice_chan_reserve(chan, 8, &message, 0));

	peer = asleep(CHILD(CHECK(take(chan, LONG) == 2)));
	EXPECT_TRUE(EVENTUALLY(!put(chan, 2, 0)));
	EXPECT_TRUE(succeeds(peer));

	peer = asleep(CHILD(CHECK(!put(chan, 3, LONG))));
	EXPECT_EQ(8, sluice_chan_wait(chan, LONG));
	EXPECT_NE('Z', state_of(peer));
	EXPECT_EQ(3, take(chan, 0));
	EXPECT_TRUE(succeeds(peer));
}

TEST(peek_and_wait_leave_the_message)
{
	sluice_chan *chan = new_chan(4, 1000);
	char buffer[1000];
	pid_t putter;

	EXPECT_EQ(-EAGAIN, sluice_chan_peek(chan, buffer, sizeof(buffer), 0));
	fill(buffer, 700, 5);
	putter = CHILD(usleep(5000); CHECK(!sluice_chan_put(chan, buffer, 700, 0)));
	memset(buffer, 0, sizeof(buffer));
	EXPECT_EQ(700, sluice_chan_wait(chan, LONG));
	EXPECT_EQ(700, sluice_chan_peek(chan, buffer, sizeof(buffer), 0));
	EXPECT_EQ(5, verified(buffer, 700));
	EXPECT_EQ(-EMSGSIZE, sluice_chan_take(chan, buffer, 699, 0));
	EXPECT_EQ(700, sluice_chan_take(chan, buffer, 700, 0));
	EXPECT_EQ(-EAGAIN, sluice_chan_wait(chan, 0));
	EXPECT_TRUE(succeeds(putter));
}

TEST(an_empty_message_is_a_message)
{
	sluice_chan *chan = new_chan(2, 0);

	EXPECT_EQ(0, sluice_chan_put(chan, NULL, 0, 0));
	EXPECT_EQ(-EMSGSIZE, sluice_chan_put(chan, "x", 1, LONG));
	EXPECT_EQ(0, sluice_chan_take(chan, NULL, 0, 0));
	EXPECT_EQ(-EAGAIN, sluice_chan_take(chan, NULL, 0, 0));
}

TEST(batches)
{
	sluice_chan *chan = new_chan(3, 8);
	struct iovec in[] = { { "a", 1 }, { "", 0 }, { "ccc", 3 }, { "d", 1 } };
	char text[4][8] = {};
	struct iovec out[] = { { text[0], 8 }, { text[1], 8 }, { text[2], 8 }, { text[3], 8 } };

	EXPECT_EQ(3, sluice_chan_put_many(chan, in, 4, LONG));
	EXPECT_EQ(-EAGAIN, sluice_chan_put_many(chan, in + 3, 1, 0));
	EXPECT_EQ(3, sluice_chan_take_many(chan, out, 4, LONG));
	EXPECT_EQ(0, out[1].iov_len);
	EXPECT_EQ(3, out[2].iov_len);
	EXPECT_STREQ("ccc", text[2]);
	EXPECT_EQ(-ETIMEDOUT, sluice_chan_take_many(chan, out, 4, MS));
}

TEST(zero_copy)
{
	sluice_chan *chan = new_chan(3, 4096);
	struct sluice_message first, second, third, read;

	ASSERT_EQ(0, sluice_chan_reserve(chan, 4096, &first, 0));
	ASSERT_EQ(0, sluice_chan_reserve(chan, 8, &second, 0));
	ASSERT_EQ(0, sluice_chan_reserve(chan, 8, &third, 0));
	fill(third.data, 8, 3);
	EXPECT_EQ(0, sluice_chan_commit(chan, &third));
	EXPECT_EQ(-EINVAL, sluice_chan_commit(chan, &third));
	EXPECT_EQ(-EAGAIN, take(chan, 0));
	second.size = 9;
	EXPECT_EQ(-EMSGSIZE, sluice_chan_commit(chan, &second));
	EXPECT_EQ(0, sluice_chan_abandon(chan, &second));
	fill(first.data, first.size = 16, 1);
	EXPECT_EQ(0, sluice_chan_commit(chan, &first));

	ASSERT_EQ(0, sluice_chan_acquire(chan, &read, 0));
	EXPECT_EQ(16, read.size);
	EXPECT_EQ(1, verified(read.data, read.size));
	EXPECT_EQ(3, take(chan, 0));
	EXPECT_EQ(0, sluice_chan_release(chan, &read));
	EXPECT_EQ(-EAGAIN, take(chan, 0));
}

TEST(an_abandoned_slot_is_room_again)
{
	sluice_chan *chan = new_chan(1, 8);
	struct sluice_message message;

	ASSERT_EQ(0, sluice_chan_reserve(chan, 8, &message, 0));
	sluice_chan_abandon(chan, &message);
	EXPECT_EQ(0, put(chan, 1, 0));
	EXPECT_EQ(1, take(chan, 0));
}

TEST(a_stream_may_be_taken_in_parts)
{
	sluice_chan *chan;
	char text[8] = "";

	ASSERT_EQ(0, sluice_chan_create(NULL, 2, 8, SLUICE_CHAN_STREAM, &chan));
	EXPECT_EQ(0, sluice_chan_put(chan, "", 0, 0));
	EXPECT_EQ(0, sluice_chan_put(chan, "hello", 5, 0));
	EXPECT_EQ(2, sluice_chan_take(chan, text, 2, 0));
	EXPECT_EQ(3, sluice_chan_take(chan, text + 2, 5, 0));
	EXPECT_STREQ("hello", text);
}

TEST(the_largest_message)
{
	sluice_chan *chan = new_chan(64, SLUICE_MAX_MESSAGE);
	char *buffer = malloc(SLUICE_MAX_MESSAGE);
	pid_t putter = CHILD(fill(buffer, SLUICE_MAX_MESSAGE, 6);
			     CHECK(!sluice_chan_put(chan, buffer, SLUICE_MAX_MESSAGE, 0)));

	ASSERT_EQ(SLUICE_MAX_MESSAGE,
		  sluice_chan_take(chan, buffer, SLUICE_MAX_MESSAGE, SLUICE_FOREVER));
	EXPECT_EQ(6, verified(buffer, SLUICE_MAX_MESSAGE));
	EXPECT_TRUE(succeeds(putter));
	free(buffer);
}

TEST(limits)
{
	sluice_chan *chan;

	EXPECT_EQ(-EINVAL, sluice_chan_create(NULL, 1, SLUICE_MAX_MESSAGE + 1, 0, &chan));
	EXPECT_EQ(-EINVAL, sluice_chan_create(NULL, SLUICE_MAX_CAPACITY + 1, 1, 0, &chan));
	EXPECT_EQ(-EINVAL, sluice_chan_create(NULL, 1ULL << 32, 1, 0, &chan));
	EXPECT_EQ(-EFBIG, sluice_chan_create(NULL, 1 << 20, SLUICE_MAX_MESSAGE, 0, &chan));
	EXPECT_EQ(-EINVAL, sluice_chan_create(NULL, 0, 8, SLUICE_CHAN_STREAM, &chan));
	EXPECT_EQ(-EINVAL, sluice_chan_create(NULL, 1, 8, 0x4000, &chan));
}

TEST(passing_over_a_socket)
{
	sluice_chan *chan;
	int ends[2];
	pid_t peer;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	/* A channel keeps the back end that made it. */
	peer = CHILD(setenv("SLUICE_BACKEND", "portable", 1);
		     CHECK(!sluice_chan_receive(ends[1], &chan));
		     CHECK(stat_of(chan).capacity == 0 && take(chan, LONG) == 11));
	chan = new_chan(0, 8);
	EXPECT_EQ(0, sluice_chan_send(chan, ends[0]));
	EXPECT_EQ(0, put(chan, 11, LONG));
	EXPECT_TRUE(succeeds(peer));

	EXPECT_EQ(1, write(ends[0], "x", 1));
	EXPECT_EQ(-EBADMSG, sluice_chan_receive(ends[1], &chan));
	close(ends[0]);
	EXPECT_EQ(-EPIPE, sluice_chan_receive(ends[1], &chan));
}

TEST_HARNESS_MAIN
