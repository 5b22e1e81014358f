// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#include "common/command.h"
#include "traffic.h"

/* One run, in memory that its processes share. Messages are numbered from 1 to @count. */
struct trial {
	const struct transport *transport;
	const struct traffic *traffic;
	void *out, *back;
	uint64_t count;
	pthread_barrier_t barrier;
	int64_t start, end;
	uint64_t sum;
};

/* Returns the sum of the numbers that have arrived. */
static uint64_t exchange(const struct trial trial, bool putter, unsigned int index)
{
	const struct transport transport = *trial.transport;
	const struct traffic traffic = *trial.traffic;
	unsigned int step = putter ? traffic.putters : traffic.takers;
	uint64_t *message = must(aligned_alloc(64, (traffic.size + 63) & ~63)), sum = 0;

	memset(message, 1, traffic.size);
	for (uint64_t number = 1 + index; number <= trial.count; number += step) {
		if (putter) {
			*message = number;
			transport.put(trial.out, message, traffic.size);
		}
		if (!putter || traffic.round_trip)
			transport.take(putter ? trial.back : trial.out, message, traffic.size);
		if (!putter && traffic.round_trip)
			transport.put(trial.back, message, traffic.size);
		if (putter == traffic.round_trip)
			sum += *message;
	}
	free(message);
	return sum;
}

/* The clock runs from the first process's start to the last one's end. */
static void take_part(struct trial *trial, bool putter, unsigned int index)
{
	int64_t unset = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (trial->transport->join) {
		trial->transport->join(trial->out, putter);
		if (trial->back)
			trial->transport->join(trial->back, !putter);
	}
	pthread_barrier_wait(&trial->barrier);
	__atomic_compare_exchange_n(&trial->start, &unset, sluice_now(), false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	__atomic_add_fetch(&trial->sum, exchange(*trial, putter, index), __ATOMIC_RELAXED);
	__atomic_store_n(&trial->end, sluice_now(), __ATOMIC_RELAXED);
	pthread_barrier_wait(&trial->barrier);
	_exit(0);
}

static void run_processes(struct trial *trial)
{
	unsigned int putters = trial->traffic->putters, all = putters + trial->traffic->takers;
	pthread_barrierattr_t between_processes;
	int status;

	pthread_barrierattr_init(&between_processes);
	pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&trial->barrier, &between_processes, all);
	for (unsigned int i = 0; i < all; i++) {
		pid_t pid = fork();

		if (pid < 0)
			die_errno(EXIT_FAILURE, errno, "cannot start a process");
		if (!pid)
			take_part(trial, i < putters, i < putters ? i : i - putters);
	}
	while (all--)
		if (wait(&status) < 0 || status)
			die(EXIT_FAILURE, "a process of the benchmark failed");
}

static double time_messages(const struct transport *transport, const struct traffic *traffic,
			    uint64_t count)
{
	struct trial *trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	double seconds;

	must(trial == MAP_FAILED ? NULL : trial);
	*trial = (struct trial){ .transport = transport, .traffic = traffic, .count = count };
	trial->out = transport->create(traffic);
	trial->back = traffic->round_trip ? transport->create(traffic) : NULL;
	run_processes(trial);
	if (trial->sum != (uint64_t)((__uint128_t)count * (count + 1) / 2))
		die(EXIT_FAILURE, "%s lost or repeated a message", transport->name);

	seconds = (trial->end - trial->start) / 1e9;
	transport->destroy(trial->out);
	if (trial->back)
		transport->destroy(trial->back);
	munmap(trial, sizeof(*trial));
	return seconds;
}

double traffic_time(const struct transport *transport, const struct traffic *traffic)
{
	uint64_t count = 8;
	double seconds;

	for (;;) {
		double growth;

		seconds = time_messages(transport, traffic, count);
		if (seconds >= traffic->seconds / 2)
			return seconds / count;
		growth = traffic->seconds / seconds;
		count *= growth < 20 ? growth : 20;
	}
}
