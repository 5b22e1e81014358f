// SPDX-License-Identifier: MIT
/*
 * The caller may be large and have threads, so its worker is a new program and not a fork. Over a
 * socket on its standard input that gets a struct handover, the descriptors, and the record.
 */
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "os/socket.h"
#include "worker.h"

struct handover {
	uint64_t size; /* of the record */
	uint32_t flags;
	uint16_t has_folder, has_file;
};

static int send_all(int socket, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		ssize_t sent = send(socket, bytes + at, size - at, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return -errno;
		at += sent < 0 ? 0 : sent;
	}
	return 0;
}

static int receive_all(int socket, char *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		ssize_t got = recv(socket, bytes + at, size - at, 0);

		if (!got || (got < 0 && errno != EINTR))
			return got ? -errno : -EPIPE;
		at += got < 0 ? 0 : got;
	}
	return 0;
}

static int send_worker(int socket, const sluice_worker *worker, const int *streams)
{
	struct handover handover = { worker->record->header.size, worker->flags,
				     worker->folder >= 0, worker->file >= 0 };
	int err = sluice_fd_send(socket, worker->fd, &handover, sizeof(handover));

	if (!err && handover.has_folder)
		err = sluice_fd_send(socket, worker->folder, "", 1);
	if (!err && handover.has_file)
		err = sluice_fd_send(socket, worker->file, "", 1);
	for (int i = 0; streams && i < 3 && !err; i++)
		err = sluice_fd_send(socket, streams[i], "", 1);
	return err ?: send_all(socket, (const char *)worker->record, handover.size);
}

static int receive_fd(int socket, bool expected, int *fd)
{
	char byte;

	*fd = expected ? sluice_fd_receive(socket, &byte, 1) : -1;
	return expected && *fd < 0 ? *fd : 0;
}

static int receive_record(int socket, size_t size, struct record **out)
{
	struct record *record = size < sizeof(*record) ? NULL : task_record_alloc(size);
	int err;

	if (!record)
		return size < sizeof(*record) ? -EPROTO : -ENOMEM;
	err = receive_all(socket, (char *)record, size);
	if (!err && !task_record_is_valid(record, size))
		err = -EPROTO;
	record->header.size = size;
	*out = record;
	return err;
}

static int receive_worker(int socket, sluice_worker *worker, int streams[3])
{
	struct handover handover;
	int err;

	worker->fd = sluice_fd_receive(socket, &handover, sizeof(handover));
	if (worker->fd < 0)
		return worker->fd;
	worker->flags = handover.flags;
	err = receive_fd(socket, handover.has_folder, &worker->folder);
	err = err ?: receive_fd(socket, handover.has_file, &worker->file);
	for (int i = 0; i < 3 && !err; i++)
		err = receive_fd(socket, worker->flags & SLUICE_WORKER_STREAMS, &streams[i]);
	return err ?: receive_record(socket, handover.size, &worker->record);
}

int sluice_worker_receive(int socket, sluice_worker **out)
{
	SLUICE_DEFER_CANCEL();
	sluice_worker *worker = task_worker_alloc();
	int streams[3] = { -1, -1, -1 };
	int err = worker ? receive_worker(socket, worker, streams) : -ENOMEM;

	for (int i = 0; i < 3 && streams[i] >= 0; i++) {
		if (!err && dup2(streams[i], i) < 0)
			err = -errno;
		close(streams[i]);
	}
	if (err)
		sluice_worker_free(worker);
	else
		*out = worker;
	return err;
}

static int spawn(const char *program, int input, pid_t *pid)
{
	static char *const argv[] = { "sluice", "worker", "--receive", NULL };
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);

	if (error)
		return -error;
	error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	error = error ?: posix_spawnp(pid, program ?: argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

/* The process that this starts exits once its child, the worker, is on its own. */
static int launch(const sluice_worker *worker, const int *streams, const char *program)
{
	int ends[2], status = 0, err;
	bool sent;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	err = spawn(program, ends[1], &pid);
	close(ends[1]);
	sent = !err && !send_worker(ends[0], worker, streams);
	close(ends[0]);
	if (err)
		return err;
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	return sent && !status ? 0 : -ECHILD;
}

static void keep_unstarted(sluice_queue *queue, sluice_worker *worker)
{
	worker->next = NULL;
	while (!__atomic_compare_exchange_n(&queue->unstarted, &worker->next, worker, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

static sluice_worker *take_unstarted(sluice_queue *queue)
{
	return __atomic_exchange_n(&queue->unstarted, NULL, __ATOMIC_ACQUIRE);
}

int launch_batch(sluice_queue *queue, const struct batch *batch, const int *streams,
		 const char *program)
{
	sluice_worker *worker;
	int err = task_worker_submit(queue, batch, streams ? SLUICE_WORKER_STREAMS : 0, &worker);

	if (err)
		return err;
	err = launch(worker, streams, program);
	/* A search gives -EACCES if it finds nothing and PATH has a folder that is closed to us. */
	if ((err == -ENOENT || err == -EACCES) && !streams) {
		keep_unstarted(queue, worker);
		return 0;
	}
	if (err)
		task_worker_discard(queue, batch, worker);
	else
		sluice_worker_free(worker);
	return err;
}

void launch_abandon(sluice_queue *queue)
{
	for (sluice_worker *worker = take_unstarted(queue), *next; worker; worker = next) {
		next = worker->next;
		sluice_worker_free(worker);
	}
}

int sluice_queue_start_worker(sluice_queue *queue, const char *program)
{
	SLUICE_DEFER_CANCEL();
	int err = 0;

	for (sluice_worker *worker = take_unstarted(queue), *next; worker; worker = next) {
		next = worker->next;
		err = err ?: launch(worker, NULL, program);
		if (err)
			keep_unstarted(queue, worker);
		else
			sluice_worker_free(worker);
	}
	return err;
}

int sluice_queue_stream(sluice_queue *queue, const struct sluice_task *task, const int fds[3],
			const char *program, uint64_t *id)
{
	SLUICE_DEFER_CANCEL();
	struct sluice_task bound = *task;
	struct batch batch;
	int err;

	if (task->kind != SLUICE_TASK_COMMAND || task->retries)
		return -EINVAL;
	bound.flags |= SLUICE_TASK_BOUND;
	err = task_batch_build(&batch, &bound, 1);
	batch.ids = id;
	err = err ?: launch_batch(queue, &batch, fds, program);
	task_batch_free(&batch);
	return err;
}
