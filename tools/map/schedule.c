// SPDX-License-Identifier: MIT
/* The master's loop: give each idle worker the next input, and take in what they report. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "input.h"
#include "results.h"

/* With -k, this many jobs may end behind a slow one. */
#define MAX_UNPRINTED 32768
/* After a signal, even an output that nobody reads holds up the exit only so long. */
#define EXIT_WITHIN_S 5

#define READ_AHEAD (128 << 10)
#define READ_AHEAD_FOR_TOTAL (16 << 20)
/* MPICH's mpirun ends the job if rank 0 reads its input slowly. */
#define READ_AHEAD_UNDER_MPI (256 << 20)

struct slot {
	int worker;		/* 0 until one is needed */
	struct job *job, *next; /* the second was sent early */
	sluice_future *next_report;
	bool quick; /* its latest job was */
};

struct master {
	sluice_pool *pool;
	struct slot *slots;
	sluice_future **reports; /* by slot */
	unsigned int nr_slots, nr_workers;
	struct input input;
	bool input_over;
	TAILQ_HEAD(, job) waiting; /* to be tried again, or taken back */
	struct results results;
	bool halted;  /* nothing more is started */
	bool cutting; /* the running commands have been told to end */
};

static volatile sig_atomic_t stop_signal;

static void on_signal(int number)
{
	if (stop_signal && (number == SIGINT || number == SIGALRM))
		_exit(128 + stop_signal);
	if (stop_signal)
		return;
	stop_signal = number;
	alarm(EXIT_WITHIN_S);
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	sigset_t stop;

	map_stop_signals(&stop);
	sigaddset(&stop, SIGALRM);
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&stop, number) == 1)
			sigaction(number, &action, NULL);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
}

/* An idle worker may have been killed, and that should cost no job a try. */
static void forget_dead_workers(struct master *master)
{
	if (sluice_pool_workers(master->pool, NULL, 0) == (int)master->nr_workers)
		return;
	master->nr_workers = 0;
	for (struct slot *slot = master->slots; slot < master->slots + master->nr_slots; slot++) {
		if (sluice_pool_signal(master->pool, slot->worker, 0))
			slot->worker = 0;
		master->nr_workers += !!slot->worker;
	}
}

static void hire(struct master *master, struct slot *slot)
{
	int id;

	forget_dead_workers(master);
	if (slot->worker)
		return;
	id = sluice_pool_add(master->pool, 1);
	if (id < 0)
		die(EXIT_FAILURE, "cannot start worker %u (try a lower -j): %s",
		    master->nr_workers + 1, sluice_strerror(id));
	slot->worker = id;
	master->nr_workers++;
}

static sluice_future *call(struct master *master, const struct slot *slot, const char *function,
			   const struct job *job)
{
	sluice_future *report;
	int error = sluice_remotecall(master->pool, slot->worker, function,
				      job ? SLUICE_BYTES(job->order, job->order_size) : NULL,
				      &report);

	if (error)
		die(EXIT_FAILURE, "cannot reach a worker: %s", sluice_strerror(error));
	return report;
}

static bool wants_input(const struct master *master)
{
	return !master->halted && !master->input_over && !stop_signal &&
	       master->results.nr_jobs < MAX_UNPRINTED + master->nr_slots;
}

/* NULL if there is none for now. */
static struct job *next_job(struct master *master)
{
	struct results *results = &master->results;
	struct job *job = TAILQ_FIRST(&master->waiting);
	const char *text;

	if (job) {
		TAILQ_REMOVE(&master->waiting, job, waiting);
		return job;
	}
	while (wants_input(master)) {
		int error = input_next(&master->input, &text);

		master->input_over = error && error != -EAGAIN;
		if (error)
			break;
		if (joblog_claim(&results->log, text))
			results->counts.skipped++;
		else if (map_options.dry_run)
			results_dry_run(text, master->input.number);
		else
			return results_add(results, text, master->input.number);
	}
	return NULL;
}

