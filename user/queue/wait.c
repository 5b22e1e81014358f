// SPDX-License-Identifier: MIT
/* Waiting for tasks. A thread sleeps in the module, and all else waits for a watch descriptor. */
#include <stdlib.h>
#include <unistd.h>

#include "chan/select.h"
#include "history.h"
#include "os/fd_event.h"

int sluice_queue_watch(sluice_queue *queue, const uint64_t *ids, size_t count)
{
	struct sluice_watch_tasks args = { .ids = ADDRESS(ids), .count = count };

	if (count > SLUICE_MAX_IDS)
		return -E2BIG;
	return history_ioctl(queue, SLUICE_QUEUE_WATCH, &args, ids, count);
}

static int sleep_in_module(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout)
{
	struct sluice_wait_tasks args = { .ids = ADDRESS(ids), .count = count, .timeout = timeout };
	int err = count > SLUICE_MAX_IDS ?
			  -E2BIG :
			  history_ioctl(queue, SLUICE_QUEUE_WAIT, &args, ids, count);

	return err == -ETIMEDOUT && !timeout ? -EAGAIN : err;
}

/* A case's object is the queue, its data and size are the ids, and its state is the event. */
static struct sluice_fd_event *event_of(const struct sluice_case *c)
{
	return (struct sluice_fd_event *)(uintptr_t)c->state[0];
}

static ssize_t tasks_attempt(struct sluice_case *c)
{
	int err = sleep_in_module(c->object, c->data, c->size, 0);

	return err == -EAGAIN ? SLUICE_NOT_YET : err;
}

static int tasks_enter(struct sluice_case *c, struct sluice_wait *wait, struct sluice_event **event)
{
	SLUICE_DEFER_CANCEL();
	int fd = sluice_queue_watch(c->object, c->data, c->size), err;
	struct sluice_fd_event *fd_event;

	if (fd < 0)
		return fd;
	fd_event = malloc(sizeof(*fd_event));
	err = fd_event ? sluice_fd_event_start(fd_event, fd) : -ENOMEM;
	close(fd);
	if (err) {
		free(fd_event);
		return err;
	}
	c->state[0] = (uintptr_t)fd_event;
	*event = &fd_event->event;
	return 0;
}

static bool tasks_ready(struct sluice_case *c)
{
	return sluice_fd_event_ready(event_of(c));
}

static ssize_t tasks_leave(struct sluice_case *c, bool wanted)
{
	sluice_fd_event_stop(event_of(c));
	free(event_of(c));
	return SLUICE_NOT_YET;
}

static const struct sluice_case_ops tasks_ops = {
	.attempt = tasks_attempt,
	.enter = tasks_enter,
	.ready = tasks_ready,
	.leave = tasks_leave,
};

struct sluice_case sluice_case_tasks(sluice_queue *queue, const uint64_t *ids, size_t count)
{
	return (struct sluice_case){
		.ops = &tasks_ops, .object = queue, .data = (void *)ids, .size = count
	};
}

int sluice_queue_wait(sluice_queue *queue, const uint64_t *ids, size_t count, int64_t timeout)
{
	struct sluice_case c = sluice_case_tasks(queue, ids, count);

	if (sluice_in_coroutine())
		return (int)sluice_await(&c, timeout);
	return sleep_in_module(queue, ids, count, timeout);
}
