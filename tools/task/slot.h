/* SPDX-License-Identifier: MIT */
/*
 * A slot is a worker's child that supervises one command at a time. The worker sends it orders over
 * a socket, and it answers each start with a byte. When the socket closes it ends its command.
 */
#ifndef SLUICE_TOOLS_TASK_SLOT_H
#define SLUICE_TOOLS_TASK_SLOT_H

#include <sluice/worker.h>

struct slot_order {
	size_t index;
	size_t request; /* an enum sluice_worker_request */
};

enum slot_answer {
	SLOT_IDLE,
	SLOT_LEAVING, /* the command left processes behind, which a later stop must not reach */
};

_Noreturn void slot_main(sluice_worker *worker, int socket);
/* Fails an attempt of a command that cannot be started, for the negative errno @error. */
void slot_fail(sluice_worker *worker, size_t index, int error);

#endif