static void give(struct master *master, struct slot *slot, struct job *job)
{
	if (slot->job) {
		slot->next = job;
		slot->next_report = call(master, slot, "follow", job);
		return;
	}
	hire(master, slot);
	slot->job = job;
	master->reports[slot - master->slots] = call(master, slot, "start", job);
	master->results.counts.running++;
}

/* With a job log none is sent early, so that a kill repeats no more than one job a worker. */
static bool has_room(const struct slot *slot, bool early)
{
	return early ? slot->quick && !slot->next && !map_options.joblog : !slot->job;
}

/* Returns whether a worker is left idle. */
static bool give_jobs(struct master *master)
{
	for (int early = 0; early <= 1; early++) {
		for (struct slot *slot = master->slots; slot < master->slots + master->nr_slots;
		     slot++) {
			struct job *job;

			if (!has_room(slot, early))
				continue;
			job = next_job(master);
			if (!job)
				return !early;
			give(master, slot, job);
		}
	}
	return false;
}

static void cut_off(struct master *master, int signal)
{
	if (master->cutting)
		return;
	master->halted = master->cutting = true;
	for (struct slot *slot = master->slots; slot < master->slots + master->nr_slots; slot++)
		if (slot->job)
			sluice_pool_signal(master->pool, slot->worker, signal);
}

static void note_mishap(struct job *job, sluice_future *future)
{
	struct sluice_future_stat stat;

	sluice_future_stat(future, &stat);
	job->mishap = must(strdup(stat.reason));
	job->outcome = (struct outcome){ .status = stat.signal ?: W_EXITCODE(EXIT_INTERNAL, 0),
					 .started = time(NULL),
					 .host = "-" };
}

/* Gives the output and the outcome to @job, and returns the rest. */
static struct report read_report(struct job *job, sluice_future *future)
{
	const struct report *report;
	const void *value;
	ssize_t size;

	do
		size = sluice_future_fetch(future, &value, SLUICE_FOREVER);
	while (size == -EINTR);
	if (size < 0) {
		note_mishap(job, future);
		return (struct report){ .ended = true };
	}
	report = value;
	spool_add(&job->streams[0], report->bytes, report->sizes[0]);
	spool_add(&job->streams[1], report->bytes + report->sizes[0], report->sizes[1]);
	job->outcome = report->outcome;
	return *report;
}

static void settle(struct master *master, struct job *job, bool cut)
{
	struct counts *counts = &master->results.counts;

	job->state = cut ? JOB_CUT_OFF : JOB_ENDED;
	counts->done += !cut;
	counts->failed += !cut && !outcome_is_success(&job->outcome);
	results_settle(&master->results, job);
}

static void wait_again(struct master *master, struct job *job)
{
	spool_clear(&job->streams[0]);
	spool_clear(&job->streams[1]);
	free(job->mishap);
	job->mishap = NULL;
	TAILQ_INSERT_HEAD(&master->waiting, job, waiting);
}

/* Once halted, a job that has begun still has its retries. */
static void drop_waiting(struct master *master)
{
	for (struct job *job = TAILQ_FIRST(&master->waiting), *next; job; job = next) {
		next = TAILQ_NEXT(job, waiting);
		if (master->cutting || !job->failures) {
			TAILQ_REMOVE(&master->waiting, job, waiting);
			settle(master, job, true);
		}
	}
}

static void fail(struct master *master, struct job *job)
{
	if (master->cutting || stop_signal) {
		settle(master, job, true);
	} else if (job->failures++ < map_options.retries) {
		wait_again(master, job);
	} else {
		master->halted |= map_options.halt != HALT_NEVER;
		if (map_options.halt == HALT_NOW)
			cut_off(master, SIGTERM);
		settle(master, job, false);
	}
}

