// SPDX-License-Identifier: MIT
/* Usage: ours CASE THREADS [local]; prints nanoseconds an operation. peer.go is its twin. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sluice.h>

#define BATCH 1000
#define YIELDERS 16
#define BRANCHES 10
#define CONNECTIONS 64
#define MESSAGE_SIZE 64

#define check(condition) ((condition) ? (void)0 : errx(1, "line %d: wrong result", __LINE__))

static long count;
static unsigned int chan_flags;

static long join(sluice_co *co)
{
	void *result;

	check(!sluice_co_fetch(co, &result, SLUICE_FOREVER));
	sluice_co_free(co);
	return (long)result;
}

static void *add_one(void *number)
{
	return (void *)((long)number + 1);
}

static void *spawn(void *arg)
{
	long at_once = (long)arg;
	sluice_co *children[BATCH];

	for (long done = 0; done < count; done += at_once) {
		for (long i = 0; i < at_once; i++)
			check(!sluice_co_spawn(add_one, (void *)(done + i), &children[i]));
		for (long i = 0; i < at_once; i++)
			check(join(children[i]) == done + i + 1);
	}
	return NULL;
}

static void *keep_yielding(void *unused)
{
	for (long i = count / YIELDERS; i; i--)
		sluice_co_yield();
	return NULL;
}

static void *yield(void *unused)
{
	sluice_co *yielders[YIELDERS];

	for (int i = 0; i < YIELDERS; i++)
		check(!sluice_co_spawn(keep_yielding, NULL, &yielders[i]));
	for (int i = 0; i < YIELDERS; i++)
		join(yielders[i]);
	return NULL;
}

static void *answer(void *arg)
{
	sluice_chan **pair = arg;
	long number;

	while (sluice_chan_take(pair[0], &number, sizeof(number), SLUICE_FOREVER) > 0) {
		number++;
		check(!sluice_chan_put(pair[1], &number, sizeof(number), SLUICE_FOREVER));
	}
	return NULL;
}

static void *round_trip(void *capacity)
{
	sluice_chan *pair[2];
	sluice_co *peer;

	for (int i = 0; i < 2; i++)
		check(!sluice_chan_create(NULL, (long)capacity, sizeof(long), chan_flags,
					  &pair[i]));
	check(!sluice_co_spawn(answer, pair, &peer));
	for (long i = 0, reply; i < count; i++) {
		check(!sluice_chan_put(pair[0], &i, sizeof(i), SLUICE_FOREVER));
		check(sluice_chan_take(pair[1], &reply, sizeof(reply), SLUICE_FOREVER) > 0);
		check(reply == i + 1);
	}
	sluice_chan_close(pair[0], NULL);
	join(peer);
	sluice_chan_free(pair[0]);
	sluice_chan_free(pair[1]);
	return NULL;
}

struct range {
	long first;
	long count;
};

static void *sum(void *arg)
{
	const struct range *range = arg;
	long total = 0, share = range->count / BRANCHES;
	sluice_co *children[BRANCHES];
	struct range parts[BRANCHES];

	if (range->count == 1)
		return (void *)range->first;
	for (int i = 0; i < BRANCHES; i++) {
		parts[i] = (struct range){ range->first + i * share, share };
		check(!sluice_co_spawn(sum, &parts[i], &children[i]));
	}
	for (int i = 0; i < BRANCHES; i++)
		total += join(children[i]);
	return (void *)total;
}

static void *tree(void *unused)
{
	check((long)sum(&(struct range){ 0, count }) == count * (count - 1) / 2);
	return NULL;
}

/* As Go does for every connection. */
static int without_delay(int fd)
{
	check(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	return fd;
}

static void *serve(void *arg)
{
	int peer = without_delay((long)arg);
	char buffer[4096];
	ssize_t size;

	while ((size = sluice_co_read(peer, buffer, sizeof(buffer), SLUICE_FOREVER)) > 0)
		check(sluice_co_write(peer, buffer, size, SLUICE_FOREVER) == size);
	close(peer);
	return NULL;
}

static void *converse(void *address)
{
	int server = without_delay(socket(AF_INET, SOCK_STREAM, 0));
	char sent[MESSAGE_SIZE] = {}, got[MESSAGE_SIZE];

	check(!sluice_co_connect(server, address, sizeof(struct sockaddr_in), SLUICE_FOREVER));
	for (long i = 0; i < count / CONNECTIONS; i++) {
		sent[0] = i;
		check(sluice_co_write(server, sent, sizeof(sent), SLUICE_FOREVER) == sizeof(sent));
		for (ssize_t have = 0, size; have < MESSAGE_SIZE; have += size) {
			size = sluice_co_read(server, got + have, sizeof(got) - have,
					      SLUICE_FOREVER);
			check(size > 0);
		}
		check(!memcmp(sent, got, sizeof(sent)));
	}
	close(server);
	return NULL;
}

static void *echo(void *unused)
{
	static struct sockaddr_in address = { .sin_family = AF_INET };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	sluice_co *clients[CONNECTIONS];

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	check(!bind(listener, &address, size) && !listen(listener, SOMAXCONN));
	check(!getsockname(listener, &address, &size));
	for (int i = 0; i < CONNECTIONS; i++)
		check(!sluice_co_spawn(converse, &address, &clients[i]));
	for (int i = 0; i < CONNECTIONS; i++) {
		long peer = sluice_co_accept(listener, NULL, NULL, SLUICE_FOREVER);

		check(peer >= 0 && !sluice_co_spawn(serve, (void *)peer, NULL));
	}
	for (int i = 0; i < CONNECTIONS; i++)
		join(clients[i]);
	close(listener);
	return NULL;
}

static const struct job {
	const char *name;
	long count;
	sluice_co_fn *run;
	long arg;
} cases[] = {
	{ "spawn", 500000, spawn, 1 },
	{ "batch", 500000, spawn, BATCH },
	{ "yield", 2000000, yield, 0 },
	{ "buffered", 500000, round_trip, 1 },
	{ "rendezvous", 500000, round_trip, 0 },
	{ "tree", 1000000, tree, 0 },
	{ "echo", 32000, echo, 0 },
};

/* As in Go, the clock runs in the first task: neither the runtime's start nor its end counts. */
static void *timed(void *arg)
{
	const struct job *job = arg;
	int64_t start = sluice_now();

	count = job->count;
	job->run((void *)job->arg);
	printf("%.1f\n", (double)(sluice_now() - start) / count);
	return NULL;
}

int main(int argc, char **argv)
{
	chan_flags = argc > 3 ? SLUICE_CHAN_LOCAL : 0;
	for (size_t i = 0; argc > 2 && i < sizeof(cases) / sizeof(*cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			return sluice_co_run(atoi(argv[2]), timed, (void *)&cases[i]) != 0;
	errx(2, "usage: ours CASE THREADS [local]");
}
