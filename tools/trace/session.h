/* SPDX-License-Identifier: MIT */
/* What to trace and for how long: the options and the loop that all ways of tracing share. */
#ifndef TRACE_SESSION_H
#define TRACE_SESSION_H

#include "capture.h"
#include "common/command.h"
#include "common/supervisor.h"

#define LEAST_MIN_STALL 100000
#define LONG_ROUND_TIME 500000000

struct session {
	struct capture_options options;
	char **command;
	int64_t duration;      /* 0: until the target ends, or a signal */
	int64_t longest_round; /* for when little happens; 0 if all must be short */
	struct capture *capture;
	bool ended;			/* the latest round was the last */
	bool hears_requests, requested; /* by SIGUSR1 */

	struct run run;
	bool running, told_of_tasks, timed_out;
	int target_fd; /* of the process that -p names, until it ends */
	int signal_fd;
	int stop_signal; /* for the command, once the trace has ended; 0 if it has had it */
	uint64_t deadline;
	unsigned int short_rounds; /* since much last happened */
};

#define SESSION_ARGUMENTS "[-- CMD...]"

/* Children of an argp, whose input is a zeroed session: -p, -d and CMD; how to trace. */
extern const struct argp session_argp, session_buffer_argp;

void session_open(struct session *session);
/* Starts the trace, and then the command. */
void session_start(struct session *session);
/* Waits for the next round. Returns NULL after the last. */
const struct round *session_next(struct session *session);
/* Ends the command if it still runs, and returns the status to exit with. */
int session_close(struct session *session);

extern const struct command live_command, record_command, report_command, misses_command;

#endif