static void take_report(struct master *master, size_t index)
{
	struct slot *slot = &master->slots[index];
	struct job *job = slot->job;
	struct report report = read_report(job, master->reports[index]);

	sluice_future_free(master->reports[index]);
	if (slot->next && !report.follows) {
		sluice_future_free(slot->next_report);
		wait_again(master, slot->next);
		slot->next = NULL;
	}
	if (!report.ended) {
		slot->quick = false;
		master->reports[index] = call(master, slot, "continue", NULL);
		return;
	}
	master->reports[index] = slot->next ? slot->next_report : NULL;
	master->results.counts.running -= !slot->next;
	*slot = (struct slot){ .worker = slot->worker,
			       .job = slot->next,
			       .quick = report.follows && job->outcome.seconds * 1e9 < SHORT_NS };
	if (outcome_is_success(&job->outcome))
		settle(master, job, false);
	else
		fail(master, job);
}

static void await_event(struct master *master, bool idle_worker)
{
	enum {
		REPORT,
		INPUT
	};
	struct sluice_case cases[2] = { [REPORT] = sluice_case_futures(master->reports,
								       master->nr_slots) };
	int taken;

	if (idle_worker && wants_input(master)) {
		flush_or_die(stdout);
		cases[INPUT] = input_case(&master->input);
	}
	progress_update(&master->results.progress, &master->results.counts,
			__atomic_load_n(&master->input.total, __ATOMIC_RELAXED));
	taken = sluice_select(cases, ARRAY_SIZE(cases), PROGRESS_EVERY_NS);
	if (taken == INPUT)
		input_took(&master->input, cases[INPUT].result);
	else if (taken == REPORT)
		take_report(master, cases[REPORT].result);
}

static unsigned int default_jobs(sluice_pool *pool)
{
	if (sluice_pool_ranks(pool) > 1)
		return sluice_pool_ranks(pool);
	return sluice_cpus();
}

static int open_input(void)
{
	const char *path = map_options.input_path;
	int fd = path && strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;

	if (fd < 0)
		die_errno(EXIT_USAGE, errno, "cannot open %s", path);
	return fd;
}

static void start_reading(struct master *master, int fd)
{
	bool wants_total = master->results.progress.wanted, flows = lseek(fd, 0, SEEK_CUR) < 0;
	size_t ahead = READ_AHEAD;

	if (flows && wants_total)
		ahead = READ_AHEAD_FOR_TOTAL;
	if (flows && sluice_pool_ranks(master->pool) > 1)
		ahead = READ_AHEAD_UNDER_MPI;
	input_start(&master->input, fd, map_options.delimiter, ahead, wants_total);
}

static void set_up(struct master *master)
{
	unsigned int most = SLUICE_MAX_WORKERS * sluice_pool_ranks(master->pool);
	int input = open_input();
	struct rlimit files;

	master->nr_slots = map_options.jobs ?: default_jobs(master->pool);
	if (master->nr_slots > most)
		die(EXIT_USAGE, "--jobs can be at most %u", most);
	master->slots = must(calloc(master->nr_slots, sizeof(*master->slots)));
	master->reports = must(calloc(master->nr_slots, sizeof(*master->reports)));
	/* Each worker costs a descriptor. Commands keep the limit that they were given. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	TAILQ_INIT(&master->waiting);
	results_start(&master->results);
	start_reading(master, input);
	catch_signals();
}

static int conclude(struct master *master)
{
	const struct counts *counts = &master->results.counts;

	flush_or_die(stdout);
	results_list_failures(&master->results);
	if (stop_signal) {
		complain("stopped by SIG%s with %" PRIu64 " done%s", sigabbrev_np(stop_signal),
			 counts->done + counts->skipped - counts->failed,
			 map_options.joblog ? "; --resume will do the rest" : "");
		return 128 + stop_signal;
	}
	if (master->input.error) {
		complain("%s", master->input.error);
		return EXIT_USAGE;
	}
	if (master->halted)
		complain("halted at the first failure");
	return counts->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int map_schedule(sluice_pool *pool)
{
	static struct master master; /* the input's thread outlives this call */

	master.pool = pool;
	set_up(&master);
	for (;;) {
		bool idle_worker;

		if (stop_signal)
			cut_off(&master, stop_signal);
		if (master.halted)
			drop_waiting(&master);
		idle_worker = give_jobs(&master);
		if ((master.halted || master.input_over) && !master.results.nr_jobs)
			return conclude(&master);
		await_event(&master, idle_worker);
	}
}
