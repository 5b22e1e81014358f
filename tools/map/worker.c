// SPDX-License-Identifier: MIT
/*
 * A worker runs one command, and hands over its output a buffer at a time. So it needs no disk, and
 * a command that outruns the master waits as it would on any pipe.
 */
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "common/supervisor.h"
#include "joblog.h"
#include "late.h"
#include "stop.h"

#define BUFFER_SIZE (256 * 1024)
#define INPUT_PIPE_SIZE (1024 * 1024)
/* A larger report stays here until it is fetched, and would be lost if the next command killed us. */
#define SMALL_OUTPUT 3072
/* For so long after a command's end, what its children write is still part of the job's output. */
#define LINGER_NS 500000000

static struct {
	int null; /* 0 until the first command */
	struct run run;
	struct request request;
	struct buffer details; /* the request's inputs and folder */
	struct report report;
	int64_t began, deadline;

	struct pollfd feed; /* the pipe to the command's standard input, or -1 */
	const char *unfed, *block_end;
	struct buffer block; /* a copy of what was unfed when the request's call returned */

	uint32_t sizes[2]; /* of what is in the buffers */
	bool printed;
} self;

static char buffers[2][BUFFER_SIZE];

static void set_up(void)
{
	sigset_t stop;
	int error;

	stop_signals(&stop);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	gethostname(self.report.outcome.host, sizeof(self.report.outcome.host) - 1);
	self.null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	error = self.null < 0 ? -errno : supervisor_init(SUPERVISOR_GUARD, &stop);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot set up a worker");
}

static struct job_values job_values(void)
{
	return (struct job_values){ { self.details.bytes, self.request.inputs_size },
				    self.request.number,
				    self.request.slot };
}

/* Returns the descriptor for the command's standard input, or a negative errno. */
static int open_feed(void)
{
	int ends[2];

	self.feed = (struct pollfd){ .fd = -1, .events = POLLOUT };
	if (!map_options.pipe)
		return self.null;
	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	fcntl(ends[1], F_SETPIPE_SZ, INPUT_PIPE_SIZE);
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	self.feed.fd = ends[1];
	return ends[0];
}

static void close_feed(void)
{
	if (self.feed.fd >= 0)
		close(self.feed.fd);
	self.feed.fd = -1;
}

/* A command need not read all of its block. */
static void feed(void)
{
	ssize_t wrote = write(self.feed.fd, self.unfed, self.block_end - self.unfed);

	self.unfed += wrote > 0 ? wrote : 0;
	if (self.unfed == self.block_end || (wrote < 0 && errno != EAGAIN))
		close_feed();
}

static void keep_unfed(void)
{
	self.block.size = 0;
	buffer_add(&self.block, self.unfed, self.block_end - self.unfed);
	self.unfed = self.block.bytes;
	self.block_end = self.unfed + self.block.size;
}

static int launch(void)
{
	struct run_spec spec = { .fds = { open_feed(), RUN_CAPTURE, RUN_CAPTURE },
				 .timeout = map_options.timeout };
	struct job_values values = job_values();
	char **argv;
	int error;

	if (spec.fds[0] < 0)
		return spec.fds[0];
	spec.argv = argv = template_argv(&map_options.command, &values);
	error = supervisor_start(&self.run, &spec);
	free(argv);
	if (map_options.pipe)
		close(spec.fds[0]);
	if (error)
		close_feed();
	return error;
}

/* With --line-buffer, an unfinished line stays here while there is room for it. */
static size_t size_to_send(int stream)
{
	size_t size = self.sizes[stream];
	const char *newline;

	if (!map_options.line_buffer || self.report.phase == JOB_OVER)
		return size;
	newline = memrchr(buffers[stream], '\n', size);
	if (newline)
		return newline + 1 - buffers[stream];
	return size == BUFFER_SIZE ? size : 0;
}

static int send_report(struct sluice_call *call)
{
	uint32_t *sizes = self.report.sizes;
	struct report *report;
	char *end;

	sizes[RUN_STDOUT] = size_to_send(RUN_STDOUT);
	sizes[RUN_STDERR] = size_to_send(RUN_STDERR);
	report = must(sluice_return_space(call, sizeof(*report) + sizes[0] + sizes[1]));
	*report = self.report;
	end = report->bytes;
	for (int stream = RUN_STDOUT; stream <= RUN_STDERR; stream++) {
		end = mempcpy(end, buffers[stream], sizes[stream]);
		self.sizes[stream] -= sizes[stream];
		memmove(buffers[stream], buffers[stream] + sizes[stream], self.sizes[stream]);
	}
	return 0;
}

