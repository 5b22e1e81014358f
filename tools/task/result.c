// SPDX-License-Identifier: MIT
/* A task's result, in words and as an exit status. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "common/supervisor.h"
#include "file.h"
#include "task.h"

const char *const kind_names[SLUICE_NR_TASK_KINDS] = {
	"command", "copy", "reduce", "walk", "sleep", "nop",
};

const char *const state_names[SLUICE_NR_TASK_STATES] = {
	"waiting", "queued", "running", "done", "failed", "cancelled",
};

const char *const reason_names[SLUICE_NR_REASONS] = {
	NULL,	   "exit",   "signal", "error",	 "spool",
	"timeout", "worker", "cancel", "orphan", "skipped",
};

static const char *const plain_reasons[SLUICE_NR_REASONS] = {
	[SLUICE_REASON_NONE] = "",
	[SLUICE_REASON_TIMEOUT] = "timed out",
	[SLUICE_REASON_WORKER] = "its worker died",
	[SLUICE_REASON_CANCEL] = "on request",
	[SLUICE_REASON_ORPHAN] = "its submitter left",
};

#define PHRASE(...)                                                      \
	({                                                               \
		struct phrase phrase;                                    \
		snprintf(phrase.text, sizeof(phrase.text), __VA_ARGS__); \
		phrase;                                                  \
	})

struct phrase explain(const struct sluice_task_result *result)
{
	if (result->kind == SLUICE_TASK_WALK && result->state == SLUICE_TASK_DONE)
		return PHRASE("walked in %s", format_time((double)result->value / 1e9).text);
	if (result->reason == SLUICE_REASON_WORKER && result->code == ESHUTDOWN)
		return PHRASE("cut off by a reboot");
	switch (result->reason) {
	case SLUICE_REASON_EXIT:
		return PHRASE("%s", describe_status(W_EXITCODE(result->code, 0)).text);
	case SLUICE_REASON_SIGNAL:
		return PHRASE("%s", describe_status(W_EXITCODE(0, result->code)).text);
	case SLUICE_REASON_ERROR:
		return PHRASE("could not run: %s", strerror(result->code));
	case SLUICE_REASON_SPOOL:
		return PHRASE("could not store its output: %s", strerror(result->code));
	case SLUICE_REASON_SKIPPED:
		return PHRASE("skipped: task %llu did not succeed", result->value);
	default:
		return PHRASE("%s", plain_reasons[result->reason]);
	}
}

static const char *why_queued(const struct sluice_task_result *result,
			      const struct sluice_queue_state *state)
{
	if (state->paused)
		return "the queue is paused";
	if (result->flags & SLUICE_TASK_STALLED)
		return "its worker is stopped";
	if (result->attempts)
		return "to run again";
	if (result->kind != SLUICE_TASK_COMMAND)
		return "for a CPU";
	return result->flags & SLUICE_TASK_PINNED ? "for a slot on its CPU" : "for a slot";
}

struct phrase remark(const struct sluice_task_entry *entry, const struct sluice_queue_state *state)
{
	const struct sluice_task_result *result = &entry->result;
	struct phrase why = explain(result);

	if (entry->blocker)
		return PHRASE("for task %llu", entry->blocker);
	if (result->state == SLUICE_TASK_WAITING)
		return PHRASE("for its %s", result->attempts ? "backoff" : "delay");
	if (result->state == SLUICE_TASK_QUEUED)
		return PHRASE("%s", why_queued(result, state));
	if (result->state == SLUICE_TASK_RUNNING && result->reason)
		return PHRASE("stopping: %.100s", why.text);
	if (result->attempts > 1)
		return PHRASE("%.100s%sattempt %u", why.text, *why.text ? ", " : "",
			      result->attempts);
	return why;
}

static void put_word(FILE *to, const char *word)
{
	if (*word && !word[strspn(word, PLAIN_CHARACTERS)]) {
		fputs(word, to);
		return;
	}
	fputc('\'', to);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", to);
		else
			fputc(*word, to);
	fputc('\'', to);
}

char *shell_words(char *const *argv)
{
	char *text = NULL;
	size_t size;
	FILE *to = must(open_memstream(&text, &size));

	for (char *const *word = argv; *word; word++) {
		if (word != argv)
			fputc(' ', to);
		put_word(to, *word);
	}
	return must(fclose(to) ? NULL : text);
}

void complain_of(const struct sluice_task_result *result)
{
	if (result->reason == SLUICE_REASON_SKIPPED)
		complain(
			"task %llu was skipped: it depends on task %llu, which failed or was cancelled",
			result->id, result->value);
	else
		complain("task %llu %s: %s", result->id, state_names[result->state],
			 explain(result).text);
}

int pass_on_status(const struct sluice_task_result *result)
{
	switch (result->reason) {
	case SLUICE_REASON_NONE:
	case SLUICE_REASON_EXIT:
		return result->code;
	case SLUICE_REASON_SIGNAL:
		/* A shell says nothing of these two either. */
		if (result->code != SIGINT && result->code != SIGPIPE)
			complain_of(result);
		return 128 + result->code;
	default:
		complain_of(result);
		return result->reason == SLUICE_REASON_TIMEOUT ? EXIT_TIMEOUT : EXIT_INTERNAL;
	}
}
