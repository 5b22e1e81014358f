/* SPDX-License-Identifier: MIT */
/* A queue's handle. */
#ifndef SLUICE_QUEUE_QUEUE_H
#define SLUICE_QUEUE_QUEUE_H

#include <errno.h>
#include <sys/ioctl.h>

#include <sluice/worker.h>

#include "os/cancel.h"
#include "os/util.h"
#include "uapi/queue.h"

#define ADDRESS(pointer) ((__u64)(uintptr_t)(pointer))

/* Names one queue under one load of the module, and so the series that an id belongs to. */
struct queue_tag {
	uint64_t epoch, serial;
};

struct sluice_queue {
	int fd;
	struct sluice_identity identity;
	sluice_worker *unstarted; /* a list that is changed atomically: see launch.c */
};

static inline int module_ioctl(int fd, unsigned int cmd, const void *arg)
{
	int ret = ioctl(fd, cmd, arg);

	return ret < 0 ? -errno : ret;
}

static inline int queue_ioctl(const sluice_queue *queue, unsigned int cmd, const void *arg)
{
	return module_ioctl(queue->fd, cmd, arg);
}

static inline bool queue_is_private(const sluice_queue *queue)
{
	return queue->identity.flags & SLUICE_OPEN_PRIVATE;
}

static inline struct queue_tag queue_tag(const sluice_queue *queue)
{
	return (struct queue_tag){ queue->identity.epoch, queue->identity.serial };
}

static inline bool queue_has_tag(const sluice_queue *queue, struct queue_tag tag)
{
	return tag.epoch == queue->identity.epoch && tag.serial == queue->identity.serial;
}

int queue_collect(sluice_queue *queue, const uint64_t *ids, size_t count,
		  struct sluice_task_result *results, unsigned int flags);

#endif
