// SPDX-License-Identifier: MIT
/* workload KIND ARGUMENT: programs whose switches, forks and faults are known. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void stay_on_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "sched_setaffinity");
}

static void burn(double seconds)
{
	clock_t end = clock() + seconds * CLOCKS_PER_SEC;

	while (clock() < end)
		for (volatile int i = 0; i < 10000; i++)
			;
}

/* A process can be reaped before its last switch. This file says "running" until that is over. */
static void wait_until_off_cpu(pid_t pid)
{
	char path[32], text[8];
	siginfo_t info;

	waitid(P_PID, pid, &info, WEXITED | WNOWAIT);
	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	do {
		int fd = open(path, O_RDONLY);

		usleep(20000);
		if (fd < 0 || read(fd, text, sizeof(text)) <= 0)
			err(1, "%s", path);
		close(fd);
	} while (*text == 'r');
}

static void print_usage(pid_t pid)
{
	struct rusage usage;

	wait_until_off_cpu(pid);
	wait4(pid, NULL, 0, &usage);
	printf("%d %ld %ld\n", pid, usage.ru_nvcsw, usage.ru_nivcsw);
}

static void ignore(int number)
{
}

/* Sleeps, yields, is preempted, and sets out to sleep with a signal pending. */
static void vary_switches(int rounds)
{
	sigset_t blocked, none;

	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGUSR1, ignore);
	for (int i = 0; i < rounds; i++) {
		usleep(100);
		sched_yield();
		burn(0.002);
		raise(SIGUSR1);
		pselect(0, NULL, NULL, NULL, NULL, &none);
	}
}

/* Prints the pid and the voluntary and involuntary switches of each of two competitors. */
static void switches(const char *rounds)
{
	pid_t competitors[2];

	stay_on_this_cpu();
	for (int i = 0; i < 2; i++) {
		competitors[i] = fork();
		if (!competitors[i]) {
			vary_switches(atoi(rounds));
			_exit(0);
		}
	}
	print_usage(competitors[0]);
	print_usage(competitors[1]);
}

/* Prints the same for the two ends of a game of ping-pong. */
static void ping_pong(const char *rounds)
{
	pid_t players[2];
	int pipes[2][2];
	char ball = 0;

	stay_on_this_cpu();
	if (pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[0][1], &ball, 1) != 1)
		err(1, "pipe");
	for (int i = 0; i < 2; i++) {
		players[i] = fork();
		if (players[i])
			continue;
		for (int left = atoi(rounds); left--;)
			if (read(pipes[i][0], &ball, 1) != 1 || write(pipes[!i][1], &ball, 1) != 1)
				_exit(1);
		_exit(0);
	}
	print_usage(players[0]);
	print_usage(players[1]);
}

static void forks(const char *times)
{
	stay_on_this_cpu();
	for (int left = atoi(times); left--;) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
}

/* Takes one fault a page. */
static __attribute__((noipa)) void touch_pages(const char *pages)
{
	size_t page = sysconf(_SC_PAGESIZE), size = atoi(pages) * page;
	volatile char *memory = mmap(NULL, size + page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
				     0);

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1; /* the faulting line */
}

static void *toucher(void *pages)
{
	prctl(PR_SET_NAME, "toucher");
	touch_pages(pages);
	return NULL;
}

static void faults(const char *pages)
{
	pthread_t thread;

	pthread_create(&thread, NULL, toucher, (void *)pages);
	pthread_join(thread, NULL);
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

/* Blocks in three kernel functions in turn, at different depths. */
static void sites(const char *rounds)
{
	struct timespec moment = { .tv_nsec = 500000 };
	sigset_t none;

	sigemptyset(&none);
	for (int left = atoi(rounds); left--;) {
		long before = sleeps_so_far();

		nanosleep(&moment, NULL);
		ppoll(NULL, 0, &moment, NULL);
		sigtimedwait(&none, NULL, &moment);
		/* On a slow kernel the timer runs out before the thread has left the CPU. */
		if (sleeps_so_far() < before + 3 && moment.tv_nsec < 50000000)
			moment.tv_nsec *= 2;
	}
}

/* Two instructions a turn. */
static __attribute__((noipa)) void *count_down(void *turns)
{
	prctl(PR_SET_NAME, "counter");
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#else
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
	return NULL;
}

static void count(const char *turns)
{
	pthread_t thread;

	pthread_create(&thread, NULL, count_down, (void *)atol(turns));
	pthread_join(thread, NULL);
}

static void spin(const char *seconds)
{
	burn(atof(seconds));
}

static void hog(const char *seconds)
{
	prctl(PR_SET_NAME, "hog");
	spin(seconds);
}

/* A hog that keeps 24 children busy, each for a moment, until it is killed. */
static void crowd(const char *seconds)
{
	prctl(PR_SET_NAME, "hog");
	for (int children = 0;; children++) {
		if (children >= 24)
			wait(NULL);
		if (!fork()) {
			burn(atof(seconds));
			_exit(0);
		}
	}
}

static void name(const char *text)
{
	prctl(PR_SET_NAME, text);
	usleep(1000);
	burn(0.02);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const char *argument);
	} kinds[] = {
		{ "switches", switches }, { "ping-pong", ping_pong }, { "forks", forks },
		{ "faults", faults },	  { "sites", sites },	      { "spin", spin },
		{ "hog", hog },		  { "name", name },	      { "crowd", crowd },
		{ "count", count },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			kinds[i].run(argv[2]);
			return 0;
		}
	}
	errx(2, "usage: workload KIND ARGUMENT");
}
