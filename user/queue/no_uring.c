// SPDX-License-Identifier: MIT
/* In a library that is built without liburing, each step of a chain is an ioctl. */
#include "client.h"

void queue_perform(sluice_queue *queue, struct step *steps, unsigned int count)
{
	for (struct step *step = steps; step < steps + count; step++) {
		step->result = step > steps && step[-1].result < 0 ? -ECANCELED : -EINTR;
		while (step->result == -EINTR)
			step->result = queue_ioctl(queue, step->cmd, step->arg);
	}
}

void queue_free_rings(sluice_queue *queue)
{
}
