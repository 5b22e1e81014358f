// SPDX-License-Identifier: MIT
/* A worker's side of a command: take it, set its process up, store its output, and report. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

/* After a command has ended, how long its children may keep writing to its output. */
#define LINGER 1000000000
#define PIPE_SIZE (64 * 1024)

struct job {
	struct sluice_job public;
	sluice_queue *queue;
	struct unpacked command;
	int pipes[2]; /* from its standard output and error, or -1 */
	struct spool_file spool;
	int spool_error;
	char piece[PIPE_SIZE];
	char bytes[SLUICE_MAX_COMMAND]; /* only what a command fills is ever touched */
};

int sluice_queue_serve(sluice_queue *queue, unsigned int slots, int64_t idle)
{
	struct sluice_serve args = { .idle = idle, .slots = slots };
	int err = idle < 0 ? -EINVAL : queue_ioctl(queue, SLUICE_QUEUE_SERVE, &args);

	if (!err)
		spool_sweep(queue);
	return err;
}

static void close_all(int *fds, int count)
{
	for (int i = 0; i < count; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
		fds[i] = -1;
	}
}

/* The output passes through the worker, as a command may ignore a full disk and exit with 0. */
static int open_pipes(struct job *job)
{
	int *fds = job->public.fds, ends[2];

	fds[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (fds[0] < 0)
		return -errno;
	for (int stream = 0; stream < 2; stream++) {
		if (pipe2(ends, O_CLOEXEC))
			return -errno;
		job->pipes[stream] = ends[0];
		fds[1 + stream] = ends[1];
	}
	return spool_begin(job->queue, job->command.spool, job->public.id, &job->spool);
}

static int job_open(struct job *job, sluice_queue *queue, const struct sluice_take *taken)
{
	struct unpacked *command = &job->command;
	struct context_header *header = &command->header;
	int err;

	job->public = (struct sluice_job){ .id = taken->id, .fds = { -1, -1, -1 } };
	job->queue = queue;
	job->pipes[0] = job->pipes[1] = -1;
	job->spool = (struct spool_file){ .fd = -1 };
	job->spool_error = 0;
	command->argv = NULL;
	err = command_unpack((struct bytes){ job->bytes, taken->text_size },
			     (struct bytes){ job->bytes + taken->text_size, taken->context_size },
			     command);
	if (err)
		return err;
	job->public.argv = command->argv;
	job->public.envp = command->envp;
	job->public.folder = command->folder;
	if (taken->cpu >= 0) {
		CPU_ZERO_S(sizeof(header->cpus), header->cpus);
		CPU_SET_S(taken->cpu, sizeof(header->cpus), header->cpus);
	}
	if (header->lender.pid)
		return stream_borrow(queue, taken->id, &header->lender, job->public.fds);
	return open_pipes(job);
}

static void job_recycle(sluice_queue *queue, struct job *job)
{
	if (!spare_keep(&queue->jobs, job))
		free(job);
}

int sluice_job_take(sluice_queue *queue, struct sluice_job **out)
{
	for (;;) {
		struct job *job = spare_take(&queue->jobs) ?: malloc(sizeof(*job));
		struct sluice_take taken = {};
		int err;

		if (!job)
			return -ENOMEM;
		taken.buffer = ADDRESS(job->bytes);
		err = queue_ioctl(queue, SLUICE_QUEUE_TAKE, &taken);
		if (err) {
			job_recycle(queue, job);
			return err;
		}
		err = job_open(job, queue, &taken);
		if (!err) {
			*out = &job->public;
			return 0;
		}
		sluice_job_finish(&job->public, err);
	}
}

/* The hard limits are the submitter's already: they are part of the sandbox. */
static int set_limits(const rlim_t *limits)
{
	struct rlimit limit;

	for (int i = 0; i < RLIM_NLIMITS; i++) {
		if (getrlimit(i, &limit))
			return -errno;
		if (limit.rlim_cur != limits[i] &&
		    setrlimit(i, &(struct rlimit){ limits[i], limit.rlim_max }))
			return -errno;
	}
	return 0;
}

static int cannot_enter(const char *folder, int error)
{
	const char *const parts[] = { "sluice: cannot enter ", folder, "\n" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (write(STDERR_FILENO, parts[i], strnlen(parts[i], PIPE_BUF)) < 0)
			break;
	return -error;
}

int sluice_job_enter(const struct sluice_job *public)
{
	const struct job *job = container_of(public, const struct job, public);
	const struct context_header *header = &job->command.header;
	int error;

	/* EINVAL: its CPU has just gone offline, and the worker's own are as good as any. */
	if (sched_setaffinity(0, sizeof(header->cpus), header->cpus) && errno != EINVAL)
		return -errno;
	/* A worker that is nicer than the submitter cannot undo that. */
	setpriority(PRIO_PROCESS, 0, header->nice);
	umask(header->umask);
	if (chdir(public->folder))
		return cannot_enter(public->folder, errno);
	error = set_limits(header->limits);
	return error ?: queue_ioctl(job->queue, SLUICE_QUEUE_ENTER, &public->id);
}

/* If the spool is full, the pipes close, so that the command does not run on for nothing. */
static void spool_piece(struct job *job, int stream)
{
	ssize_t got = read(job->pipes[stream], job->piece, sizeof(job->piece));

	if (got > 0)
		job->spool_error = spool_append(&job->spool, stream, job->piece, got);
	else if (!got)
		close_all(&job->pipes[stream], 1);
	if (job->spool_error)
		close_all(job->pipes, 2);
}

/* Stores what the pipes hold now. However slow the disk, that has all that the command wrote. */
static void spool_remainder(struct job *job)
{
	for (int stream = 0; stream < 2; stream++) {
		int held = 0;

		ioctl(job->pipes[stream], FIONREAD, &held);
		for (; held > 0 && job->pipes[stream] >= 0; held -= PIPE_SIZE)
			spool_piece(job, stream);
	}
}

void sluice_job_spool(struct sluice_job *public, int pidfd)
{
	struct job *job = container_of(public, struct job, public);
	int64_t deadline = sluice_deadline(pidfd < 0 ? LINGER : SLUICE_FOREVER);

	close_all(public->fds, 3);
	while (job->pipes[0] >= 0 || job->pipes[1] >= 0) {
		struct pollfd fds[] = { { job->pipes[0], POLLIN, 0 },
					{ job->pipes[1], POLLIN, 0 },
					{ pidfd, POLLIN, 0 } };
		int64_t left = deadline - sluice_now();

		if (left <= 0) {
			spool_remainder(job);
			close_all(job->pipes, 2);
			return;
		}
		if (poll(fds, ARRAY_SIZE(fds), pidfd < 0 ? (int)(left / 1000000) + 1 : -1) < 0)
			continue;
		for (int stream = 0; stream < 2; stream++)
			if (fds[stream].revents && job->pipes[stream] >= 0)
				spool_piece(job, stream);
		if (fds[2].revents) {
			pidfd = -1;
			deadline = sluice_deadline(LINGER);
		}
	}
}

static struct sluice_finish outcome(int status, int spool_error)
{
	if (spool_error)
		return (struct sluice_finish){ .reason = SLUICE_REASON_SPOOL,
					       .code = -spool_error };
	if (status < 0)
		return (struct sluice_finish){ .reason = SLUICE_REASON_ERROR, .code = -status };
	if (WIFSIGNALED(status))
		return (struct sluice_finish){ .reason = SLUICE_REASON_SIGNAL,
					       .code = WTERMSIG(status) };
	return (struct sluice_finish){ .reason = status ? SLUICE_REASON_EXIT : SLUICE_REASON_NONE,
				       .code = WEXITSTATUS(status) };
}

int sluice_job_finish(struct sluice_job *public, int status)
{
	struct job *job = container_of(public, struct job, public);
	sluice_queue *queue = job->queue;
	int end_error = spool_end(&job->spool);
	struct sluice_finish args = outcome(status, job->spool_error ?: end_error);

	args.id = public->id;
	args.value = job->spool.bytes;
	close_all(public->fds, 3);
	close_all(job->pipes, 2);
	free(job->command.argv);
	job_recycle(queue, job);
	return queue_ioctl(queue, SLUICE_QUEUE_FINISH, &args);
}
