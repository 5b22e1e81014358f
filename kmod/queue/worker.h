/* SPDX-License-Identifier: GPL-2.0-only */
/* Commands, and the processes that run them. */
#ifndef SLUICE_QUEUE_WORKER_H
#define SLUICE_QUEUE_WORKER_H

#include <linux/wait.h>

#include "uapi/queue.h"

struct sluice_client;
struct sluice_confinement;
struct sluice_queue;
struct sluice_task;

/* Bytes of a command. Constant but for refs. */
struct sluice_blob {
	u32 refs;
	u32 size;
	u32 slot; /* where the queue's cache of contexts may point at it */
	char data[];
};

/* The commands and workers of all processes that are confined alike. */
struct sluice_sandbox {
	struct list_head link;
	struct sluice_confinement *confinement;
	struct list_head runqueues; /* those that have queued tasks */
	wait_queue_head_t takers;
	unsigned int refs;	   /* runqueues and workers */
	unsigned int nr_runqueues; /* 0 when no command is unfinished */
	unsigned int slots;	   /* of the workers that are not leaving */
	u64 idle_since;
};

struct sluice_worker {
	struct list_head link;
	struct sluice_sandbox *sandbox; /* NULL until the descriptor serves */
	struct list_head running;
	unsigned int slots; /* 0 once it is to leave */
	u64 idle;
};

struct sluice_command {
	struct sluice_blob *text, *context;
	struct sluice_client *taker;
	struct pid *group;
};

struct sluice_sandbox *sluice_sandbox_find(struct sluice_queue *queue);
struct sluice_sandbox *sluice_sandbox_get(struct sluice_queue *queue);
void sluice_sandbox_put(struct sluice_sandbox *sandbox);
bool sluice_sandbox_is_current(const struct sluice_sandbox *sandbox);
void sluice_sandbox_witness(struct sluice_sandbox *sandbox);
void sluice_sandbox_kill(const struct sluice_sandbox *sandbox, struct pid *group, int signal);

long sluice_worker_serve(struct sluice_client *client, const struct sluice_serve *args);
long sluice_worker_take(struct sluice_client *client, struct sluice_take *args);
long sluice_worker_enter(struct sluice_client *client, u64 id);
long sluice_worker_finish(struct sluice_client *client, const struct sluice_finish *args);
void sluice_worker_release(struct sluice_client *client);
long sluice_workers_dismiss(struct sluice_queue *queue);
void sluice_workers_dispatch(struct sluice_queue *queue);

int sluice_command_prepare(struct sluice_queue *queue, struct sluice_command *command,
			   const struct sluice_command_spec *spec);
void sluice_command_release(struct sluice_queue *queue, struct sluice_command *command);
void sluice_command_signal(struct sluice_task *task, int signal);
void sluice_blob_put(struct sluice_queue *queue, struct sluice_blob *blob);

#endif
