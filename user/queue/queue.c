// SPDX-License-Identifier: MIT
/* A queue's handle, and the calls that ask about its tasks. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "history.h"
#include "ids.h"
#include "launch.h"
#include "os/backend.h"
#include "os/wait.h"

#define DISMISS_TIMEOUT 10000000000LL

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
	SLUICE_DEFER_CANCEL();

	if (!queue)
		return;
	launch_abandon(queue);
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

int queue_collect(sluice_queue *queue, const uint64_t *ids, size_t count,
		  struct sluice_task_result *results, unsigned int flags)
{
	struct sluice_collect args = {
		.ids = ADDRESS(ids), .results = ADDRESS(results), .count = count, .flags = flags
	};

	return queue_ioctl(queue, SLUICE_QUEUE_COLLECT, &args);
}

int sluice_queue_results(sluice_queue *queue, const uint64_t *ids, size_t count,
			 struct sluice_task_result *results)
{
	struct sluice_collect args = { .ids = ADDRESS(ids),
				       .results = ADDRESS(results),
				       .count = count };

	if (count > SLUICE_MAX_IDS)
		return -E2BIG;
	return history_ioctl(queue, SLUICE_QUEUE_COLLECT, &args, ids, count);
}

int sluice_queue_cancel(sluice_queue *queue, uint64_t id)
{
	return history_ioctl(queue, SLUICE_QUEUE_CANCEL, &id, &id, 1);
}

int sluice_queue_set_priority(sluice_queue *queue, uint64_t id, int priority)
{
	struct sluice_set_priority args = { .id = id, .priority = priority };

	return history_ioctl(queue, SLUICE_QUEUE_SET_PRIORITY, &args, &id, 1);
}

int sluice_queue_set_slots(sluice_queue *queue, unsigned int slots)
{
	return queue_ioctl(queue, SLUICE_QUEUE_SET_SLOTS, &(__u64){ slots });
}

int sluice_queue_pause(sluice_queue *queue, bool paused)
{
	return queue_ioctl(queue, SLUICE_QUEUE_SET_PAUSED, &(__u64){ paused });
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

int sluice_queue_state(sluice_queue *queue, struct sluice_queue_state *state)
{
	SLUICE_DEFER_CANCEL();
	struct sluice_stats args = {};
	struct store store;
	int err = queue_ioctl(queue, SLUICE_QUEUE_STATS, &args);

	if (err || state->size < sizeof(*state))
		return err ?: -EINVAL;
	state->next_id = args.next_id;
	state->slots = args.queue.slots;
	state->used_slots = args.used_slots;
	state->paused = args.paused;
	if (queue_is_private(queue))
		return 0;
	if (!task_store_open(&store, queue, false))
		state->next_id = MAX(state->next_id, ids_of_others(&store, queue));
	task_store_close(&store);
	return 0;
}

static bool idle_workers_have_left(void *queue)
{
	struct sluice_queue_stats stats;

	return sluice_queue_stats(queue, &stats, NULL, 0) || stats.workers == stats.busy_workers;
}

int sluice_queue_dismiss(sluice_queue *queue)
{
	int err = sluice_queue_set_slots(queue, 0);

	return err   ?:
		       sluice_poll_until(idle_workers_have_left, queue,
					 sluice_deadline(DISMISS_TIMEOUT));
}
