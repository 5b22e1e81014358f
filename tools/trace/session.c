// SPDX-License-Identifier: MIT
#include "session.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"

#define ROUND_TIME 20000000
#define SHORT_ROUNDS 10 /* before each try of long ones */
#define DEFAULT_MIN_STALL 10000000
#define MIN_BUFFER 4096
#define MAX_BUFFER (1 << 30)

enum {
	OPTION_COUNTERS = 0x200,
	OPTION_BUFFER,
	OPTION_MIN_STALL
};

static error_t parse_target(int key, char *arg, struct argp_state *state)
{
	struct session *session = state->input;

	switch (key) {
	case 'p':
		session->options.pid = option_integer("-p", arg, 1, INT32_MAX);
		return 0;
	case 'd':
		session->duration = option_time("-d", arg);
		if (session->duration <= 0)
			argp_error(state, "-d: the time must be more than 0");
		return 0;
	case ARGP_KEY_ARG:
		session->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		if (session->command && session->options.pid)
			argp_error(state, "give either -p or a command, not both");
		session->options.children = session->command != NULL;
		session->options.failure_status = session->command ? EXIT_INTERNAL : EXIT_FAILURE;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp session_argp = {
	.options =
		(const struct argp_option[]){
			{ "pid", 'p', "PID", 0, "Follow this running process and its descendants",
			  0 },
			{ "duration", 'd', "T", 0, "Stop after this long, and end CMD", 0 },
			{},
		},
	.parser = parse_target,
};

static void add_counters(struct capture_options *options, const char *list)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	for (char **name = names; *name; name++) {
		struct counter counter = counter_parse(g_strstrip(*name));

		if (options->nr_counters == TRACE_MAX_COUNTERS)
			die(EXIT_USAGE, "--counters: at most %d", TRACE_MAX_COUNTERS);
		options->counters[options->nr_counters++] = counter;
	}
}

static int64_t parse_min_stall(const char *text)
{
	int64_t time = option_time("--min-stall", text);

	if (time < LEAST_MIN_STALL)
		die(EXIT_USAGE, "--min-stall: the time must be at least 100us");
	return time;
}

static error_t parse_buffer(int key, char *arg, struct argp_state *state)
{
	struct session *session = state->input;

	if (key == OPTION_COUNTERS)
		add_counters(&session->options, arg);
	else if (key == ARGP_KEY_INIT)
		session->options.min_stall = DEFAULT_MIN_STALL;
	else if (key == OPTION_MIN_STALL)
		session->options.min_stall = parse_min_stall(arg);
	else if (key == OPTION_BUFFER)
		session->options.buffer_size = option_size("--buffer", arg, MIN_BUFFER, MAX_BUFFER);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp session_buffer_argp = {
	.options =
		(const struct argp_option[]){
			{ "counters", OPTION_COUNTERS, "EVENT,...", 0,
			  "Count up to four events for each thread and task, such as cache-misses, "
			  "instructions, cycles or page-faults",
			  0 },
			{ "min-stall", OPTION_MIN_STALL, "T", 0,
			  "Take the stacks of each wait that lasts this long (10ms)", 0 },
			{ "buffer", OPTION_BUFFER, "SIZE", 0,
			  "The kernel's buffer for each CPU (8M)", 0 },
			{},
		},
	.parser = parse_buffer,
};

static int open_target(const struct session *session)
{
	pid_t pid = session->options.pid;
	int fd = pidfd_open(pid, 0);

	if (fd < 0 && errno == ESRCH)
		die(EXIT_USAGE, "there is no process %d", pid);
	if (fd < 0 && (errno == EINVAL || errno == ENOENT))
		die(EXIT_USAGE, "%d is a thread; give its process, the Tgid in /proc/%d/status",
		    pid, pid);
	if (fd < 0)
		die_errno(EXIT_FAILURE, errno, "cannot watch process %d", pid);
	return fd;
}

void session_open(struct session *session)
{
	session->target_fd = session->options.pid ? open_target(session) : -1;
	session->capture = capture_open(&session->options);
}

static void start_command(struct session *session)
{
	struct run_spec spec = { .argv = session->command,
				 .fds = { 0, 1, 2 },
				 .may_use_terminal = true };
	int error;

	fflush(stdout);
	error = supervisor_init(0, NULL) ?: supervisor_start(&session->run, &spec);
	if (error)
		die_errno(EXIT_INTERNAL, error, "cannot start %s", session->command[0]);
	session->running = true;
}

void session_start(struct session *session)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) {
		signal(SIGHUP, SIG_DFL);
		sigaddset(&signals, SIGHUP);
	}
	if (session->hears_requests)
		sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (session->signal_fd < 0)
		die_errno(session->options.failure_status, errno, "cannot watch for signals");

	capture_start(session->capture);
	session->deadline = session->duration ? (uint64_t)sluice_now() + session->duration :
						UINT64_MAX;
	if (session->command)
		start_command(session);
	/* Or libdw would wait for a server, while the kernel's buffers fill. */
	if (!session->options.sampling)
		unsetenv("DEBUGINFOD_URLS");
}

