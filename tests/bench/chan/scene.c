// SPDX-License-Identifier: MIT
/* scene NAME WORD NUMBER [PERCENTILE]: print a scene's figure. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "scene.h"

#define MAX_CHILDREN 4096

static pid_t children[MAX_CHILDREN];
static int nr_children;

pid_t start_child(void)
{
	pid_t pid = fork();

	check(pid >= 0 && nr_children < MAX_CHILDREN);
	if (pid)
		children[nr_children++] = pid;
	else
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

void end_child(pid_t pid)
{
	for (int i = 0; i < nr_children; i++)
		if (children[i] == pid)
			children[i] = children[--nr_children];
	check(!kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);
}

void *shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	check(memory != MAP_FAILED);
	return memory;
}

sluice_chan *new_chan(size_t capacity, size_t max_size)
{
	sluice_chan *chan;

	check(!sluice_chan_create(NULL, capacity, max_size, 0, &chan));
	return chan;
}

int64_t cpu_time(void)
{
	int64_t total = 0;

	for (int i = 0; i <= nr_children; i++) {
		struct timespec time;
		clockid_t clock;

		check(!clock_getcpuclockid(i < nr_children ? children[i] : 0, &clock));
		check(!clock_gettime(clock, &time));
		total += time.tv_sec * 1000 * MS + time.tv_nsec;
	}
	return total;
}

static int compare(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t percentile_of(int64_t *samples, size_t count, double percentile)
{
	qsort(samples, count, sizeof(*samples), compare);
	return samples[(size_t)((count - 1) * percentile / 100 + 0.5)];
}

static const struct scene {
	const char *name;
	double (*run)(const char *word, long number, double percentile);
} scenes[] = {
	{ "paced", paced },
	{ "crowd", crowd },
	{ "idle", idle },
	{ "death", death },
	{ "lock", lock },
	{ "rendezvous", rendezvous },
	{ "stall", stall },
	{ "redelivery", redelivery },
	{ "memory", memory },
	{ "repair", repair },
	{},
};

int main(int argc, char **argv)
{
	const struct scene *scene = scenes;

	while (argc >= 4 && scene->name && strcmp(scene->name, argv[1]))
		scene++;
	if (argc < 4 || !scene->name)
		errx(2, "usage: scene NAME WORD NUMBER [PERCENTILE]");
	printf("%g\n", scene->run(argv[2], atol(argv[3]), atof(argv[4] ?: "0")));
	while (nr_children)
		end_child(children[0]);
	return 0;
}
