// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "helpers.h"

#define LARGEST 9000

static size_t size_of(long number)
{
	return number % 8 ? 8 + number % 150 : LARGEST;
}

/* The reply to a number is the next one. */
static void answer(sluice_chan *chan, struct sluice_message *request)
{
	long number = verified(request->data, request->size) + 1;
	char reply[LARGEST];

	fill(reply, size_of(number), number);
	CHECK(!sluice_chan_reply(chan, request, reply, size_of(number)));
}

static void *serve(void *chan)
{
	struct sluice_message request;
	int error;

	while (!(error = sluice_chan_acquire(chan, &request, SLUICE_FOREVER)))
		answer(chan, &request);
	CHECK(error == -EPIPE);
	return NULL;
}

static long call(sluice_chan *chan, long number, int64_t timeout)
{
	char request[LARGEST], reply[LARGEST];
	ssize_t size;

	fill(request, size_of(number), number);
	size = sluice_chan_call(chan, request, size_of(number), reply, sizeof(reply), timeout);
	return size < 0 ? size : verified(reply, size);
}

static void call_often(sluice_chan *chan, long first, long count)
{
	for (long number = first; number < first + count; number++)
		CHECK(call(chan, number, LONG) == number + 1);
}

static uint64_t started(sluice_chan *chan, long number)
{
	uint64_t token;

	CHECK(!sluice_chan_call_start(chan, &number, sizeof(number), 0, &token));
	return token;
}

static struct sluice_message request_of(sluice_chan *chan)
{
	struct sluice_message request;

	CHECK(!sluice_chan_acquire(chan, &request, LONG));
	return request;
}

TEST(each_client_gets_its_own_reply)
{
	sluice_chan *chan = new_chan(3, LARGEST);
	pid_t servers[2], clients[6];

	for (int i = 0; i < 2; i++)
		servers[i] = CHILD(serve(chan));
	for (int i = 0; i < 6; i++)
		clients[i] = CHILD(call_often(chan, i * 1000, 300));
	for (int i = 0; i < 6; i++)
		EXPECT_TRUE(succeeds(clients[i]));
	sluice_chan_close(chan, NULL);
	for (int i = 0; i < 2; i++)
		EXPECT_TRUE(succeeds(servers[i]));
	EXPECT_EQ(-EPIPE, call(chan, 1, LONG));
	EXPECT_EQ(0, buffers_in_use(chan));
}

TEST(between_threads_on_a_local_channel)
{
	sluice_chan *chan;
	pthread_t server;

	ASSERT_EQ(0, sluice_chan_create(NULL, 1, LARGEST, SLUICE_CHAN_LOCAL, &chan));
	pthread_create(&server, NULL, serve, chan);
	call_often(chan, 0, 300);
	sluice_chan_close(chan, NULL);
	pthread_join(server, NULL);
	EXPECT_EQ(300, counters_of(chan).taken);
	sluice_chan_free(chan);
}

TEST(a_late_reply_reaches_no_later_call)
{
	sluice_chan *chan = new_chan(4, LARGEST);
	struct sluice_message late[2], timely;
	char reply[LARGEST];
	uint64_t token;

	EXPECT_EQ(-ETIMEDOUT, call(chan, 7, MS));
	slay(asleep(CHILD(call(chan, 1, LONG))));
	late[0] = request_of(chan);
	late[1] = request_of(chan);
	stat_of(chan);
	token = started(chan, 20);
	answer(chan, &late[0]);
	answer(chan, &late[1]);
	EXPECT_EQ(-EAGAIN, sluice_chan_call_wait(chan, token, reply, sizeof(reply), 0));
	timely = request_of(chan);
	answer(chan, &timely);
	EXPECT_EQ(-EMSGSIZE, sluice_chan_call_wait(chan, token, reply, 1, 0));
	EXPECT_EQ(size_of(21), sluice_chan_call_wait(chan, token, reply, sizeof(reply), 0));
	EXPECT_EQ(21, verified(reply, size_of(21)));
	EXPECT_EQ(-EINVAL, sluice_chan_call_wait(chan, token, reply, sizeof(reply), 0));
	EXPECT_EQ(0, buffers_in_use(chan));
	EXPECT_EQ(1, sluice_calls_used(&chan->link.ring));
}

