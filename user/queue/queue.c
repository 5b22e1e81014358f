// SPDX-License-Identifier: MIT
/* A queue's handle, and the calls that ask about its tasks. */
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

void *spare_take(struct spares *spares)
{
	void *object = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(spares->slots) && !object; i++)
		object = __atomic_exchange_n(&spares->slots[i], NULL, __ATOMIC_ACQUIRE);
	return object;
}

bool spare_keep(struct spares *spares, void *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(spares->slots); i++)
		if (__sync_bool_compare_and_swap(&spares->slots[i], NULL, object))
			return true;
	return false;
}

int sluice_queue_from_fd(int fd, sluice_queue **out)
{
	sluice_queue *queue = calloc(1, sizeof(*queue));
	int err;

	if (!queue)
		return -ENOMEM;
	queue->fd = fd;
	err = queue_ioctl(queue, SLUICE_QUEUE_IDENTIFY, &queue->identity);
	if (err) {
		free(queue);
		return err == -ENOTTY ? -EBADF : err;
	}
	*out = queue;
	return 0;
}

int sluice_queue_open(unsigned int flags, sluice_queue **out)
{
	__u64 arg = flags & SLUICE_QUEUE_PRIVATE ? SLUICE_OPEN_PRIVATE : 0;
	int control = sluice_control(), fd, err;

	if (flags & ~SLUICE_QUEUE_PRIVATE)
		return -EINVAL;
	if (control < 0)
		return control;
	fd = ioctl(control, SLUICE_QUEUE_OPEN, &arg);
	if (fd < 0)
		return -errno;
	err = sluice_queue_from_fd(fd, out);
	if (err)
		close(fd);
	return err;
}

int sluice_queue_fd(sluice_queue *queue)
{
	return queue->fd;
}

void sluice_queue_free(sluice_queue *queue)
{
	if (!queue)
		return;
	queue_free_rings(queue);
	for (size_t i = 0; i < ARRAY_SIZE(queue->jobs.slots); i++)
		free(queue->jobs.slots[i]);
	close(queue->fd);
	free(queue);
}

int sluice_queue_add_buffer(sluice_queue *queue, void *address, size_t size)
{
	struct sluice_add_buffer args = { .address = ADDRESS(address), .size = size };

	return queue_ioctl(queue, SLUICE_QUEUE_ADD_BUFFER, &args);
}

int sluice_queue_remove_buffer(sluice_queue *queue, int buffer)
{
	return queue_ioctl(queue, SLUICE_QUEUE_REMOVE_BUFFER, &(__u64){ buffer });
}

/* By ioctl, since a signal cannot withdraw a wait from io_uring. */
int sluice_queue_wait(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout)
{
	struct sluice_wait_tasks args = { .ids = ADDRESS(ids), .count = count, .timeout = timeout };
	int err = count > SLUICE_MAX_IDS ? -E2BIG : queue_ioctl(queue, SLUICE_QUEUE_WAIT, &args);

	return err == -ETIMEDOUT && !timeout ? -EAGAIN : err;
}

static int collect(sluice_queue *queue, const uint64_t *ids, size_t count,
		   struct sluice_task_result *results, unsigned int flags)
{
	struct sluice_collect args = {
		.ids = ADDRESS(ids), .results = ADDRESS(results), .count = count, .flags = flags
	};

	return count > SLUICE_MAX_IDS ? -E2BIG : queue_ioctl(queue, SLUICE_QUEUE_COLLECT, &args);
}

int sluice_queue_results(sluice_queue *queue, const uint64_t *ids, size_t count,
			 struct sluice_task_result *results)
{
	return collect(queue, ids, count, results, 0);
}

int sluice_queue_clear(sluice_queue *queue, const uint64_t *ids, size_t count)
{
	struct sluice_task_result results[128];

	for (size_t at = 0; at < count; at += ARRAY_SIZE(results)) {
		size_t some = MIN(count - at, ARRAY_SIZE(results));
		int ret = collect(queue, ids + at, some, results, SLUICE_COLLECT_CLEAR);

		if (ret < 0)
			return ret;
		for (size_t i = 0; i < some; i++)
			if (results[i].kind == SLUICE_TASK_COMMAND && results[i].attempts &&
			    results[i].state >= SLUICE_TASK_DONE)
				spool_remove(queue, results[i].id);
	}
	return 0;
}

int sluice_queue_cancel(sluice_queue *queue, uint64_t id)
{
	return queue_ioctl(queue, SLUICE_QUEUE_CANCEL, &id);
}

int sluice_queue_list(sluice_queue *queue, uint64_t first, struct sluice_task_entry *entries,
		      size_t count)
{
	struct sluice_list args = { .first = first,
				    .entries = ADDRESS(entries),
				    .count = MIN(count, INT_MAX) };

	return queue_ioctl(queue, SLUICE_QUEUE_LIST, &args);
}

int sluice_queue_stats(sluice_queue *queue, struct sluice_queue_stats *stats,
		       struct sluice_cpu_stats *cpus, size_t count)
{
	struct sluice_stats args = { .cpus = ADDRESS(cpus), .count = MIN(count, INT_MAX) };
	int err = queue_ioctl(queue, SLUICE_QUEUE_STATS, &args);

	*stats = args.queue;
	return err;
}

int sluice_queue_dismiss(sluice_queue *queue)
{
	return queue_ioctl(queue, SLUICE_QUEUE_DISMISS, NULL);
}

/* 1 if the caller's sandbox has commands and no worker, else 0 or an error. */
static int needs_worker(sluice_queue *queue)
{
	struct sluice_stats args = {};

	return queue_ioctl(queue, SLUICE_QUEUE_STATS, &args) ?: (int)args.unserved;
}

int sluice_queue_start_worker(sluice_queue *queue, const char *program)
{
	static char *const argv[] = { "sluice", "worker", "--detach", "--idle", "5s", NULL };
	int status = 0, ret = needs_worker(queue);
	pid_t pid;

	if (ret <= 0)
		return ret;
	if (queue->identity.flags & SLUICE_OPEN_PRIVATE)
		return -EINVAL;
	ret = posix_spawnp(&pid, program ?: argv[0], NULL, NULL, argv, environ);
	if (ret)
		return -ret;
	/* That process ends once the worker serves. */
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	if (status)
		return -ECHILD;
	ret = needs_worker(queue);
	return ret > 0 ? -EPERM : ret;
}
