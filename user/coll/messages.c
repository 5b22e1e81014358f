// SPDX-License-Identifier: MIT
#include "messages.h"

#include <stdlib.h>

#include "failure.h"
#include "matching.h"
#include "signature.h"
#include "wait.h"

/* Waiters read the numbers without the lock. */
struct messages {
	pthread_mutex_t lock;
	struct matching matching;
	struct request_list pending;
	uint32_t nr_pending, nr_started; /* the second have no caller that is sure to wait */
	uint32_t departures;		 /* that no pending request is affected by */
	int64_t earliest;		 /* no started request has an earlier deadline */
};

static struct messages *messages_of(struct sluice_group *group)
{
	struct messages *messages = sluice_load(&group->messages);

	if (likely(messages))
		return messages;
	messages = malloc(sizeof(*messages));
	if (!messages)
		return NULL;
	*messages = (struct messages){ .lock = PTHREAD_MUTEX_INITIALIZER,
				       .pending = TAILQ_HEAD_INITIALIZER(messages->pending),
				       .earliest = SLUICE_NEVER };
	if (coll_matching_init(&messages->matching, group) ||
	    !sluice_cas(&group->messages, NULL, messages)) {
		coll_matching_free(&messages->matching);
		free(messages);
	}
	return sluice_load(&group->messages);
}

bool coll_messages_pending(const struct sluice_group *group)
{
	return group->messages && sluice_load(&group->messages->nr_pending);
}

/* In a child of fork() the lists may be half changed. */
void coll_messages_free(struct sluice_group *group)
{
	if (!group->messages || coll_inherited(group))
		return;
	coll_matching_free(&group->messages->matching);
	free(group->messages);
}

static void answer_doorbell(struct sluice_group *group)
{
	for (unsigned int word = 0; word < howmany(group->ranks, 64); word++) {
		uint64_t *doorbell = &group->self->doorbell[word], peers = sluice_load(doorbell);

		if (peers)
			peers = __atomic_exchange_n(doorbell, 0, __ATOMIC_SEQ_CST);
		for (; peers; peers &= peers - 1)
			coll_matching_serve(&group->messages->matching,
					    word * 64 + __builtin_ctzll(peers));
	}
}

/* A receive from any rank is lost once one has died, or all the others have left. */
static unsigned int missed_rank(const struct sluice_group *group, unsigned int peer)
{
	unsigned int left = 0;

	if (peer != SLUICE_ANY_RANK)
		return coll_is_gone(group, peer) ? peer : SLUICE_ANY_RANK;
	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		uint32_t state = sluice_load(&group->shared->states[rank]);

		if (state == MEMBER_DEAD || (state == MEMBER_LEFT && ++left == group->ranks - 1))
			return rank;
	}
	return SLUICE_ANY_RANK;
}

static void check_peer(struct sluice_group *group, const struct sluice_request *request)
{
	const struct request_list *complete = &group->messages->matching.complete;
	unsigned int peer = request->peer, missed = missed_rank(group, peer);

	if (missed == SLUICE_ANY_RANK || request->queue == complete)
		return;
	/* Only now: a rank may send all that is waited for, and then leave. */
	answer_doorbell(group);
	if (request->queue != complete && request->peer == peer)
		coll_fail_gone(group, missed);
	else if (request->queue != complete && coll_is_gone(group, request->peer))
		coll_fail_gone(group, request->peer);
}

static void check_peers(struct sluice_group *group)
{
	uint32_t departures = sluice_load(&group->shared->departures);
	struct messages *messages = group->messages;
	struct sluice_request *request;

	if (likely(departures == messages->departures))
		return;
	TAILQ_FOREACH(request, &messages->pending, pending)
		check_peer(group, request);
	sluice_store(&messages->departures, departures);
}

static void check_deadlines(struct sluice_group *group)
{
	struct messages *messages = group->messages;
	int64_t now = sluice_now(), earliest = SLUICE_NEVER;
	struct sluice_request *request;

	pthread_mutex_lock(&messages->lock);
	TAILQ_FOREACH(request, &messages->pending, pending) {
		if (request->started && request->deadline <= now)
			coll_fail_wait(group, -ETIMEDOUT, request->peer);
		else if (request->started)
			earliest = MIN(earliest, request->deadline);
	}
	sluice_store(&messages->earliest, earliest);
	pthread_mutex_unlock(&messages->lock);
}

