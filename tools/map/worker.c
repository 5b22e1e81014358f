// SPDX-License-Identifier: MIT
/*
 * A worker's side: it runs one command, and hands over its output a buffer at a time. So it needs
 * no disk, and a command that outruns the master waits as it would on any pipe.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "common/runner.h"
#include "map.h"

#define BUFFER_SIZE (256 * 1024)
/* A larger report stays here until it is fetched, and would be lost if the next command killed us. */
#define SMALL_OUTPUT 3072
/* How long a command's children, such as a `>(tee log)`, may go on writing once it has ended. */
#define LINGER_NS 500000000
/* Enough to empty a pipe of the largest size. */
#define MAX_LATE_READS 16

enum {
	OUT,
	ERR,
	STOP,
	TICK,
	NR_SOURCES
};

static struct {
	int null; /* 0 until the first command */
	struct pollfd sources[NR_SOURCES];
	int write_ends[2]; /* kept open, so that the command's exit wakes us once and not thrice */
	bool ticking, may_follow;
	struct run run;
	int64_t began, lingers_until; /* the second is 0 while the command runs */
	unsigned int late_reads;
	struct outcome outcome;
	uint32_t sizes[2]; /* of what is in the buffers */
} self;

static char buffers[2][BUFFER_SIZE];

static int set_up(void)
{
	sigset_t stop;

	map_stop_signals(&stop);
	for (int i = 0; i < NR_SOURCES; i++)
		self.sources[i].events = POLLIN;
	self.sources[STOP].fd = signalfd(-1, &stop, SFD_CLOEXEC);
	self.sources[TICK].fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	self.null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (self.sources[STOP].fd < 0 || self.sources[TICK].fd < 0 || self.null < 0)
		return -errno;
	gethostname(self.outcome.host, sizeof(self.outcome.host) - 1);
	return runner_init(1);
}

static void close_stream(int stream)
{
	close(self.sources[stream].fd);
	self.sources[stream].fd = -1;
}

static void close_write_ends(void)
{
	close(self.write_ends[OUT]);
	close(self.write_ends[ERR]);
}

/* The timer runs on from one short command to the next, which is cheaper than setting it. */
static void set_ticking(bool on)
{
	struct timespec period = { .tv_nsec = on ? SHORT_NS : 0 };

	if (self.ticking != on)
		timerfd_settime(self.sources[TICK].fd, 0, &(struct itimerspec){ period, period },
				NULL);
	self.ticking = on;
}

static bool has_turned_slow(void)
{
	struct pollfd *tick = &self.sources[TICK];
	uint64_t count;

	if (!tick->revents || read(tick->fd, &count, sizeof(count)) < 0 ||
	    sluice_now() - self.began < SHORT_NS)
		return false;
	set_ticking(false);
	return true;
}

static int launch(const struct order *order)
{
	struct run_spec spec = { .fds = { self.null }, .timeout = map_options.timeout };
	int out[2] = { -1, -1 }, err[2] = { -1, -1 }, error = 0;
	char **argv = template_argv(&map_options.command, order->input, order->number);

	if (pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC))
		error = -errno;
	spec.argv = argv;
	spec.fds[STDOUT_FILENO] = self.write_ends[OUT] = out[1];
	spec.fds[STDERR_FILENO] = self.write_ends[ERR] = err[1];
	self.sources[OUT].fd = out[0];
	self.sources[ERR].fd = err[0];
	error = error ?: runner_start(&self.run, &spec);
	template_free(argv);
	if (error) {
		close_write_ends();
		close_stream(OUT);
		close_stream(ERR);
	}
	return error;
}