/* Each of the handlers below returns whether it is time for a report. */
static bool on_output(enum run_event stream)
{
	char *end = buffers[stream] + self.sizes[stream];
	size_t got = supervisor_read(&self.run, stream, end, BUFFER_SIZE - self.sizes[stream]);

	self.sizes[stream] += got;
	self.printed |= !!got;
	return self.sizes[stream] == BUFFER_SIZE ||
	       (map_options.line_buffer && memchr(end, '\n', got));
}

static bool on_end(void)
{
	struct outcome *outcome = &self.report.outcome;

	close_feed();
	outcome->status = self.run.status;
	outcome->timed_out = self.run.timed_out;
	outcome->wanted_terminal = self.run.wanted_terminal;
	outcome->seconds = (double)(sluice_now() - self.began) / 1e9;
	self.deadline = sluice_now() + LINGER_NS;
	self.report.phase = CHILDREN_WRITE;
	return supervisor_output_is_open(&self.run);
}

static bool log_silent_success(void)
{
	static struct joblog log = { .fd = -1 };
	struct job_values job = job_values();
	struct record record = { job.number, NULL, job.inputs, &self.report.outcome, 0, 0 };
	char *command;
	bool logged;

	if (!self.request.may_log || self.printed)
		return false;
	if (log.fd < 0)
		log.fd = open(map_options.joblog, O_WRONLY | O_APPEND | O_CLOEXEC);
	record.command = command = template_show(&map_options.command, &job);
	logged = !joblog_try_add(&log, &record);
	free(command);
	return logged;
}

static bool on_close(void)
{
	struct report *report = &self.report;

	/* One that was told to stop has not done its work, whatever it says. */
	if (self.run.stopping && outcome_is_success(&report->outcome))
		report->outcome.status = SIGTERM;
	report->phase = JOB_OVER;
	report->has_descendants = supervisor_has_descendants(&self.run);
	report->takes_next = outcome_is_success(&report->outcome) && !report->has_descendants &&
			     self.sizes[RUN_STDOUT] + self.sizes[RUN_STDERR] <= SMALL_OUTPUT;
	if (report->takes_next && map_options.joblog)
		report->takes_next = report->logged = log_silent_success();
	return true;
}

static bool on_deadline(void)
{
	struct job_values values = job_values();

	self.deadline = SLUICE_FOREVER;
	if (!self.run.ended)
		return true;
	if (!self.run.stopping) {
		self.report.has_relay = late_start_relay(self.run.output, &values,
							 self.details.bytes + values.inputs.size);
		/* With no relay, the job lasts as long as its output does. */
		if (!self.report.has_relay)
			return false;
	}
	supervisor_close(&self.run);
	return on_close();
}

static bool handle(enum run_event event)
{
	switch (event) {
	case RUN_READY:
		feed();
		return false;
	case RUN_IDLE:
		return on_deadline();
	case RUN_ENDED:
		return on_end();
	case RUN_CLOSED:
		return on_close();
	default:
		return on_output(event);
	}
}

static int continue_job(struct sluice_call *call)
{
	while (!handle(supervisor_wait(&self.run, &self.feed, self.feed.fd >= 0, self.deadline)))
		;
	return send_report(call);
}

static void read_request(const char *bytes, size_t size)
{
	struct request *request = &self.request;

	memcpy(request, bytes + size - sizeof(*request), sizeof(*request));
	self.unfed = bytes;
	self.block_end = bytes + request->block_size;
	self.details.size = 0;
	buffer_add(&self.details, self.block_end, request->inputs_size + request->folder_size);
}

static int start_job(struct sluice_call *call)
{
	struct timespec now;
	int error;

	if (!self.null)
		set_up();
	read_request(call->args.data, call->args.size);
	clock_gettime(CLOCK_REALTIME, &now);
	self.report = (struct report){ .outcome = self.report.outcome };
	self.report.outcome.started = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
	self.began = sluice_now();
	self.printed = false;
	self.deadline = sends_early() ? self.began + SHORT_NS : SLUICE_FOREVER;
	error = launch();
	if (error)
		return sluice_fail(call, -ECHILD, "cannot start it: %s", strerror(-error));
	continue_job(call);
	if (self.feed.fd >= 0)
		keep_unfed();
	return 0;
}

static int start_next_job(struct sluice_call *call)
{
	return self.report.takes_next ? start_job(call) : 0;
}

const struct sluice_function worker_functions[] = {
	{ "start-next", start_next_job },
	{ "start", start_job },
	{ "continue", continue_job },
	{},
};
