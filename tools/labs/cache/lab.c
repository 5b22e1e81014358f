// SPDX-License-Identifier: MIT
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/command.h"
#include "common/text.h"
#include "lab.h"

/* A trial that mostly prepares may take this many times longer than it is asked to time. */
#define MAX_OVERHEAD 4
#define MAX_GROWTH 16

void watch_start(struct lab *lab)
{
	counters_read(&lab->counters, lab->events_before);
	lab->started = sluice_now();
}

void watch_stop(struct lab *lab)
{
	double events[MAX_COUNTERS];

	lab->elapsed.seconds += (sluice_now() - lab->started) / 1e9;
	counters_read(&lab->counters, events);
	for (size_t i = 0; i < lab->counters.count; i++)
		lab->elapsed.events[i] += events[i] - lab->events_before[i];
}

/* Returns the share of @seconds that the trial filled. */
static double run_trial(struct lab *lab, uint64_t count, double seconds, trial_fn *trial,
			void *context, double *operations)
{
	int64_t start = sluice_now();

	lab->elapsed = (struct elapsed){};
	*operations = trial(lab, context, count);
	return fmax(lab->elapsed.seconds, (sluice_now() - start) / 1e9 / MAX_OVERHEAD) / seconds;
}

void sample_take(struct lab *lab, struct sample *sample, double seconds, trial_fn *trial,
		 void *context)
{
	double operations, filled;

	sample->count = sample->count ?: 1;
	filled = run_trial(lab, sample->count, seconds, trial, context, &operations);
	/* Also in a later round: an interruption may have made the first count look enough. */
	while (filled < (sample->taken ? 0.25 : 0.7)) {
		sample->count = ceil(sample->count * fmin(1 / filled, MAX_GROWTH));
		filled = run_trial(lab, sample->count, seconds, trial, context, &operations);
	}
	sample->times[sample->taken++] = lab->elapsed.seconds / operations;
	sample->operations += operations;
	for (size_t i = 0; i < lab->counters.count; i++)
		sample->events[i] += lab->elapsed.events[i];
}

static void allow(const int *cpus, size_t count)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (size_t i = 0; i < count; i++)
		CPU_SET(cpus[i], &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		die_errno(EXIT_FAILURE, errno, "cannot run on CPU %d", *cpus);
}

void pin_to(int cpu)
{
	allow(&cpu, 1);
}

void unpin(const struct lab *lab)
{
	allow(lab->cpus, lab->cpu_count);
}

static size_t whole_huge_pages(size_t size)
{
	return (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

void *pages_map(size_t size, bool huge)
{
	size_t whole = whole_huge_pages(size), slack;
	char *start = mmap(NULL, whole + HUGE_PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		die_errno(EXIT_FAILURE, errno, "cannot map %s", format_size(size).text);
	slack = -(uintptr_t)start % HUGE_PAGE;
	munmap(start, slack);
	munmap(start + slack + whole, HUGE_PAGE - slack);
	/* Only advice: an experiment that depends on it checks pages_huge_bytes(). */
	madvise(start + slack, whole, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	return start + slack;
}

void pages_unmap(void *pages, size_t size)
{
	munmap(pages, whole_huge_pages(size));
}

uint64_t pages_huge_bytes(void)
{
	static const char key[] = "AnonHugePages:";
	g_autofree char *text = NULL;
	const char *field;

	if (!g_file_get_contents("/proc/self/smaps_rollup", &text, NULL, NULL))
		return 0;
	field = strstr(text, key);
	return field ? g_ascii_strtoull(field + strlen(key), NULL, 10) << 10 : 0;
}
