// SPDX-License-Identifier: MIT
/* service FAULT ARGUMENT: programs with a planted stall, whose cause is known. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#define FRAME __attribute__((noipa))
#define HANDLERS 4
#define MS 1000
#define RANKS 3

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t requests, replies;
static bool logs;

static FRAME void wait_for_request(void)
{
	sem_wait(&requests);
}

static FRAME void look_up(void)
{
	pthread_mutex_lock(&cache_lock);
	pthread_mutex_unlock(&cache_lock);
}

static FRAME void write_log(void)
{
	pthread_mutex_lock(&log_lock);
	usleep(12 * MS);
	pthread_mutex_unlock(&log_lock);
}

static void *handle(void *unused)
{
	prctl(PR_SET_NAME, "handler");
	for (;;) {
		wait_for_request();
		look_up();
		if (logs)
			write_log();
		sem_post(&replies);
	}
	return NULL;
}

static void start_handlers(void)
{
	pthread_t thread;

	sem_init(&requests, 0, 0);
	sem_init(&replies, 0, 0);
	for (int i = 0; i < HANDLERS; i++)
		pthread_create(&thread, NULL, handle, NULL);
}

static void repeat(int (*call)(sem_t *semaphore), sem_t *semaphore, int times)
{
	while (times--)
		call(semaphore);
}

static void serve(int count, int pause)
{
	while (count--) {
		usleep(pause);
		sem_post(&requests);
		sem_wait(&replies);
	}
}

static FRAME void reload_config(void)
{
	pthread_mutex_lock(&cache_lock);
	repeat(sem_post, &requests, HANDLERS);
	usleep(150 * MS);
	pthread_mutex_unlock(&cache_lock);
	repeat(sem_wait, &replies, HANDLERS);
}

/* The lull is longer than the stall, and is none. */
static void rare(const char *count)
{
	start_handlers();
	serve(atoi(count), 2 * MS);
	serve(1, 300 * MS);
	reload_config();
	serve(atoi(count), 2 * MS);
}

static void convoy(const char *count)
{
	logs = true;
	start_handlers();
	repeat(sem_post, &requests, atoi(count));
	repeat(sem_wait, &replies, atoi(count));
	reload_config();
}

/* A stall for each line of input. */
static void on_demand(const char *unused)
{
	start_handlers();
	for (int byte; (byte = getchar()) != EOF;)
		if (byte == '\n')
			reload_config();
}

/* For the benchmark: each handler idles for 20 ms between requests, and each second some stall. */
static void steady(const char *unused)
{
	start_handlers();
	getchar();
	for (;;) {
		serve(170, 5 * MS);
		reload_config();
		dprintf(STDOUT_FILENO, "stalled\n");
	}
}

static void deadlock(const char *unused)
{
	pthread_mutex_lock(&cache_lock);
	look_up();
}

static FRAME void write_journal(int fd)
{
	static char block[4096] __attribute__((aligned(4096)));

	if (write(fd, block, sizeof(block)) < 0)
		err(1, "write");
}

static void disk(const char *path)
{
	int fd = open(path, O_WRONLY | O_DIRECT);

	for (int i = 0; i < 8; i++)
		write_journal(fd);
}

static void check(int error)
{
	if (error < 0)
		errx(1, "%s", sluice_strerror(error));
}

static FRAME void take_job(sluice_chan *chan)
{
	char byte;

	check(sluice_chan_take(chan, &byte, 1, SLUICE_FOREVER));
}

/* Waiters wake by themselves at each tick. To have a waker, they must be asleep again. */
static void sleep_past_ticks(int count)
{
	const int tick = 40 * MS;

	usleep(count * tick + tick / 4 - sluice_now() / 1000 % tick);
}

static FRAME void put_job(sluice_chan *chan)
{
	sleep_past_ticks(5);
	check(sluice_chan_put(chan, "x", 1, SLUICE_FOREVER));
}

static void channel(const char *name)
{
	sluice_chan *chan;

	check(sluice_chan_open(name, 0, &chan));
	if (!fork()) {
		prctl(PR_SET_NAME, "putter");
		put_job(chan);
		_exit(0);
	}
	take_job(chan);
	wait(NULL);
}

static int nap(struct sluice_call *call)
{
	return usleep(200 * MS);
}

static void future(const char *unused)
{
	static const struct sluice_function functions[] = { { "nap", nap }, {} };
	sluice_pool *pool;

	check(sluice_pool_create(functions, SLUICE_POOL_LOCAL, &pool));
	check(sluice_pool_add(pool, 1));
	check(sluice_remotecall_fetch(pool, SLUICE_ANY, "nap", NULL, NULL, 0, SLUICE_FOREVER));
	sluice_pool_destroy(pool, SLUICE_FOREVER);
}

static FRAME void average(sluice_group *group)
{
	double value = 1;

	check(sluice_allreduce(group, &value, &value, 1, SLUICE_F64, SLUICE_SUM, SLUICE_FOREVER));
}

static void late_rank(const char *late)
{
	unsigned int rank = 0;
	sluice_group *group;
	char name[32];

	snprintf(name, sizeof(name), "late-rank-%d", getpid());
	while (rank < RANKS - 1 && !fork())
		rank++;
	check(sluice_group_join(name, RANKS, rank, SLUICE_FOREVER, &group));
	average(group);
	/* Several times, as it wakes nobody if it comes while the others look for dead ranks. */
	for (int i = 0; i < 4; i++) {
		if (rank == atoi(late))
			sleep_past_ticks(4);
		average(group);
	}
	sluice_group_free(group);
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} faults[] = {
		{ "rare", rare },	{ "convoy", convoy },	    { "on-demand", on_demand },
		{ "steady", steady },	{ "deadlock", deadlock },   { "disk", disk },
		{ "channel", channel }, { "late-rank", late_rank }, { "future", future },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(faults) / sizeof(*faults); i++) {
		if (!strcmp(argv[1], faults[i].name)) {
			faults[i].run(argv[2]);
			return 0;
		}
	}
	errx(2, "usage: service FAULT ARGUMENT");
}