/* Returns whether a buffer is full. */
static bool read_streams(void)
{
	uint32_t *sizes = self.sizes;

	for (int i = OUT; i <= ERR; i++) {
		struct pollfd *source = &self.sources[i];
		ssize_t got = 0;

		if (source->revents & POLLIN)
			got = read(source->fd, buffers[i] + sizes[i], BUFFER_SIZE - sizes[i]);
		if (got > 0)
			sizes[i] += got;
		else if (source->revents)
			close_stream(i);
		source->revents = 0;
	}
	return sizes[OUT] == BUFFER_SIZE || sizes[ERR] == BUFFER_SIZE;
}

/* Returns whether to report although it has not ended. */
static bool await_command(void)
{
	struct outcome *outcome = &self.outcome;
	struct signalfd_siginfo info;
	int ready = runner_wait(&self.run, self.sources, NR_SOURCES);

	/* Ctrl-C comes from the terminal and again from the master, but the command gets it once. */
	if (ready > 0 && self.sources[STOP].revents &&
	    read(self.sources[STOP].fd, &info, sizeof(info)) > 0 && !self.run.stopping)
		runner_stop(&self.run, info.ssi_signo);
	if (ready)
		return ready > 0 && has_turned_slow();
	close_write_ends();
	outcome->status = self.run.status;
	outcome->timed_out = self.run.timed_out;
	/* One that was told to stop has not done its work, whatever it says. */
	if (self.run.stopping && !self.run.timed_out && !outcome->status)
		outcome->status = SIGTERM;
	outcome->seconds = (sluice_now() - self.began) / 1e9;
	self.lingers_until = sluice_now() + LINGER_NS;
	return false;
}

/* What the command wrote is read however late it is, but a child that never stops is cut off. */
static void await_stragglers(void)
{
	int64_t left = self.lingers_until - sluice_now();
	struct timespec time = { .tv_nsec = left > 0 ? left : 0 };
	bool more = ppoll(self.sources, 2, &time, NULL);

	if (more && (left > 0 || self.late_reads++ < MAX_LATE_READS))
		return;
	close_stream(OUT);
	close_stream(ERR);
	self.sources[OUT].revents = self.sources[ERR].revents = 0;
}

static bool has_ended(void)
{
	return self.lingers_until && self.sources[OUT].fd < 0 && self.sources[ERR].fd < 0;
}

static int continue_command(struct sluice_call *call)
{
	uint32_t *sizes = self.sizes;
	struct report *report;
	bool slow = false;

	sizes[OUT] = sizes[ERR] = 0;
	do {
		if (self.lingers_until)
			await_stragglers();
		else
			slow = await_command();
	} while (!read_streams() && !has_ended() && !slow);

	report = must(sluice_return_space(call, sizeof(*report) + sizes[OUT] + sizes[ERR]));
	self.may_follow = has_ended() && outcome_is_success(&self.outcome) &&
			  sizes[OUT] + sizes[ERR] <= SMALL_OUTPUT;
	*report = (struct report){
		has_ended(), self.may_follow, self.outcome, { sizes[OUT], sizes[ERR] }
	};
	memcpy(mempcpy(report->bytes, buffers[OUT], sizes[OUT]), buffers[ERR], sizes[ERR]);
	return 0;
}

static int start_command(struct sluice_call *call)
{
	struct timespec now;
	int error;

	if (!self.null) {
		error = set_up();
		if (error)
			die_errno(EXIT_FAILURE, error, "cannot set up a worker");
	}
	clock_gettime(CLOCK_REALTIME, &now);
	self.outcome.started = now.tv_sec + now.tv_nsec / 1e9;
	self.began = sluice_now();
	self.lingers_until = self.late_reads = 0;
	self.may_follow = false;
	set_ticking(true);
	error = launch(call->args.data);
	if (error)
		return sluice_fail(call, -ECHILD, "cannot start it: %s", strerror(-error));
	return continue_command(call);
}

static int follow_command(struct sluice_call *call)
{
	return self.may_follow ? start_command(call) : 0;
}

const struct sluice_function map_functions[] = {
	{ "follow", follow_command },
	{ "start", start_command },
	{ "continue", continue_command },
	{},
};