static void post(struct sluice_group *group, struct sluice_request *request)
{
	struct messages *messages = group->messages;

	TAILQ_INSERT_TAIL(&messages->pending, request, pending);
	sluice_store(&messages->nr_pending, messages->nr_pending + 1);
	sluice_store(&messages->nr_started, messages->nr_started + request->started);
	if (request->started && request->deadline < messages->earliest)
		sluice_store(&messages->earliest, request->deadline);
	if (request->call.kind == SLUICE_CALL_SEND && coll_is_gone(group, request->peer))
		coll_fail_gone(group, request->peer);
	coll_matching_post(&messages->matching, request);
	if (sluice_load(&group->shared->departures))
		check_peer(group, request);
}

/* Moves to @ended what is complete and, once the group has failed, all the rest. */
static void collect(struct sluice_group *group, struct request_list *ended)
{
	struct messages *messages = group->messages;
	struct sluice_request *request;
	int error = coll_failure(group);

	while ((request = TAILQ_FIRST(&messages->matching.complete)) ||
	       (error && (request = TAILQ_FIRST(&messages->pending)))) {
		request->result = request->queue == &messages->matching.complete ? 0 : error;
		coll_requeue(request, ended);
		TAILQ_REMOVE(&messages->pending, request, pending);
		sluice_store(&messages->nr_pending, messages->nr_pending - 1);
		sluice_store(&messages->nr_started, messages->nr_started - request->started);
	}
}

/* Does all that needs no wait, after posting @fresh unless that is NULL. */
static void advance(struct sluice_group *group, struct sluice_request *fresh)
{
	struct request_list ended = TAILQ_HEAD_INITIALIZER(ended);

	pthread_mutex_lock(&group->messages->lock);
	if (fresh)
		post(group, fresh);
	answer_doorbell(group);
	check_peers(group);
	collect(group, &ended);
	pthread_mutex_unlock(&group->messages->lock);
	for (struct sluice_request *request = TAILQ_FIRST(&ended), *next; request; request = next) {
		next = TAILQ_NEXT(request, queued);
		coll_request_end(request, request->result);
	}
}

struct message_wait {
	struct waiter waiter;
	const struct sluice_request *request; /* NULL in the group's thread */
	int64_t earliest;		      /* that the thread has seen */
};

static bool can_advance(const struct sluice_group *group)
{
	const struct messages *messages = group->messages;

	for (unsigned int word = 0; word < howmany(group->ranks, 64); word++)
		if (sluice_load(&group->self->doorbell[word]))
			return true;
	return sluice_load(&group->shared->departures) != sluice_load(&messages->departures) ||
	       (coll_failure(group) && sluice_load(&messages->nr_pending));
}

static bool has_ended(void *context)
{
	return sluice_load(&((struct message_wait *)context)->request->ended);
}

static bool caller_has_work(void *context)
{
	return has_ended(context) || can_advance(((struct waiter *)context)->group);
}

static int look_for_dead(void *context)
{
	return coll_look_for_dead(((struct waiter *)context)->group);
}

int coll_message_await(struct sluice_request *request, struct caller *caller)
{
	struct sluice_group *group = request->group;
	struct message_wait wait = { { group, caller, .peer = request->call.root },
				     .request = request };

	while (!has_ended(&wait)) {
		int error;

		coll_note_cpu(group);
		error = coll_wait(&wait.waiter, &group->inbox, caller_has_work, look_for_dead);
		if (error)
			return error;
		if (!has_ended(&wait))
			advance(group, NULL);
		/* Other messages may keep coming, so that the wait itself never times out. */
		caller->deadline = has_ended(&wait) ? 0 :
				   caller->deadline ?:
						      sluice_deadline(caller->timeout);
		if (caller->deadline && sluice_now() >= caller->deadline)
			return -ETIMEDOUT;
	}
	return 0;
}

static bool thread_has_work(void *context)
{
	const struct message_wait *wait = context;
	const struct sluice_group *group = wait->waiter.group;

	return can_advance(group) || !sluice_load(&group->messages->nr_started) ||
	       sluice_load(&group->messages->earliest) != wait->earliest;
}

