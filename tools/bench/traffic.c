// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <sched.h>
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

/* One run, in memory that its processes share. */
struct trial {
	const struct transport *transport;
	struct traffic traffic;
	void *out, *back;
	pthread_barrier_t barrier;
	int64_t start, end;
	uint64_t sum;
};

void traffic_pin(unsigned int index)
{
	cpu_set_t allowed, one = {};
	int cpu = -1;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int left = index % CPU_COUNT(&allowed); left >= 0; left -= CPU_ISSET(cpu, &allowed))
		cpu++;
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static size_t size_of(const struct traffic *traffic, uint64_t number)
{
	uint32_t hash = number * 2654435761U;

	if (!traffic->mixed)
		return traffic->size;
	return 8UL << ((uint64_t)hash * (__builtin_ctzl(traffic->size) - 2) >> 32);
}

/* The next two return the sum of the numbers that have reached their end. */
static uint64_t put_all(const struct trial trial, uint64_t *message, unsigned int index)
{
	const struct transport transport = *trial.transport;
	const struct traffic *traffic = &trial.traffic;
	uint64_t sum = 0;

	for (uint64_t number = 1 + index; number <= traffic->count; number += traffic->putters) {
		*message = number;
		if (traffic->pattern == TRAFFIC_CALL)
			transport.call(trial.out, message, traffic->size);
		else
			transport.put(trial.out, message, size_of(traffic, number));
		if (traffic->pattern == TRAFFIC_ROUND_TRIP)
			transport.take(trial.back, message, traffic->size);
		if (trial.back)
			sum += *message - 1;
	}
	return sum;
}

static uint64_t take_all(const struct trial trial, uint64_t *message, unsigned int index)
{
	const struct transport transport = *trial.transport;
	const struct traffic *traffic = &trial.traffic;
	bool broadcast = traffic->pattern == TRAFFIC_BROADCAST;
	unsigned int step = broadcast ? 1 : traffic->takers;
	uint64_t sum = 0;

	for (uint64_t taken = broadcast ? 0 : index; taken < traffic->count; taken += step) {
		transport.take(trial.out, message, traffic->size);
		if (trial.back) {
			++*message;
			transport.put(trial.back, message, traffic->size);
		} else {
			sum += *message;
		}
	}
	return sum;
}

/* The clock runs from the first process's start to the last one's end. */
static void take_part(struct trial *trial, unsigned int index)
{
	const struct traffic *traffic = &trial->traffic;
	uint64_t *message = must(aligned_alloc(64, (traffic->size + 63) & ~63)), sum;
	bool putter = index < traffic->putters;
	int64_t unset = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (traffic->pinned)
		traffic_pin(index);
	memset(message, 1, traffic->size);
	if (trial->transport->join) {
		trial->transport->join(trial->out, putter);
		if (traffic->pattern == TRAFFIC_ROUND_TRIP)
			trial->transport->join(trial->back, !putter);
	}
	pthread_barrier_wait(&trial->barrier);
	__atomic_compare_exchange_n(&trial->start, &unset, sluice_now(), false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	sum = putter ? put_all(*trial, message, index) :
		       take_all(*trial, message, index - traffic->putters);
	__atomic_add_fetch(&trial->sum, sum, __ATOMIC_RELAXED);
	__atomic_store_n(&trial->end, sluice_now(), __ATOMIC_RELAXED);
	pthread_barrier_wait(&trial->barrier);
	_exit(0);
}

static void run_processes(struct trial *trial)
{
	unsigned int all = trial->traffic.putters + trial->traffic.takers;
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
			take_part(trial, i);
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
	uint64_t copies = traffic->pattern == TRAFFIC_BROADCAST ? traffic->takers : 1;
	double seconds;

	must(trial == MAP_FAILED ? NULL : trial);
	*trial = (struct trial){ .transport = transport, .traffic = *traffic };
	trial->traffic.count = count;
	trial->out = transport->create(&trial->traffic);
	if (traffic->pattern == TRAFFIC_ROUND_TRIP)
		trial->back = transport->create(&trial->traffic);
	else if (traffic->pattern == TRAFFIC_CALL)
		trial->back = trial->out;
	run_processes(trial);
	if (trial->sum != copies * (uint64_t)((__uint128_t)count * (count + 1) / 2))
		die(EXIT_FAILURE, "%s lost or repeated a message", transport->name);

	seconds = (trial->end - trial->start) / 1e9;
	transport->destroy(trial->out);
	if (traffic->pattern == TRAFFIC_ROUND_TRIP)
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
