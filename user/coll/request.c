// SPDX-License-Identifier: MIT
/*
 * Started calls. A collective waits in a list until its turn comes. The group's thread then runs it
 * as a blocking call, unless a thread that has nothing to do but wait for it gets there first.
 */
#include "request.h"

#include <stdlib.h>
#include <string.h>

#include "collective.h"
#include "failure.h"
#include "messages.h"
#include "os/thread.h"
#include "turn.h"
#include "wait.h"

void sluice_request_free(sluice_request *request)
{
	if (request && !sluice_add(&request->references, -1))
		free(request);
}

void coll_request_end(struct sluice_request *request, int result)
{
	struct sluice_group *group = request->group;
	bool started = request->started, message = coll_is_message(request->call.kind);

	if (started && request->call.done)
		request->call.done(request->call.context, result);
	request->result = result;
	sluice_swap(&request->ended, true);
	sluice_notify_one(message ? &group->inbox : &group->turn.event);
	if (started)
		sluice_request_free(request);
}

int coll_need_thread(struct sluice_group *group, struct progress_thread *thread,
		     void *(*body)(void *group))
{
	int error = 0;

	if (sluice_load(&thread->running))
		return 0;
	pthread_mutex_lock(&group->lock);
	if (!thread->running)
		error = sluice_thread_start("sluice-group", body, group, &thread->thread);
	sluice_store(&thread->running, !error);
	pthread_mutex_unlock(&group->lock);
	return error ? coll_fail(group, error, "rank %u cannot start a thread", group->rank) : 0;
}

static void stop_thread(struct progress_thread *thread)
{
	if (!thread->running)
		return;
	sluice_notify_one(&thread->work.event);
	pthread_join(thread->thread, NULL);
}

void coll_stop_threads(struct sluice_group *group)
{
	if (sluice_load(&group->serving) != sluice_load(&group->tickets) ||
	    coll_messages_pending(group))
		coll_fail(group, -ECANCELED, "rank %u left with calls pending", group->rank);
	sluice_swap(&group->stopping, true);
	stop_thread(&group->collective_thread);
	stop_thread(&group->message_thread);
}

static bool first_has_turn(const struct sluice_group *group)
{
	return sluice_load(&group->nr_started) &&
	       sluice_load(&group->first_ticket) == sluice_load(&group->serving);
}

/* Takes the started collective whose turn it is, if there is one and it is not after @last. */
static struct sluice_request *claim(struct sluice_group *group, const struct sluice_request *last)
{
	struct sluice_request *request = NULL;

	pthread_mutex_lock(&group->lock);
	if (first_has_turn(group) &&
	    (!last || (int32_t)(last->ticket - group->first_ticket) >= 0)) {
		request = TAILQ_FIRST(&group->started);
		TAILQ_REMOVE(&group->started, request, queued);
		sluice_store(&group->nr_started, group->nr_started - 1);
		if (group->nr_started)
			sluice_store(&group->first_ticket, TAILQ_FIRST(&group->started)->ticket);
	}
	pthread_mutex_unlock(&group->lock);
	return request;
}

static void run_claimed(struct sluice_request *request, bool background)
{
	struct sluice_group *group = request->group;
	int error;

	group->caller = (struct caller){ .deadline = request->deadline, .background = background };
	error = coll_perform(group, &request->call);
	coll_pass_turn(group);
	coll_request_end(request, error);
}

static bool has_work(void *context)
{
	const struct sluice_group *group = ((struct waiter *)context)->group;

	return first_has_turn(group) ||
	       (sluice_load(&group->stopping) && !sluice_load(&group->nr_started));
}

static void *run_collectives(void *context)
{
	struct sluice_group *group = context;
	struct waiter waiter = { group, .peer = OWN_THREAD };

	while (!sluice_load(&group->stopping) || sluice_load(&group->nr_started)) {
		struct sluice_request *request = claim(group, NULL);

		if (request)
			run_claimed(request, true);
		else
			coll_wait_out(&waiter, &group->collective_thread.work.event, has_work);
	}
	return NULL;
}

static int start_collective(struct sluice_group *group, struct sluice_request *request)
{
	int error = coll_need_thread(group, &group->collective_thread, run_collectives);

	if (error)
		return error;
	pthread_mutex_lock(&group->lock);
	request->ticket = coll_take_ticket(group);
	if (!group->nr_started)
		sluice_store(&group->first_ticket, request->ticket);
	TAILQ_INSERT_TAIL(&group->started, request, queued);
	sluice_add(&group->nr_started, 1);
	pthread_mutex_unlock(&group->lock);
	sluice_notify_one(&group->collective_thread.work.event);
	return 0;
}

/* A list that the call does not read need not be valid. */
static const struct iovec *copy_list(const struct sluice_request *request, struct iovec *copy,
				     const struct iovec *list, enum trait each, enum trait at_root)
{
	const struct sluice_group *group = request->group;
	unsigned int traits = coll_kinds[request->call.kind].traits;

	if (!list || !(traits & each) || (traits & at_root && request->call.root != group->rank))
		return NULL;
	return memcpy(copy, list, group->ranks * sizeof(*list));
}

int sluice_group_start(sluice_group *group, const struct sluice_group_call *call, int64_t timeout,
		       sluice_request **out)
{
	int error = coll_check_call(group, call) ?: coll_failure(group);
	struct sluice_request *request;
	size_t blocks;

	if (error)
		return error;
	blocks = call->send_blocks || call->recv_blocks ? group->ranks : 0;
	request = malloc(sizeof(*request) + 2 * blocks * sizeof(struct iovec));
	if (!request)
		return coll_fail(group, -ENOMEM, "rank %u ran out of memory", group->rank);
	*request = (struct sluice_request){ .group = group,
					    .call = *call,
					    .started = true,
					    .references = out ? 2 : 1,
					    .deadline = sluice_deadline(timeout) };
	request->call.send_blocks = copy_list(request, request->blocks, call->send_blocks,
					      SENDS_EACH, FROM_ROOT);
	request->call.recv_blocks = copy_list(request, request->blocks + blocks, call->recv_blocks,
					      RECEIVES_EACH, TO_ROOT);
	error = coll_is_message(call->kind) ? coll_message_start(group, request) :
					      start_collective(group, request);
	if (error)
		free(request);
	else if (out)
		*out = request;
	return error;
}

struct request_wait {
	struct waiter waiter;
	const struct sluice_request *request;
};

static bool has_ended(void *context)
{
	return sluice_load(&((struct request_wait *)context)->request->ended);
}

static int await_collective(struct sluice_request *request, struct caller *caller)
{
	struct sluice_group *group = request->group;
	struct request_wait wait = { { group, caller, .peer = OWN_THREAD }, request };
	/* A collective cannot be left half done, so only a wait that nothing ends may run one. */
	bool patient = caller->timeout < 0 && !group->options.interrupted && !sluice_in_coroutine();
	struct sluice_request *claimed;

	while (patient && (claimed = claim(group, request)))
		run_claimed(claimed, false);
	return has_ended(&wait) ? 0 : coll_wait(&wait.waiter, &group->turn.event, has_ended, NULL);
}

int sluice_request_wait(sluice_request *request, int64_t timeout)
{
	struct caller caller = { .timeout = timeout };
	int error;

	if (sluice_load(&request->ended))
		return request->result;
	if (coll_inherited(request->group))
		return -EPERM;
	error = coll_is_message(request->call.kind) ? coll_message_await(request, &caller) :
						      await_collective(request, &caller);
	if (sluice_load(&request->ended))
		return request->result;
	return error == -ETIMEDOUT ? -EINPROGRESS : error;
}
