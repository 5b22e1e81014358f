// SPDX-License-Identifier: MIT
#include "inherit.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OMP_PAUSE_SOFT 1
#define RANDOM_TIMEOUT_US 5000
#define MAX_FORKS 1000

static void pause_openmp(omp_pause_fn *pause_resource, omp_device_fn *host)
{
	if (pause_resource && host)
		pause_resource(OMP_PAUSE_SOFT, host());
}

struct search {
	int skip;
	char path[PATH_MAX];
};

static int find_libgomp(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;

	if (!strstr(info->dlpi_name, "libgomp") || search->skip--)
		return 0;
	snprintf(search->path, sizeof(search->path), "%s", info->dlpi_name);
	return 1;
}

/*
 * GNU's OpenMP keeps a team's threads for its next parallel region, and a child would wait for them
 * for ever. So have it end them. A plug-in may have loaded a copy that the program cannot see.
 */
static void end_openmp_threads(void)
{
	struct search search = {};

	pause_openmp(omp_pause_resource, omp_get_initial_device);
	for (int found = 0; dl_iterate_phdr(find_libgomp, &search); search.skip = ++found) {
		void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);

		if (!library)
			continue;
		pause_openmp(dlsym(library, "omp_pause_resource"),
			     dlsym(library, "omp_get_initial_device"));
		dlclose(library);
	}
}

/* The finaliser of SplitMix64: one to one, and each bit of @x changes half of the result. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
	x = (x ^ x >> 27) * 0x94d049bb133111ebU;
	return x ^ x >> 31;
}

/* random() has a lock, which a thread that the child lacks may hold. Then the child dies here. */
static uint64_t draw_seed_or_die(uint64_t pool_number)
{
	struct sigaction action;
	sigset_t signals, mask;
	uint64_t seed;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = SIG_DFL }, &action);
	sigfillset(&signals);
	sigdelset(&signals, SIGALRM);
	sigprocmask(SIG_SETMASK, &signals, &mask);
	ualarm(RANDOM_TIMEOUT_US, 0);
	seed = random();
	ualarm(0, 0);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	sigaction(SIGALRM, &action, NULL);
	return mix(mix(seed << 32 | lrand48()) + pool_number);
}

/* Returns -EDEADLK if the child died. */
static pid_t try_fork(uint64_t pool_number, uint64_t *seed)
{
	char alive = true;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	pid = fork();
	if (pid < 0)
		pid = -errno;
	if (pid == 0) {
		*seed = draw_seed_or_die(pool_number);
		if (write(ends[1], &alive, 1) != 1)
			_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	if (pid > 0 && TEMP_FAILURE_RETRY(read(ends[0], &alive, 1)) != 1) {
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		pid = -EDEADLK;
	}
	close(ends[0]);
	return pid;
}

pid_t fork_for_workers(uint64_t *seed)
{
	/* The parent's generators are left alone, so only this tells its pools apart. */
	static uint64_t nr_pools;
	uint64_t number = __atomic_add_fetch(&nr_pools, 1, __ATOMIC_RELAXED);
	pid_t pid = -EDEADLK;

	end_openmp_threads();
	fflush(NULL); /* or each worker would write it again */
	for (int i = 0; i < MAX_FORKS && pid == -EDEADLK; i++)
		pid = try_fork(number, seed);
	return pid;
}

void seed_worker(uint64_t seed, int id)
{
	uint64_t bits = mix(seed + id);

	srandom(bits >> 32); /* rand() draws from the same state */
	seed48((unsigned short[]){ bits, bits >> 16, bits >> 32 });
}
