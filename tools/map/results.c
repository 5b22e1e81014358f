// SPDX-License-Identifier: MIT
#include "results.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/runner.h"
#include "common/text.h"

static bool is_terminal[2];

static FILE *stream_of(int index)
{
	return index ? stderr : stdout;
}

void results_start(struct results *results)
{
	const struct map_options *o = &map_options;

	TAILQ_INIT(&results->jobs);
	for (int i = 0; i < 2; i++)
		is_terminal[i] = isatty(STDOUT_FILENO + i);
	joblog_open(&results->log, o->joblog, o->resume, o->dry_run);
	/* A bar would get in the way of someone who types the inputs. */
	progress_start(&results->progress,
		       !o->no_progress && !o->dry_run && (o->input_path || !isatty(STDIN_FILENO)));
}

struct job *results_add(struct results *results, const char *input, uint64_t number)
{
	struct job *job = must(calloc(1, sizeof(*job)));
	size_t size = strlen(input) + 1;

	job->order_size = sizeof(*job->order) + size;
	job->order = must(malloc(job->order_size));
	job->order->number = number;
	memcpy(job->order->input, input, size);
	TAILQ_INSERT_TAIL(&results->jobs, job, link);
	results->nr_jobs++;
	return job;
}

/* An input is the user's text, not orders for a terminal. The result is malloc'd. */
static char *safe_for(int stream, const char *text)
{
	return is_terminal[stream] ? text_printable(text) : must(strdup(text));
}

static void print_output(struct results *results, struct job *job)
{
	for (int i = 0; i < 2; i++) {
		char *tag, last;

		if (!job->streams[i].first)
			continue;
		tag = map_options.tag ? safe_for(i, job->order->input) : NULL;
		progress_hide(&results->progress);
		last = spool_print(&job->streams[i], stream_of(i), tag);
		if (is_terminal[i])
			results->progress.mid_line = last != '\n';
		free(tag);
	}
}

static char *explain(const struct job *job)
{
	if (job->mishap)
		return must(strdup(job->mishap));
	if (job->outcome.timed_out)
		return must_format("timed out after %s",
				   format_time(map_options.timeout / 1e9).text);
	return must(strdup(runner_ending(job->outcome.status).text));
}

static void note_failure(struct results *results, const struct job *job, const char *command)
{
	char *shown = text_printable(command), *why = explain(job);
	char *line = must_format("  #%" PRIu64 " %s: %s\n", job->order->number, shown, why);

	spool_add(&results->failures, line, strlen(line));
	free(line);
	free(why);
	free(shown);
}

/* The log comes after the output, so that a kill in between repeats a job and loses nothing. */
static void publish(struct results *results, struct job *job)
{
	const struct order *order = job->order;
	bool failed = !outcome_is_success(&job->outcome), logged = results->log.fd >= 0;
	size_t size = job->streams[0].size;
	char *command;

	print_output(results, job);
	if (!failed && !logged)
		return;
	command = template_show(&map_options.command, order->input, order->number);
	if (logged)
		joblog_add(&results->log, order->number, order->input, command, &job->outcome,
			   size);
	if (failed)
		note_failure(results, job, command);
	free(command);
}

static void retire(struct results *results, struct job *job)
{
	if (job->state == JOB_ENDED)
		publish(results, job);
	TAILQ_REMOVE(&results->jobs, job, link);
	results->nr_jobs--;
	spool_clear(&job->streams[0]);
	spool_clear(&job->streams[1]);
	free(job->mishap);
	free(job->order);
	free(job);
}

void results_settle(struct results *results, struct job *job)
{
	if (!map_options.keep_order) {
		retire(results, job);
		return;
	}
	while ((job = TAILQ_FIRST(&results->jobs)) && job->state != JOB_OPEN)
		retire(results, job);
}

void results_dry_run(const char *input, uint64_t number)
{
	char *command = template_show(&map_options.command, input, number);
	char *shown = safe_for(0, command), *tag = map_options.tag ? safe_for(0, input) : NULL;

	printf("%s%s%s\n", tag ?: "", tag ? "\t" : "", shown);
	if (ferror(stdout))
		flush_or_die(stdout);
	free(tag);
	free(shown);
	free(command);
}

void results_list_failures(struct results *results)
{
	const struct counts *counts = &results->counts;

	progress_hide(&results->progress);
	if (!counts->failed)
		return;
	complain("%" PRIu64 " of %" PRIu64 " failed:", counts->failed, counts->done);
	spool_print(&results->failures, stderr, NULL);
}
