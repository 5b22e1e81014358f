// SPDX-License-Identifier: MIT
/* A task's result, in words and as an exit status. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "common/runner.h"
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
	switch (result->reason) {
	case SLUICE_REASON_EXIT:
		return PHRASE("%s", runner_ending(W_EXITCODE(result->code, 0)).text);
	case SLUICE_REASON_SIGNAL:
		return PHRASE("%s", runner_ending(W_EXITCODE(0, result->code)).text);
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