static bool thread_is_wanted(void *context)
{
	const struct sluice_group *group = ((struct waiter *)context)->group;

	return sluice_load(&group->messages->nr_started) || sluice_load(&group->stopping);
}

static void *run_messages(void *context)
{
	struct sluice_group *group = context;
	struct messages *messages = group->messages;

	while (!sluice_load(&group->stopping) || sluice_load(&messages->nr_started)) {
		struct caller caller = { .deadline = sluice_load(&messages->earliest),
					 .background = true };
		struct message_wait wait = { { group, &caller, .peer = SLUICE_ANY_RANK },
					     .earliest = caller.deadline };
		int error;

		if (!sluice_load(&messages->nr_started)) {
			coll_wait_out(&wait.waiter, &group->message_thread.work.event,
				      thread_is_wanted);
			continue;
		}
		error = coll_wait(&wait.waiter, &group->inbox, thread_has_work, look_for_dead);
		if (error && error != -ETIMEDOUT)
			coll_fail_wait(group, error, SLUICE_ANY_RANK);
		advance(group, NULL);
		if (sluice_now() >= caller.deadline)
			check_deadlines(group);
	}
	return NULL;
}

static int prepare(struct sluice_group *group, struct sluice_request *request)
{
	const struct sluice_group_call *call = &request->call;
	bool receiving = call->kind == SLUICE_CALL_RECV;
	const char *wrong = NULL;

	request->peer = call->root;
	request->size = call->count * sluice_type_size(call->type);
	if (!sluice_type_size(call->type) || call->count > MAX_COUNT)
		wrong = "an unknown type, or a count that is too large";
	else if (call->root >= group->ranks && !(receiving && call->root == SLUICE_ANY_RANK))
		wrong = "a peer that is no rank";
	else if (call->tag < (receiving ? SLUICE_ANY_TAG : 0))
		wrong = "a negative tag";
	else if (call->flags || call->pack || call->unpack)
		wrong = "flags, or functions to pack or unpack";
	else if (request->size && !(receiving ? call->recv : call->send))
		wrong = "a null buffer";
	if (wrong)
		return coll_fail_arguments(group, call->kind, wrong);
	if (!messages_of(group))
		return coll_fail(group, -ENOMEM, "rank %u ran out of memory", group->rank);
	return coll_failure(group);
}

int coll_message_start(struct sluice_group *group, struct sluice_request *request)
{
	int error = prepare(group, request) ?:
			    coll_need_thread(group, &group->message_thread, run_messages);

	if (error)
		return error;
	advance(group, request);
	sluice_fence(); /* pairs with the one in sluice_wait() */
	if (sluice_load(&group->messages->nr_started)) {
		sluice_notify_one(&group->message_thread.work.event);
		sluice_notify_one(&group->inbox);
	}
	return 0;
}

int coll_message_run(struct sluice_group *group, const struct sluice_group_call *call,
		     int64_t timeout)
{
	struct sluice_request request = { .group = group, .call = *call };
	struct message_wait wait = { { group, .peer = OWN_THREAD }, .request = &request };
	struct caller caller = { .timeout = timeout };
	int error = coll_inherited(group) ? -EPERM : prepare(group, &request);

	if (error)
		return error;
	advance(group, &request);
	error = coll_message_await(&request, &caller);
	if (error) {
		coll_fail_wait(group, error, call->root);
		advance(group, NULL);
		coll_wait_out(&wait.waiter, &group->inbox, has_ended);
	}
	return request.result;
}

int sluice_group_send(sluice_group *group, const void *data, size_t size, unsigned int rank,
		      int tag, int64_t timeout)
{
	struct sluice_group_call call = {
		.kind = SLUICE_CALL_SEND, .send = data, .count = size, .root = rank, .tag = tag
	};

	return coll_message_run(group, &call, timeout);
}

int sluice_group_recv(sluice_group *group, void *buffer, size_t room, unsigned int rank, int tag,
		      struct sluice_received *received, int64_t timeout)
{
	struct sluice_group_call call = { .kind = SLUICE_CALL_RECV,
					  .recv = buffer,
					  .count = room,
					  .root = rank,
					  .tag = tag,
					  .received = received };

	return coll_message_run(group, &call, timeout);
}
