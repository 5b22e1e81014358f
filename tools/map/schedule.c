// SPDX-License-Identifier: MIT
/* The master's loop: give each free slot the next job, and take in what the workers report. */
#include <errno.h>
#include <sys/wait.h>
#include <time.h>

#include "common/compat.h"
#include "grouper.h"
#include "results.h"
#include "slots.h"
#include "stop.h"

/* With -k, this many jobs may end behind a slow one, or jobs with so many bytes of inputs. */
#define MAX_UNPRINTED 32768
#define MAX_UNPRINTED_BYTES (256 << 20)

#define READ_AHEAD_FOR_TOTAL (16 << 20)
/* MPICH's mpirun ends the job if rank 0 reads its input slowly. */
#define READ_AHEAD_UNDER_MPI (256 << 20)

struct master {
	struct slots slots;
	struct source *source;
	struct grouper grouper;
	bool input_over;
	TAILQ_HEAD(, job) waiting; /* to be tried again, or taken back */
	struct results results;
	bool saw_only_output; /* in the latest report */
	bool halted;	      /* nothing more is started */
	bool cutting;	      /* the running commands have been told to end */
};

static bool wants_input(const struct master *master)
{
	return !master->halted && !master->input_over && !stop_signal &&
	       master->results.nr_unprinted < MAX_UNPRINTED + master->slots.count &&
	       master->results.unprinted_bytes < MAX_UNPRINTED_BYTES;
}

static void cut_off(struct master *master, int signal)
{
	if (!master->cutting)
		slots_signal(&master->slots, signal);
	master->halted = master->cutting = true;
}

static void fail_for_good(struct master *master, struct job *job)
{
	master->halted |= map_options.halt != HALT_NEVER;
	if (map_options.halt == HALT_NOW)
		cut_off(master, SIGTERM);
	results_settle(&master->results, job, JOB_ENDED);
}

/* For a job whose command gave none. */
static struct outcome missing_outcome(int signal)
{
	return (struct outcome){ .status = signal ?: W_EXITCODE(EXIT_INTERNAL, 0),
				 .started = (double)time(NULL),
				 .host = "-" };
}

/* Returns the new @job if it is to be run. */
static struct job *admit(struct master *master, struct job *job)
{
	if (map_options.dry_run) {
		job->slot = (job->number - 1) % master->slots.count + 1;
		results_dry_run(job);
		return NULL;
	}
	results_add(&master->results, job);
	if (!job->error)
		return job;
	job->outcome = missing_outcome(0);
	fail_for_good(master, job);
	return NULL;
}

/* NULL if there is none for now. */
static struct job *next_job(struct master *master)
{
	struct job *job = TAILQ_FIRST(&master->waiting);
	int error = 0;

	if (job) {
		TAILQ_REMOVE(&master->waiting, job, waiting);
		return job;
	}
	while (!job && !error && wants_input(master)) {
		error = grouper_next(&master->grouper, &job);
		master->input_over = error && error != -EAGAIN;
		/* A bad message may come back at once, and must not keep us from the reports. */
		if (job && job->error)
			error = -EAGAIN;
		if (job)
			job = admit(master, job);
	}
	master->results.counts.inputs_skipped = master->grouper.nr_skipped;
	return job;
}

/*
 * A new worker costs more than a short command, so one is started only if no slot is about to be
 * free. Reports of mere output do not count, or a flood of it would keep the other slots empty.
 */
static bool postpones_worker(struct master *master)
{
	if (!master->saw_only_output)
		return slots_have_report(&master->slots);
	master->saw_only_output = false;
	return false;
}

/* Free slots come first. Returns whether one is left free. */
static bool give_jobs(struct master *master)
{
	struct slots *slots = &master->slots;

	for (int early = 0; early <= sends_early(); early++) {
		for (struct slot *slot = slots->all; slot < slots->all + slots->count; slot++) {
			struct job *job;

			if (early ? !slot->quick || slot->next : !!slot->job)
				continue;
			if (!slot->worker && postpones_worker(master))
				return false;
			job = next_job(master);
			if (!job)
				return !early;
			slot_give(slots, slot, job);
			master->results.counts.running += !early;
		}
	}
	return false;
}

static void note_worker_error(struct job *job, sluice_future *future)
{
	struct sluice_future_stat stat;

	sluice_future_stat(future, &stat);
	job->error = must(strdup(stat.reason));
	job->outcome = missing_outcome(stat.signal);
}

/* Gives the output and the outcome to @job, and returns the rest. */
static struct report read_report(struct master *master, struct job *job, sluice_future *future)
{
	const struct report *report;
	const void *value;
	ssize_t size;

	do
		size = sluice_future_fetch(future, &value, SLUICE_FOREVER);
	while (size == -EINTR);
	if (size < 0) {
		note_worker_error(job, future);
		return (struct report){ .phase = JOB_OVER };
	}
	report = value;
	results_output(&master->results, job, 0, report->bytes, report->sizes[0]);
	results_output(&master->results, job, 1, report->bytes + report->sizes[0],
		       report->sizes[1]);
	job->outcome = report->outcome;
	job->logged = report->logged;
	job->has_relay |= report->has_relay;
	return *report;
}

static void wait_again(struct master *master, struct job *job)
{
	job_reset(job);
	TAILQ_INSERT_HEAD(&master->waiting, job, waiting);
}

/* Once halted, a job that has begun still has its retries. */
static void drop_waiting(struct master *master)
{
	for (struct job *job = TAILQ_FIRST(&master->waiting), *next; job; job = next) {
		next = TAILQ_NEXT(job, waiting);
		if (master->cutting || !job->failures) {
			TAILQ_REMOVE(&master->waiting, job, waiting);
			results_settle(&master->results, job, JOB_CUT_OFF);
		}
	}
}