/* Returns whether it asks for the end. */
static bool take_signal(struct session *session)
{
	struct signalfd_siginfo info;

	if (read(session->signal_fd, &info, sizeof(info)) != sizeof(info))
		return true;
	if (info.ssi_signo == SIGUSR1) {
		session->requested = true;
		return false;
	}
	/* The terminal signals its whole group. */
	if (!session->run.shares_terminal || info.ssi_code != SI_KERNEL)
		session->stop_signal = info.ssi_signo;
	return true;
}

/* A target's tasks are its work too, so the trace goes on until they have ended. */
static bool tasks_remain(struct session *session)
{
	int64_t tasks = capture_tasks_in_flight(session->capture);

	if (tasks > 0 && !session->told_of_tasks)
		complain("waiting for the tasks that it submitted (%" PRId64 "); Ctrl-C stops",
			 tasks);
	session->told_of_tasks = true;
	return tasks > 0;
}

enum {
	SIGNALS,
	ALARM,
	TARGET,
	NR_SOURCES
};

/* Returns whether the target has just ended. */
static bool watch_target(struct session *session, struct pollfd *sources, uint64_t time)
{
	if (session->running) {
		supervisor_wait(&session->run, sources, TARGET, sluice_now() + time);
		session->running = !session->run.ended;
		return session->run.ended;
	}
	ppoll(sources, NR_SOURCES, &(struct timespec){ .tv_nsec = time }, NULL);
	if (sources[TARGET].revents) {
		close(session->target_fd);
		session->target_fd = -1;
	}
	return sources[TARGET].revents;
}

/* Waits for up to a round. Returns whether the trace goes on. */
static bool wait_round(struct session *session)
{
	struct pollfd sources[NR_SOURCES] = { [SIGNALS] = { session->signal_fd, POLLIN, 0 },
					      [ALARM] = { -1, POLLIN, 0 },
					      [TARGET] = { session->target_fd, POLLIN, 0 } };
	bool has_target = session->command || session->options.pid, just_ended;
	uint64_t now = sluice_now(), time = ROUND_TIME;

	session->timed_out = now >= session->deadline;
	if (session->timed_out)
		return false;
	if (session->short_rounds < SHORT_ROUNDS) {
		session->short_rounds++;
	} else if (session->longest_round > ROUND_TIME) {
		time = session->longest_round;
		sources[ALARM].fd = capture_set_alarm(session->capture);
	}
	just_ended = watch_target(session, sources, MIN(time, session->deadline - now));
	if (just_ended || (sources[ALARM].revents && sluice_now() - now < ROUND_TIME))
		session->short_rounds = 0;
	if (sources[SIGNALS].revents && take_signal(session))
		return false;
	/* Its end is signalled before its last switch, so the trace takes one more round. */
	return just_ended || !has_target || session->running || session->target_fd >= 0 ||
	       tasks_remain(session);
}

const struct round *session_next(struct session *session)
{
	const struct round *round;

	if (session->ended)
		return NULL;
	session->ended = !wait_round(session);
	if (session->ended)
		return capture_stop(session->capture);
	round = capture_poll(session->capture);
	if (capture_is_urgent(session->capture))
		session->short_rounds = 0;
	return round;
}

/* After a signal it may take its time, as it could without the tracer. */
static void stop_command(struct session *session)
{
	struct pollfd signals = { session->signal_fd, POLLIN, 0 };
	struct run *run = &session->run;

	if (session->timed_out)
		supervisor_stop(run, SIGTERM);
	while (!run->ended) {
		if (session->stop_signal)
			kill(run->shares_terminal ? run->pid : -run->pid, session->stop_signal);
		session->stop_signal = 0;
		if (supervisor_wait(run, &signals, 1, SLUICE_FOREVER) == RUN_READY)
			take_signal(session);
	}
}

int session_close(struct session *session)
{
	bool cut_short = session->running && session->timed_out;
	int status;

	fflush(stdout);
	if (session->running)
		stop_command(session);
	capture_free(session->capture);
	close(session->signal_fd);
	status = session->run.status;
	if (!session->command || cut_short)
		return EXIT_SUCCESS;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
