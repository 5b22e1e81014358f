// SPDX-License-Identifier: MIT
/* Chains of commands through io_uring. Each caller has a ring to itself while its chain runs. */
#include <liburing.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

struct uring {
	struct io_uring ring;
	uint32_t epoch; /* a child after fork() must not use its parent's */
};

static void uring_free(struct uring *uring)
{
	io_uring_queue_exit(&uring->ring);
	free(uring);
}

static struct uring *uring_get(sluice_queue *queue)
{
	struct uring *uring;
	int err;

	while ((uring = spare_take(&queue->rings))) {
		if (uring->epoch == sluice_epoch())
			return uring;
		uring_free(uring);
	}
	uring = sluice_load(&queue->no_uring) ? NULL : malloc(sizeof(*uring));
	if (!uring)
		return NULL;
	uring->epoch = sluice_epoch();
	err = io_uring_queue_init(MAX_STEPS, &uring->ring, IORING_SETUP_COOP_TASKRUN);
	if (!err)
		return uring;
	if (err == -EPERM || err == -ENOSYS)
		__atomic_store_n(&queue->no_uring, true, __ATOMIC_RELAXED);
	free(uring);
	return NULL;
}

void queue_free_rings(sluice_queue *queue)
{
	struct uring *uring;

	while ((uring = spare_take(&queue->rings)))
		uring_free(uring);
}

static void prepare(struct io_uring_sqe *sqe, int fd, struct step *step, bool last)
{
	struct sluice_uring_cmd cmd = { .arg = ADDRESS(step->arg) };

	*sqe = (struct io_uring_sqe){
		.opcode = IORING_OP_URING_CMD,
		.flags = last ? 0 : IOSQE_IO_LINK,
		.fd = fd,
		.cmd_op = step->cmd,
		.user_data = ADDRESS(step),
	};
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, cmd), &cmd, sizeof(cmd));
}

/* Returns how many steps the ring took. They use the caller's memory, so it waits for them all. */
static unsigned int perform_in_ring(struct io_uring *ring, int fd, struct step *steps,
				    unsigned int count)
{
	struct io_uring_cqe *cqe;
	int taken;

	for (unsigned int i = 0; i < count; i++)
		prepare(io_uring_get_sqe(ring), fd, &steps[i], i + 1 == count);
	taken = io_uring_submit_and_wait(ring, count);
	for (int i = 0; i < taken; i++) {
		while (io_uring_wait_cqe(ring, &cqe))
			;
		((struct step *)io_uring_cqe_get_data(cqe))->result = cqe->res;
		io_uring_cqe_seen(ring, cqe);
	}
	return taken < 0 ? 0 : taken;
}

void queue_perform(sluice_queue *queue, struct step *steps, unsigned int count)
{
	struct uring *uring = uring_get(queue);
	unsigned int done = 0;

	if (uring) {
		done = perform_in_ring(&uring->ring, queue->fd, steps, count);
		if (done < count || !spare_keep(&queue->rings, uring))
			uring_free(uring);
	}
	for (; done < count; done++) {
		struct step *step = &steps[done];

		step->result = done && step[-1].result < 0 ? -ECANCELED : -EINTR;
		while (step->result == -EINTR)
			step->result = queue_ioctl(queue, step->cmd, step->arg);
	}
}
