/* SPDX-License-Identifier: MIT */
/* Sends and receives. They take no turn: any thread that waits for one advances them all. */
#ifndef SLUICE_COLL_MESSAGES_H
#define SLUICE_COLL_MESSAGES_H

#include "request.h"

int coll_message_run(struct sluice_group *group, const struct sluice_group_call *call,
		     int64_t timeout);
/* After an error the request is still the caller's. */
int coll_message_start(struct sluice_group *group, struct sluice_request *request);
/* Returns 0 once it has ended, or the wait's own error. */
int coll_message_await(struct sluice_request *request, struct caller *caller);

bool coll_messages_pending(const struct sluice_group *group);
void coll_messages_free(struct sluice_group *group);

#endif
