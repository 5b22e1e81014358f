/* SPDX-License-Identifier: MIT */
/* What the parts of the queue's client share. */
#ifndef SLUICE_QUEUE_CLIENT_H
#define SLUICE_QUEUE_CLIENT_H

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "os/os.h"
#include "uapi/queue.h"

#define ADDRESS(pointer) ((__u64)(uintptr_t)(pointer))

/* Objects that are dear to make, left for the next thread that needs one. */
struct spares {
	void *slots[16];
};

struct sluice_queue {
	int fd;
	struct sluice_identity identity;
	bool no_uring; /* the kernel refused it */
	struct spares rings;
	struct spares jobs;
};

static inline int queue_ioctl(const sluice_queue *queue, unsigned int cmd, const void *arg)
{
	int ret = ioctl(queue->fd, cmd, arg);

	return ret < 0 ? -errno : ret;
}

/* queue.c */

void *spare_take(struct spares *spares);	      /* NULL if there is none */
bool spare_keep(struct spares *spares, void *object); /* false if there is no room */

/* uring.c */

struct step {
	unsigned int cmd;
	const void *arg;
	int result; /* -ECANCELED after a step that failed */
};

#define MAX_STEPS 4

/* Performs @steps in order, in one system call where io_uring is allowed. Ignores signals. */
void queue_perform(sluice_queue *queue, struct step *steps, unsigned int count);
void queue_free_rings(sluice_queue *queue);

/*
 * command.c. A command's text is its words. Its context is this header, its folder, its spool
 * folder and its environment. Each string ends with a NUL.
 */

#define CONTEXT_VERSION 1

/* The socket at which a submitter hands out its own standard streams. */
struct lender {
	pid_t pid; /* 0: the output is spooled */
	socklen_t size;
	struct sockaddr_un address;
};

struct context_header {
	uint32_t version;
	uint32_t umask;
	int32_t nice;
	struct lender lender;
	rlim_t limits[RLIM_NLIMITS];
	cpu_set_t cpus[8];
};

struct bytes {
	char *data;
	size_t size;
};

struct unpacked {
	struct context_header header;
	char **argv; /* malloc'd, with envp; the strings stay where they were */
	char **envp;
	const char *folder;
	const char *spool;
};

int command_pack_text(char *const *argv, struct bytes *text);
int command_pack_context(const char *spool, const struct lender *lender, struct bytes *context);
int command_unpack(struct bytes text, struct bytes context, struct unpacked *command);
void command_label(char *const *argv, char label[SLUICE_LABEL_SIZE]);

/* submit.c */

int queue_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
		 const struct lender *lender, uint64_t *ids);

/* spool.c */

struct spool_file {
	char *path;
	int fd; /* -1 until there is output */
	uint64_t bytes;
};

int spool_begin(const sluice_queue *queue, const char *folder, uint64_t id,
		struct spool_file *file);
int spool_append(struct spool_file *file, int stream, const void *data, size_t size);
int spool_end(struct spool_file *file);
int spool_replay(FILE *file, const int to[2], uint64_t expected);
void spool_remove(const sluice_queue *queue, uint64_t id);
void spool_sweep(sluice_queue *queue);

/* stream.c */

int stream_borrow(sluice_queue *queue, uint64_t id, const struct lender *lender, int fds[3]);

#endif
