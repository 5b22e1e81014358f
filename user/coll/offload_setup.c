// SPDX-License-Identifier: MIT
/* Gives the ranks one queue for their kernel tasks. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "address.h"
#include "failure.h"
#include "offload.h"
#include "os/socket.h"

/* Every other rank has connected by now. */
static int hand_out(int listener, int fd)
{
	int guest, error = 0;

	while (!error && (guest = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
		if (coll_same_user(guest))
			error = sluice_fd_send(guest, fd, "", 1);
		close(guest);
	}
	return error ?: errno == EAGAIN ? 0 : -errno;
}

/* The ranks wait for each other in the group, which notices a death, and never on the socket. */
static int share_descriptor(struct sluice_group *group, int link, int *fd)
{
	struct address address = { .local.sun_family = AF_UNIX, .size = sizeof(address.local) };
	bool host = group->rank == 0;
	int error;

	/* Given no name, the kernel picks a free one. */
	if (host &&
	    (bind(link, &address.any, sizeof(sa_family_t)) || listen(link, SLUICE_MAX_RANKS) ||
	     getsockname(link, &address.any, &address.size)))
		return -errno;
	error = sluice_broadcast(group, &address, sizeof(address), 0, SLUICE_FOREVER);
	if (!error && !host && connect(link, &address.any, address.size))
		return -errno;
	error = error ?: sluice_barrier(group, SLUICE_FOREVER);
	if (!error && host)
		error = hand_out(link, *fd);
	error = error ?: sluice_barrier(group, SLUICE_FOREVER);
	if (error || host)
		return error;
	*fd = sluice_fd_receive(link, &address, 1);
	return MIN(*fd, 0);
}

static int share_queue(struct sluice_group *group, sluice_queue **queue)
{
	int link = coll_socket(SOCK_STREAM), error = 0, fd = -1;

	if (link < 0)
		return link;
	if (group->rank == 0)
		error = sluice_queue_open(SLUICE_QUEUE_PRIVATE, queue);
	if (!error && group->rank == 0)
		fd = sluice_queue_fd(*queue);
	error = error ?: share_descriptor(group, link, &fd);
	close(link);
	return error || group->rank == 0 ? error : sluice_queue_from_fd(fd, queue);
}

static int add_boxes(struct offload *offload)
{
	void *memory = mmap(NULL, 2 * TASK_BOX_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -errno;
	offload->memory = memory;
	return sluice_queue_add_buffer(offload->queue, memory, 2 * TASK_BOX_BYTES);
}

static int prepare(struct sluice_group *group, struct offload *offload)
{
	uint8_t missing = sluice_module_status() != 0;
	int error = sluice_allreduce(group, &missing, &missing, 1, SLUICE_U8, SLUICE_OR,
				     SLUICE_FOREVER);
	int boxes;

	if (error || missing)
		return error;
	boxes = share_queue(group, &offload->queue) ?: add_boxes(offload);
	if (boxes < 0)
		return boxes;
	return sluice_allgather(group, &boxes, offload->boxes, sizeof(boxes), SLUICE_FOREVER);
}

int coll_offload_prepare(struct sluice_group *group)
{
	int error;

	group->offload = calloc(1, sizeof(*group->offload));
	error = group->offload ? prepare(group, group->offload) : -ENOMEM;
	if (error)
		return coll_fail(group, error, "rank %u cannot set up kernel tasks: %s",
				 group->rank, sluice_strerror(error));
	return 0;
}

void coll_offload_free(struct sluice_group *group)
{
	struct offload *offload = group->offload;
	bool own = !coll_inherited(group);

	if (!offload)
		return;
	if (own && group->offloaded)
		coll_close_window(offload, false);
	if (own && offload->boxes[group->rank] > 0)
		sluice_queue_remove_buffer(offload->queue, offload->boxes[group->rank]);
	if (offload->memory)
		munmap(offload->memory, 2 * TASK_BOX_BYTES);
	sluice_request_free(offload->request);
	sluice_queue_free(offload->queue);
	free(offload);
}
