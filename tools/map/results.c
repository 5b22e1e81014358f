// SPDX-License-Identifier: MIT
#include "results.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/supervisor.h"
#include "common/text.h"
#include "late.h"
#include "printer.h"
#include "saved.h"
#include "undo.h"

/* Of a command in a message. With -X, one can have 128 KiB. */
#define LONGEST_SHOWN 400

/* A bar would get in the way of someone who types the inputs. */
bool results_show_progress(void)
{
	const struct map_options *o = &map_options;

	for (size_t i = 0; i < o->nr_lists; i++)
		if (!strcmp(o->lists[i].path ?: "", "-") && is_terminal(STDIN_FILENO))
			return false;
	return !o->no_progress && !o->dry_run && is_terminal(STDERR_FILENO) &&
	       strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

void results_start(struct results *results, struct source *source)
{
	struct stat status;

	results->source = source;
	TAILQ_INIT(&results->unprinted);
	progress_start(&results->progress, results_show_progress());
	if (map_options.results && !map_options.dry_run)
		saved_start();
	joblog_open(&results->log);
	if (results->log.is_file && !map_options.dry_run)
		undo_start(results->log.path, map_options.resume);
	/* A kill must not leave half a line in a pipe, to which a resumed run would add. */
	for (int stream = 0; stream < 2 && map_options.joblog; stream++)
		results->whole_lines[stream] = !fstat(STDOUT_FILENO + stream, &status) &&
					       S_ISFIFO(status.st_mode);
	late_hold_relays();
}

void results_add(struct results *results, struct job *job)
{
	TAILQ_INSERT_TAIL(&results->unprinted, job, unprinted);
	results->nr_unprinted++;
	results->unprinted_bytes += job->inputs.size;
}

static void print_piece(void *printer, const char *bytes, size_t size)
{
	printer_write(printer, bytes, size);
}

static void print_stream(struct results *results, struct job *job, int stream)
{
	struct spool *spool = &job->streams[stream];
	struct printer printer;

	if (!spool->size)
		return;
	progress_hide(&results->progress);
	printer_open(&printer, STDOUT_FILENO + stream, values_of(&job->inputs),
		     results->whole_lines[stream]);
	late_pause();
	if (!stream)
		undo_begin(spool->size * (printer.tag ? strlen(printer.tag) + 2 : 1));
	spool_read(spool, print_piece, &printer);
	printer_close(&printer);
	if (!stream)
		undo_commit();
	late_resume();
	if (is_terminal(printer.fd))
		results->progress.mid_line = printer.last != '\n';
	spool_clear(spool);
}

/* With --line-buffer. A worker sends whole lines, except for one that is longer than its buffer. */
static void print_lines(struct results *results, struct job *job)
{
	if (!map_options.line_buffer ||
	    (map_options.keep_order && job != TAILQ_FIRST(&results->unprinted)))
		return;
	for (int stream = 0; stream < 2; stream++)
		if (job->streams[stream].last_byte == '\n')
			print_stream(results, job, stream);
}

void results_output(struct results *results, struct job *job, int stream, const char *bytes,
		    size_t size)
{
	spool_add(&job->streams[stream], bytes, size);
	if (job->folder && map_options.line_buffer)
		spool_add(&job->copies[stream], bytes, size);
	job->received += stream ? 0 : size;
	print_lines(results, job);
}

static char *explain(const struct job *job)
{
	if (job->error)
		return must(strdup(job->error));
	if (job->outcome.wanted_terminal)
		return must(strdup("it wanted the terminal, as for a password"));
	if (job->outcome.timed_out)
		return must_format("timed out after %s",
				   format_time((double)map_options.timeout / 1e9).text);
	return must(strdup(describe_status(job->outcome.status).text));
}

static char *abridged(const char *command)
{
	return must_format("%.*s%s", LONGEST_SHOWN, command,
			   strlen(command) > LONGEST_SHOWN ? " ..." : "");
}

static void note_failure(struct results *results, const struct job *job)
{
	struct job_values values = job_values_of(job);
	char *command = template_show(&map_options.command, &values);
	char *start = abridged(command), *shown = text_printable(start), *why = explain(job);
	char *line = must_format("  #%" PRIu64 " %s: %s\n", job->number, shown, why);

	spool_add(&results->failures, line, strlen(line));
	free(line);
	free(why);
	free(shown);
	free(start);
	free(command);
}

static void log_job(struct results *results, const struct job *job)
{
	struct job_values values = job_values_of(job);
	char *command = template_show(&map_options.command, &values);

	joblog_add(&results->log,
		   &(struct record){ job->number, command, values.inputs, &job->outcome,
				     job->block_size, job->received });
	free(command);
}

/* The log comes after the output, so that a kill in between repeats a job and loses nothing. */
static void publish(struct results *results, struct job *job)
{
	if (job->folder)
		saved_write(job->folder, job->number,
			    map_options.line_buffer ? job->copies : job->streams);
	print_stream(results, job, 0);
	print_stream(results, job, 1);
	if (results->log.fd >= 0 && !job->logged)
		log_job(results, job);
}

static void count(struct counts *counts, const struct job *job, int change)
{
	counts->done += change;
	counts->inputs_done += change * job->nr_inputs;
	if (!outcome_is_success(&job->outcome)) {
		counts->failed += change;
		counts->inputs_failed += change * job->nr_inputs;
	}
}

/* A message is released last of all, for the same reason. One that goes back has not failed yet. */
static void retire(struct results *results, struct job *job)
{
	enum verdict verdict = NOT_TRIED;

	if (job->state == JOB_ENDED) {
		verdict = outcome_is_success(&job->outcome) ? SUCCEEDED : FAILED;
		publish(results, job);
	}
	if (job->held && results->source->settle(results->source, job->held, verdict) &&
	    map_options.halt == HALT_NEVER)
		count(&results->counts, job, -1);
	else if (verdict == FAILED)
		note_failure(results, job);
	if (job->has_relay)
		late_release_relay(job->number, TAILQ_FIRST(&results->unprinted)->number);
	TAILQ_REMOVE(&results->unprinted, job, unprinted);
	results->nr_unprinted--;
	results->unprinted_bytes -= job->inputs.size;
	job_free(job);
}

void results_settle(struct results *results, struct job *job, enum job_state state)
{
	job->state = state;
	buffer_free(&job->block);
	if (state == JOB_ENDED)
		count(&results->counts, job, 1);
	if (!map_options.keep_order) {
		retire(results, job);
		return;
	}
	while ((job = TAILQ_FIRST(&results->unprinted)) && job->state != JOB_OPEN)
		retire(results, job);
	if (job)
		print_lines(results, job);
}

void results_flush(void)
{
	fflush(stdout);
	if (!ferror(stdout))
		return;
	clearerr(stdout);
	output_failed(errno);
}

void results_dry_run(struct job *job)
{
	struct job_values values = job_values_of(job);
	char *command = template_show(&map_options.command, &values);
	char *shown = text_safe_for(STDOUT_FILENO, command);
	struct printer printer;

	printer_open(&printer, STDOUT_FILENO, values.inputs, false);
	printf("%s%s%s\n", printer.tag ?: "", printer.tag ? "\t" : "", shown);
	if (ferror(stdout))
		results_flush();
	printer_close(&printer);
	free(shown);
	free(command);
	job_free(job);
}

static void say_skipped(const struct results *results)
{
	const struct joblog *log = &results->log;
	uint64_t skipped = results->counts.inputs_skipped;
	char *example;

	if (!log->most_inputs)
		return;
	complain("skipped %" PRIu64 " %s%s that had succeeded, by %s", skipped,
		 map_options.pipe ? "block" : "input", skipped == 1 ? "" : "s", log->path);
	if (!log->nr_changed)
		return;
	example = abridged(log->old_command);
	complain("the command has changed since %" PRIu64 " of them ran; it was: %s",
		 log->nr_changed, example);
	free(example);
}

void results_finish(struct results *results)
{
	const struct counts *counts = &results->counts;
	struct printer printer = { .fd = STDERR_FILENO };

	results_flush();
	undo_finish();
	progress_hide(&results->progress);
	say_skipped(results);
	if (!counts->failed)
		return;
	complain("%" PRIu64 " of %" PRIu64 " failed:", counts->failed, counts->done);
	spool_read(&results->failures, print_piece, &printer);
}
