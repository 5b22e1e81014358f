// SPDX-License-Identifier: MIT
/* What it costs to touch a page that the kernel must first provide. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache.h"

#define SIZE (16 << 20)
#define TRIAL 4e-3

struct fault_case {
	const struct scenario *scenario;
	int file;
	double faults, trial_faults; /* in the trials that were kept, and in the latest */
	struct sample sample;
};

struct scenario {
	const char *name;
	void (*run)(struct lab *lab, struct fault_case *test);
};

static long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

static __attribute__((noinline)) void touch_pages(struct lab *lab, struct fault_case *test,
						  char *pages, bool write)
{
	long before = faults_so_far();

	watch_start(lab);
	for (char *page = pages; page < pages + SIZE; page += lab->page) {
		if (write)
			__atomic_store_n(page, 1, __ATOMIC_RELAXED);
		else
			__atomic_load_n(page, __ATOMIC_RELAXED);
	}
	watch_stop(lab);
	test->trial_faults += faults_so_far() - before;
}

static void touch_anonymous(struct lab *lab, struct fault_case *test, bool huge, bool present)
{
	char *pages = pages_map(SIZE, huge);

	if (present)
		memset(pages, 1, SIZE);
	touch_pages(lab, test, pages, true);
	pages_unmap(pages, SIZE);
}

static void touch_present(struct lab *lab, struct fault_case *test)
{
	touch_anonymous(lab, test, false, true);
}

static void touch_first(struct lab *lab, struct fault_case *test)
{
	touch_anonymous(lab, test, false, false);
}

static void touch_first_huge(struct lab *lab, struct fault_case *test)
{
	touch_anonymous(lab, test, true, false);
}

/* The child only keeps its share of the pages, until the pipe closes. */
static void touch_after_fork(struct lab *lab, struct fault_case *test)
{
	char *pages = memset(pages_map(SIZE, false), 1, SIZE), byte;
	int hold[2];
	pid_t child = pipe(hold) ? -1 : fork();

	if (child < 0)
		die_errno(EXIT_FAILURE, errno, "cannot start a process");
	if (!child) {
		close(hold[1]);
		_exit(read(hold[0], &byte, 1));
	}
	touch_pages(lab, test, pages, true);
	close(hold[0]);
	close(hold[1]);
	waitpid(child, NULL, 0);
	pages_unmap(pages, SIZE);
}

static void touch_mapped(struct lab *lab, struct fault_case *test, bool write)
{
	char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, test->file, 0);

	if (pages == MAP_FAILED)
		die_errno(EXIT_FAILURE, errno, "cannot map a file in %s", g_get_tmp_dir());
	touch_pages(lab, test, pages, write);
	munmap(pages, SIZE);
}

static void read_file(struct lab *lab, struct fault_case *test)
{
	touch_mapped(lab, test, false);
}

static void write_file(struct lab *lab, struct fault_case *test)
{
	touch_mapped(lab, test, true);
}

enum {
	PRESENT,
	FIRST,
	FIRST_HUGE,
	COPY,
	FILE_READ,
	FILE_WRITE,
	SCENARIOS
};

static const struct scenario scenarios[SCENARIOS] = {
	[PRESENT] = { "already there", touch_present },
	[FIRST] = { "first touch", touch_first },
	[FIRST_HUGE] = { "first touch, huge", touch_first_huge },
	[COPY] = { "copy on write", touch_after_fork },
	[FILE_READ] = { "file, read", read_file },
	[FILE_WRITE] = { "file, private write", write_file },
};

/* A file with no name, whose pages are in the page cache. */
static int make_file(size_t page)
{
	g_autofree char *path = NULL, *bytes = memset(g_malloc(page), 1, page);
	GError *error = NULL;
	int fd = g_file_open_tmp("sluice-paging-XXXXXX", &path, &error);

	if (fd < 0)
		die(EXIT_FAILURE, "%s", error->message);
	unlink(path);
	for (ssize_t done = 0, part; done < SIZE; done += part) {
		part = write(fd, bytes, page);
		if (part < 0)
			die_errno(EXIT_FAILURE, errno, "cannot write a file in %s",
				  g_get_tmp_dir());
	}
	return fd;
}

static double trial(struct lab *lab, void *context, uint64_t count)
{
	struct fault_case *test = context;

	test->trial_faults = 0;
	for (uint64_t i = 0; i < count; i++)
		test->scenario->run(lab, test);
	return (double)count * SIZE / lab->page;
}

static void read_result(struct report *report, const struct fault_case *cases)
{
	const struct fault_case *huge = &cases[FIRST_HUGE], *file = &cases[FILE_READ];

	report_say(report,
		   "A page's first touch takes %s, against %s once it is there; a copy on write "
		   "takes %s; and reading a cached file takes %s a page, as one fault maps %.0f.",
		   format_time(sample_median(&cases[FIRST].sample)).text,
		   format_time(sample_median(&cases[PRESENT].sample)).text,
		   format_time(sample_median(&cases[COPY].sample)).text,
		   format_time(sample_median(&file->sample)).text,
		   file->sample.operations / MAX(file->faults, 1));
	if (huge->faults > huge->sample.operations / 2)
		report_note(report, "Huge pages were asked for but not given.");
}

void paging_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "case", "TOUCH", COLUMN_TEXT, 0 },
		{ "faults", "FAULTS A PAGE", COLUMN_NUMBER, 3 },
		{ "seconds", "TIME A PAGE", COLUMN_TIME, 0 },
	};
	struct table *rows = report_table(report, columns);
	struct fault_case cases[SCENARIOS];
	int file = make_file(lab->page);

	for (int i = 0; i < SCENARIOS; i++)
		cases[i] = (struct fault_case){ .scenario = &scenarios[i], .file = file };
	for (unsigned int i = 0; i < lab->rounds * SCENARIOS; i++) {
		struct fault_case *test = &cases[i % SCENARIOS];

		sample_take(lab, &test->sample, TRIAL, trial, test);
		test->faults += test->trial_faults;
	}
	close(file);
	report->chart = plot_bars("Page faults", (struct plot_axis){ "time for each small page",
								     PLOT_SECONDS, false });
	for (const struct fault_case *test = cases; test < cases + SCENARIOS; test++) {
		table_text(rows, test->scenario->name);
		table_real(rows, test->faults / test->sample.operations);
		table_real(rows, sample_median(&test->sample));
		report_end_row(report, &test->sample);
		plot_bar_spread(report->chart, "", test->scenario->name,
				sample_spread(&test->sample));
	}
	read_result(report, cases);
}
