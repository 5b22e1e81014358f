// SPDX-License-Identifier: MIT
/*
 * `sluice worker`: a thread for each slot takes a command, runs it and reports it. Timeouts,
 * cancelling, and the cleaning up after this process's death are the module's.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/runner.h"
#include "task.h"

#define SLOT_STACK (256 * 1024L)

enum {
	OPTION_DETACH = 0x100,
	OPTION_STOP,
	OPTION_IDLE
};

struct request {
	unsigned int slots;
	int64_t idle;
	bool detach;
	bool stop;
};

static const struct argp_option options[] = {
	{ "jobs", 'j', "N", 0, "run up to N commands at once (default: one for each CPU)", 0 },
	{ "detach", OPTION_DETACH, NULL, 0, "go on in the background", 0 },
	{ "idle", OPTION_IDLE, "T", 0, "leave after T without work, or if there is another worker",
	  0 },
	{ "stop", OPTION_STOP, NULL, 0, "tell all workers to finish what they run, and leave", 0 },
	{}
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case 'j':
		request->slots = option_integer("-j", arg, 1, SLUICE_MAX_SLOTS);
		return 0;
	case OPTION_IDLE:
		request->idle = option_time("--idle", arg) ?: 1;
		return 0;
	case OPTION_DETACH:
		request->detach = true;
		return 0;
	case OPTION_STOP:
		request->stop = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.doc = "Run your queue's commands: those submitted with this process's credentials and "
	       "sandbox. A submit starts a worker if there is none, so start one only to choose -j.\v"
	       "Example:\n  sluice worker -j 1 --detach",
};

static int enter(const void *job)
{
	return sluice_job_enter(job);
}

/* Returns the command's wait status, or a negative errno. */
static int run_job(struct sluice_job *job)
{
	struct run_spec spec = {
		.argv = job->argv,
		.envp = job->envp,
		.fds = { job->fds[0], job->fds[1], job->fds[2] },
		.prepare = enter,
		.arg = job,
	};
	struct run run;
	int err = runner_start(&run, &spec);

	sluice_job_spool(job, err ? -1 : run.pidfd);
	if (err)
		return err;
	while (runner_wait(&run, NULL, 0))
		;
	return run.status;
}

static void *run_slot(void *queue)
{
	struct sluice_job *job;
	int err;

	while (!(err = sluice_job_take(queue, &job)))
		sluice_job_finish(job, run_job(job));
	if (err == -EPERM)
		die(EXIT_FAILURE, "this worker's limits, cgroup or sandbox have changed");
	if (err != -ESHUTDOWN)
		die_errno(EXIT_FAILURE, err, "cannot take a command");
	return NULL;
}

/* Whoever started the worker may have left it anything, and commands must not inherit that. */
static void start_afresh(void)
{
	struct rlimit files;
	sigset_t none;

	closefrom(3);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	umask(077);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

/* Returns in a new session, with a pipe. The first process exits when told on it, or with us. */
static int detach(void)
{
	int ready[2], status = 0;
	char byte;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	if (pipe2(ready, O_CLOEXEC))
		die_errno(EXIT_FAILURE, errno, "cannot make a pipe");
	pid = fork();
	if (pid < 0)
		die_errno(EXIT_FAILURE, errno, "cannot fork");
	close(ready[pid ? 1 : 0]);
	if (!pid) {
		setsid();
		signal(SIGHUP, SIG_DFL);
		signal(SIGTERM, SIG_DFL);
		return ready[1];
	}
	if (read(ready[0], &byte, 1) != 1)
		waitpid(pid, &status, 0);
	exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Lets go of the starter's streams, which a shell's $(...) waits for, and of its folder. */
static void finish_detaching(int ready)
{
	int null = open("/dev/null", O_RDWR);

	if (null < 0 || chdir("/"))
		die_errno(EXIT_FAILURE, errno, "cannot detach");
	for (int fd = 0; fd < 3; fd++)
		dup2(null, fd);
	close(null);
	if (write(ready, "", 1) == 1)
		close(ready);
}

static int be_worker(const struct request *request)
{
	static pthread_t threads[SLUICE_MAX_SLOTS];
	pthread_attr_t attributes;
	sluice_queue *queue;
	unsigned int started;
	int ready, err;

	start_afresh();
	ready = request->detach ? detach() : -1;
	runner_init(0);
	queue = open_queue(EXIT_FAILURE);
	err = sluice_queue_serve(queue, request->slots, request->idle);
	if (err == -EBUSY)
		return EXIT_SUCCESS;
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot serve the queue");
	if (request->detach)
		finish_detaching(ready);

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SLOT_STACK);
	/* Under a limit on processes, fewer slots are better than none. */
	for (started = 0; started + 1 < request->slots; started++)
		if (pthread_create(&threads[started], &attributes, run_slot, queue))
			break;
	run_slot(queue);
	while (started--)
		pthread_join(threads[started], NULL);
	return EXIT_SUCCESS;
}

/* Returns once the idle workers have let go of the module. */
static int stop(void)
{
	sluice_queue *queue = open_queue(EXIT_FAILURE);
	int64_t deadline = sluice_now() + 10000 * MILLISECOND;
	struct sluice_queue_stats stats;
	int err;

	while (!(err = sluice_queue_dismiss(queue) ?: sluice_queue_stats(queue, &stats, NULL, 0)) &&
	       stats.workers > stats.busy_workers) {
		if (sluice_now() > deadline)
			die(EXIT_FAILURE, "a worker does not leave; is it stopped?");
		usleep(2000);
	}
	if (err)
		die_errno(EXIT_FAILURE, err, "cannot reach the workers");
	if (stats.workers)
		complain("commands are still running; their worker leaves when they end");
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct request request = {};

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	if (request.stop && (request.slots || request.idle || request.detach))
		die(EXIT_USAGE, "--stop takes no other option");
	if (request.stop)
		return stop();
	request.slots = request.slots ?: MIN(sysconf(_SC_NPROCESSORS_ONLN), SLUICE_MAX_SLOTS);
	return be_worker(&request);
}

const struct command worker_command = { "worker", "run the queue's commands", run };