TEST(a_request_that_gets_no_reply_fails)
{
	sluice_chan *chan = new_chan(4, LARGEST);
	uint64_t tokens[] = { started(chan, 1), started(chan, 2), started(chan, 3),
			      started(chan, 4) };
	struct sluice_message request;
	struct sluice_case cases[2];

	EXPECT_EQ(1, take(chan, 0));
	request = request_of(chan);
	sluice_chan_release(chan, &request);
	for (int i = 0; i < 5; i++) {
		request = request_of(chan);
		sluice_chan_requeue(chan, &request);
	}
	EXPECT_EQ(-ENOMSG, sluice_chan_call_wait(chan, tokens[0], NULL, 0, 0));
	EXPECT_EQ(-ENOMSG, sluice_chan_call_wait(chan, tokens[1], NULL, 0, 0));
	cases[0] = sluice_case_reply(chan, tokens[3], NULL, 0);
	cases[1] = sluice_case_reply(chan, tokens[2], NULL, 0);
	EXPECT_EQ(1, sluice_select(cases, 2, LONG));
	EXPECT_EQ(-EREMOTEIO, cases[1].result);
	slay(asleep(CHILD(sluice_chan_bind(chan); sleep_for_ever())));
	EXPECT_EQ(-EOWNERDEAD, sluice_chan_call_wait(chan, tokens[3], NULL, 0, LONG));
}

static void *call_for_ever(void *chan)
{
	call(chan, 1, SLUICE_FOREVER);
	return NULL;
}

TEST(a_cancelled_client_leaves_no_call)
{
	struct sluice_participant self = { sizeof(self) };
	sluice_chan *chan;
	pthread_t client;

	if (SANITIZED && !UNDER_TSAN)
		SKIP(return, "AddressSanitizer leaves a cancelled thread's stack poisoned");
	chan = new_chan(4, LARGEST);
	pthread_create(&client, NULL, call_for_ever, chan);
	EXPECT_EQ(size_of(1), sluice_chan_wait(chan, LONG));
	pthread_cancel(client);
	pthread_join(client, NULL);
	EXPECT_EQ(1, sluice_chan_participants(chan, &self, 1));
	EXPECT_EQ(0, self.flags);
}

static void keep_calling(sluice_chan *chan, long *calls)
{
	for (long number = getpid() * 1000L;; number++) {
		long reply = call(chan, number, LONG);

		if (reply == -EPIPE)
			break;
		CHECK(reply == number + 1);
		__atomic_fetch_add(calls, 1, __ATOMIC_RELAXED);
	}
}

static pid_t start(int index, sluice_chan *chan, long *calls)
{
	return WORKER(index < 2 ? (void)serve(chan) : keep_calling(chan, calls));
}

TEST(random_kills_of_servers_and_clients)
{
	struct sluice_chan_options options = { sizeof(options), 2, LARGEST,
					       .max_returns = SLUICE_NEVER_ASIDE };
	long *calls = shared(sizeof(long));
	unsigned int seed = 1;
	sluice_chan *chan;
	pid_t workers[6];

	ASSERT_EQ(0, sluice_chan_create_with(NULL, &options, &chan));
	for (int i = 0; i < 6; i++)
		workers[i] = start(i, chan, calls);
	/* The last client lives throughout, and so must get every reply. */
	for (int kills = repeats(1000); kills--;) {
		int victim = kill_one(workers, 5, 300, &seed);

		workers[victim] = start(victim, chan, calls);
	}
	sluice_chan_close(chan, NULL);
	for (int i = 0; i < 6; i++)
		EXPECT_TRUE(succeeds(workers[i]));
	EXPECT_GT(*calls, 0);
	EXPECT_EQ(0, buffers_in_use(chan));
	sluice_chan_free(chan);
}

TEST_HARNESS_MAIN