static void fail(struct master *master, struct job *job)
{
	if (master->cutting || stop_signal)
		results_settle(&master->results, job, JOB_CUT_OFF);
	else if (job->failures++ < map_options.retries)
		wait_again(master, job);
	else
		fail_for_good(master, job);
}

/* With --halt, a failure keeps its slot, or more jobs would start before it is judged. */
static void continue_job(struct master *master, struct slot *slot, const struct report *report)
{
	slot_continue(&master->slots, slot);
	if (report->phase == CHILDREN_WRITE &&
	    (outcome_is_success(&report->outcome) || map_options.halt == HALT_NEVER))
		slot_vacate(&master->slots, slot);
}

static void take_report(struct master *master, struct slot *slot)
{
	sluice_future **future = slot_report(&master->slots, slot);
	struct job *job = slot->job;
	struct report report = read_report(master, job, *future);

	sluice_future_free(*future);
	master->saw_only_output = report.phase == COMMAND_RUNS &&
				  (report.sizes[0] || report.sizes[1]);
	if (slot->next && !report.takes_next) {
		sluice_future_free(slot->next_report);
		wait_again(master, slot->next);
		slot->next = NULL;
	}
	if (report.phase != JOB_OVER) {
		continue_job(master, slot, &report);
		return;
	}
	*future = slot->next ? slot->next_report : NULL;
	master->results.counts.running -= !slot->next;
	*slot = (struct slot){ .worker = slot->worker,
			       .job = slot->next,
			       .quick = report.takes_next &&
					job->outcome.seconds * 1e9 < SHORT_NS };
	if (outcome_is_success(&job->outcome))
		results_settle(&master->results, job, JOB_ENDED);
	else
		fail(master, job);
	if (report.has_descendants)
		slot_remove_worker(&master->slots, slot);
}

static void await_event(struct master *master, bool free_slot)
{
	enum {
		REPORT,
		INPUT,
		STOP,
		NR_CASES
	};
	struct slots *slots = &master->slots;
	struct progress *progress = &master->results.progress;
	struct sluice_case cases[NR_CASES] = {
		[REPORT] = sluice_case_futures(slots->reports, slots->count + slots->nr_spare),
	};
	int taken;

	if (free_slot && wants_input(master)) {
		results_flush();
		cases[INPUT] = master->source->more(master->source);
	}
	if (!master->cutting)
		cases[STOP] = stop_case();
	if (progress->wanted)
		progress_update(progress, &master->results.counts,
				master->source->total(master->source));
	taken = sluice_select(cases, NR_CASES,
			      progress->wanted ? PROGRESS_EVERY_NS : SLUICE_FOREVER);
	if (taken == INPUT)
		master->source->took(master->source, cases[INPUT].result);
	else if (taken == REPORT)
		take_report(master, &slots->all[cases[REPORT].result]);
}

static struct source *open_source(sluice_pool *pool)
{
	struct reading reading = { .wants_total = results_show_progress() };

	if (map_options.chan)
		return messages_open();
	if (sluice_pool_ranks(pool) > 1)
		reading.pipe_ahead = READ_AHEAD_UNDER_MPI;
	else if (reading.wants_total && !map_options.pipe)
		reading.pipe_ahead = READ_AHEAD_FOR_TOTAL;
	return map_options.pipe ? blocks_open(&reading) : lists_open(&reading);
}

/* Not where the line must wait for something of the master's, or cross a network file system. */
static bool workers_may_log(const struct master *master)
{
	return master->results.log.is_file && sends_early() && !map_options.keep_order &&
	       !map_options.results && sluice_pool_ranks(master->slots.pool) == 1;
}

/* The inputs are opened first, so that a mistake there leaves the job log as it was. */
static void set_up(struct master *master, sluice_pool *pool)
{
	sigset_t stop;

	TAILQ_INIT(&master->waiting);
	signal(SIGXFSZ, SIG_IGN);
	slots_start(&master->slots, pool);
	/* Until there is a job, these end the program at once, even while it waits for a list. */
	stop_signals(&stop);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	master->source = open_source(pool);
	results_start(&master->results, master->source);
	master->slots.may_log = workers_may_log(master);
	grouper_start(&master->grouper, master->source, &master->results.log, master->slots.count);
	stop_catch();
}

static int conclude(struct master *master)
{
	const struct counts *counts = &master->results.counts;
	bool failed = counts->failed;

	results_finish(&master->results);
	if (master->source->finish)
		failed |= !master->source->finish(master->source);
	if (stop_signal) {
		complain("stopped by SIG%s with %" PRIu64 " done%s", sigabbrev_np(stop_signal),
			 counts->inputs_done + counts->inputs_skipped - counts->inputs_failed,
			 map_options.joblog && !map_options.chan ? "; --resume will do the rest" :
								   "");
		return 128 + stop_signal;
	}
	if (master->source->error) {
		complain("%s", master->source->error);
		return master->source->status ?: EXIT_USAGE;
	}
	if (master->halted)
		complain("halted at the first failure");
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int map_schedule(sluice_pool *pool)
{
	static struct master master;

	set_up(&master, pool);
	for (;;) {
		bool free_slot;

		if (stop_signal)
			cut_off(&master, stop_signal);
		if (master.halted)
			drop_waiting(&master);
		free_slot = give_jobs(&master);
		if ((master.halted || master.input_over) && !master.results.nr_unprinted)
			return conclude(&master);
		await_event(&master, free_slot);
	}
}
